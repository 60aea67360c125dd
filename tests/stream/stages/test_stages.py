"""What all streaming stages have in common."""

import numpy as np
import pytest

from stream.settings import DetectorSettings
from stream.stages.binner import Binner
from stream.stages.decoder import Decoder
from stream.stages.detector import Detector
from stream.stages.limiter import Limiter
from stream.stages.mel import MelSettings
from stream.stages.vocoder import Vocoder
from stream.stages.voice import Voice
from tests.stream.live.helpers import model_of

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(1, (30, 2)).astype("f")
ONES = {"CH1": 1, "CH2": 1}
DETECTOR = DetectorSettings(rate_hz=30_000, thresholds_uv=ONES, noise_uv=ONES)
STAGES = {
    "detector": (lambda: Detector(DETECTOR), [RANDOM.normal(0, 2, (3000, 2))]),
    "binner": (lambda: Binner(1, 128), [np.array([[5, 0], [300, 0]]), 256]),
    "decoder": (lambda: Decoder(model_of(("a", "b"))), [COUNTS]),
    "vocoder": (lambda: Vocoder(MelSettings()), [RANDOM.random((12, 64))]),
    "limiter": (lambda: Limiter(30_000, 1, 0.1), [RANDOM.normal(0, 1, 900).astype("f")]),
    "voice": (lambda: Voice(model_of(("a", "b"))), [COUNTS]),
}


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_remembers_until_it_is_reset(name):
    make, arguments = STAGES[name]
    stage = make()
    first, second = stage.process(*arguments), stage.process(*arguments)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(second, first)
    stage.reset()
    np.testing.assert_equal(stage.process(*arguments), first)
