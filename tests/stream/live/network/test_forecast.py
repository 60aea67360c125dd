"""Headers that are known beforehand must give just what parsing each of them gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.live.faults import Faults
from stream.live.network import wire
from stream.live.network.forecast import Forecast
from stream.live.network.open_ephys import BlockAssembler
from tests.stream.live.network.test_to_bins import BAD, edited
from tests.stream.live.plugin import Plugin

NAMES = ["CH1", "CH10", "50% up", "CH2", "CH3", "CH4"]
VOLTAGE = np.random.default_rng(0).normal(0, 10, (5, 6, 30)).astype("f")
CHANGES = [
    *BAD.values(),
    lambda message: edited(message, channel_name="CH2"),
    lambda message: edited(message, sample_num=31),
    lambda message: edited(message, stream="Other"),
    lambda message: [*message[:2], message[2][:-4]],
]


def messages_of(names=NAMES, named=True):
    plugin = Plugin(names=named)
    blocks = (plugin.block(30 * n, dict(zip(names, VOLTAGE[n], strict=True))) for n in range(5))
    return [message for block in blocks for message in block]


def assembled(messages, wanted=NAMES):
    faults = Faults()
    blocks = filter(None, map(BlockAssembler(faults, wanted).process, messages))
    return [(block.first_sample, block.voltage.T.tolist()) for block in blocks], faults.counts


@pytest.mark.parametrize("named", [True, False])
def test_after_the_first_block_one_header_in_each_is_parsed(monkeypatch, named):
    parsed, read, names = [], wire.read_header, [f"CH{n}" for n in range(1, 7)]
    monkeypatch.setattr(wire, "read_header", lambda message: parsed.append(1) or read(message))
    blocks, faults = assembled(messages_of(names, named), names)
    assert [voltage for _, voltage in blocks] == VOLTAGE.tolist() and not any(faults.values())
    assert len(parsed) == 6 + 4


@given(st.lists(st.tuples(st.integers(0, 25), st.integers(-3, len(CHANGES) - 1)), max_size=3))
def test_any_damage_is_met_as_if_every_header_were_parsed(damage):
    good = messages_of()
    messages = good.copy()
    for place, kind in damage:
        if kind >= 0:
            messages[place] = CHANGES[kind](good[place])
        else:  # Lost, sent twice, or out of order.
            messages[place : place + 1] = [[], 2 * [good[place]], [good[place + 2]]][kind]
    quick = assembled(messages)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Forecast, "name_in", lambda *_: None)
        assert quick == assembled(messages)
