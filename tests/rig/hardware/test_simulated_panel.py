import pytest

from oscine.errors import OscineError
from rig.hardware.clock import VirtualClock
from rig.hardware.panel.base import Hopper, PanelFault
from rig.hardware.panel.simulated import SimulatedPanel
from rig.simulation.peck_script import schedule_pecks
from tests.rig.hardware.benches import SimulatedBench


@pytest.fixture
def bench():
    return SimulatedBench(VirtualClock(0))


@pytest.mark.parametrize(("fault", "stuck_up"), [("dead", False), ("jammed", True)])
def test_a_faulty_hopper_stays_put_until_mended(bench, fault, stuck_up):
    panel = bench.panel
    panel.set_hopper(stuck_up)
    bench.run(1)
    panel.set_hopper_fault(fault)
    panel.set_hopper(not stuck_up)
    assert bench.run(10) == []
    assert panel.hopper_is_up() == panel.outputs["hopper"] == stuck_up
    panel.set_hopper_fault(None)
    bench.run(1)
    assert panel.hopper_is_up() == panel.outputs["hopper"] == (not stuck_up)


def test_a_peck_into_a_blocked_port_neither_counts_nor_unblocks_it(bench):
    bench.set_beam("centre", True)
    bench.run(10)
    bench.panel.peck("centre")
    assert bench.run(10) == [] and bench.panel.broken_since("centre") == 0
    bench.set_beam("centre", False)
    bench.run(1)
    bench.panel.peck("centre")
    assert [edge.is_peck for edge in bench.run(1)] == [True, False]


def test_a_hopper_without_a_sensor_moves_unseen(bench):
    bench.panel = SimulatedPanel(bench.clock, Hopper(has_sensor=False))
    bench.panel.set_hopper(True)
    assert bench.run(1) == []
    assert (bench.panel.hopper_is_up(), bench.panel.outputs["hopper"]) == (None, 1)


def test_failing_lights_do_not_keep_the_hopper_up(bench):
    bench.panel.set_hopper(True)
    bench.panel.lights_fail = True
    with pytest.raises(PanelFault):
        bench.panel.make_safe()
    assert not bench.hopper_driven()


def test_a_script_pecks_at_its_times(bench, tmp_path):
    (tmp_path / "pecks.csv").write_text("Time_s;Port\n2,5;Left\n1;center\n")
    assert schedule_pecks(bench.panel, tmp_path / "pecks.csv", start_s=10) == 12.5
    pecks = [(edge.sensor, edge.time_s) for edge in bench.run(20) if edge.is_peck]
    assert pecks == [("centre", 11), ("left", 12.5)]


@pytest.mark.parametrize(("row", "cause"), [("2,top", "'top' is no port"), ("-2,left", "not -2")])
def test_a_bad_script_is_refused_whole(bench, tmp_path, row, cause):
    (tmp_path / "pecks.csv").write_text(f"time_s,port\n1,left\n{row}\n")
    with pytest.raises(OscineError, match=cause):
        schedule_pecks(bench.panel, tmp_path / "pecks.csv", 0)
    assert bench.run(5) == []


def test_a_beak_that_leaves_wakes_nobody_until_the_beam_counts_as_clear():
    clock = VirtualClock(0)
    panel, seen = SimulatedPanel(clock), []
    panel.peck("left", at_s=1.0, duration_s=0.25)
    for _ in range(2):
        clock.wait([panel])
        seen += [(clock.now(), edge.broken, edge.time_s) for edge in panel.read()]
    assert seen == [(1.0, True, 1.0), (1.27, False, 1.25)]
