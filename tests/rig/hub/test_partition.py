"""A hub and a box in network namespaces of their own, joined by a switch that can fail."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack

import httpx
import pytest

from benchmarks.box_setup import write_folder
from rig import read_events, read_trials
from rig.hub.backup.copies import copy_folder
from rig.records.export import back_up
from tests.network import Network
from tests.rig.hub.conftest import BIRD, BRISK, ids, until
from tests.rig.hub.test_backup import put_back

pytestmark = pytest.mark.kernel

ADDRESSES = {"hub": "192.0.2.1", "box": "192.0.2.2"}
OSCINE = [sys.executable, "-m", "oscine", "rig", "hub"]
BOX = """
import pathlib, sys, rig.simulation.bird
from rig.hub.virtual import BirdBox, running
rig.simulation.bird.NAIVE_SLOWNESS = 0
with running(BirdBox, pathlib.Path(sys.argv[1])):
    sys.stdin.read()
"""


@pytest.fixture
def network():
    with ExitStack() as held:
        yield Network(held, ADDRESSES)


def test_nothing_is_lost_or_doubled_over_partitions_crashes_and_a_restore(network, tmp_path):
    folder, hub_folder = write_folder(tmp_path / "bird", **BRISK), tmp_path / "hub"
    copy, address = copy_folder(hub_folder, BIRD), ADDRESSES["hub"]
    serve = [*OSCINE, "--folder", hub_folder, "--host", address, "--quiet-after", "10"]
    serve += ["--alerts", tmp_path / "alerts.txt"]

    refused = network.start("hub", *serve, stderr=subprocess.PIPE)
    assert "needs a login" in refused.communicate()[1] and refused.returncode == 1
    setup = [*OSCINE, "setup", folder, "--address", address, "--folder", hub_folder]
    login = re.search(r"Login (\S+), password (\S+)", subprocess.check_output(setup, text=True))

    def start_hub():
        hub = network.start("hub", *serve, stdout=subprocess.PIPE)
        return hub, hub.stdout.readline().strip()

    def start_box():
        return network.start("box", sys.executable, "-c", BOX, folder, stdin=subprocess.PIPE)

    def ask(path, auth=login.groups(), **body):  # noqa: B008
        options = {"params": {"bird": BIRD}, "headers": {"x-oscine": "1"}, "json": body or None}
        options |= {"auth": auth, "trust_env": False, "verify": False, "timeout": 60}
        method = "POST" if body else "GET"
        return network.call("hub", httpx.request, method, f"{url}/api/{path}", **options)

    def card():
        return ask("overview").json()["cards"][0]

    def after_more_trials(count=2):
        before = len(ids(folder))
        until(lambda: len(ids(folder)) >= before + count)
        return ids(folder)

    (hub, url), box = start_hub(), start_box()
    assert url.startswith("https://")
    assert ask("overview", auth=None).status_code == 401
    until(lambda: ids(copy))
    backup = back_up(folder, tmp_path / "old.sqlite")

    network.cut("box")
    cut_s = time.monotonic()
    assert "did not answer" in ask("command", kind="pause").json()["error"]
    until(lambda: card()["mode"] == "quiet")
    made = after_more_trials()
    assert len(ids(copy)) < len(made) and time.monotonic() - cut_s > 9
    network.mend("box")
    until(lambda: ids(copy)[: len(made)] == made and card()["mode"] == "trials")
    assert "pause" not in read_events(folder)["kind"] and not card()["alerts"]

    hub.kill()
    hub.wait()
    made = after_more_trials()
    hub, url = start_hub()
    until(lambda: ids(copy)[: len(made)] == made)

    network.cut("box")
    box.kill()
    box.wait()
    put_back(backup, folder)
    shared, box = len(ids(folder)), start_box()
    after_more_trials()
    first = ids(copy)
    network.mend("box")
    until(lambda: "rewound" in json.dumps(card()["alerts"]))
    assert ask("command", kind="note", text="mended").is_success
    box.communicate()
    until(lambda: ids(copy) == first + ids(folder)[shared:])
    assert list(read_trials(copy)["trial"]).count(shared + 1) == 2
    events = ids(copy, "events")
    assert set(ids(folder, "events")) <= set(events) and len(set(events)) == len(events)
