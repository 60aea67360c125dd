import numpy as np
import pytest

from oscine.errors import OscineError
from rig.control.client import send_command
from rig.control.status import read_status
from rig.experiment.check import check_folder
from tests.rig.bench import Bench, hour

SHAPING = [{"kind": "shaping", "first_step": 2, "trials": 1000, "inactivity_s": 7200}]
MODES = {
    "two-choice": {},
    "shaping": {"stage": SHAPING},
    "rest": {"stage": [{"kind": "rest"}]},
    "outside trial hours": {"day": {"trials": "08:00-10:00"}},
}


def test_lights_keep_their_hours_and_nothing_happens_at_night(make_bench):
    bench = make_bench(trial={"timeout_s": 0}).run("48:00")
    assert np.allclose(bench.spans("house"), [(7, 10), (31, 34)], atol=1e-5)
    assert bench.on_s("hopper", "10:00", "31:00") == bench.on_s("centre", "10:00", "31:00") == 0
    assert bench.count("10:00", "31:00") == 0 < bench.count("31:00")


def test_a_bird_that_earns_enough_gets_no_free_food_and_raises_no_alert(make_bench):
    bench = make_bench().run("11:00")
    trials = bench.trials()
    assert bench.on_s("hopper") == pytest.approx(trials["fed_s"].sum(), rel=0.06)
    assert not trials["after_free_food"].any()
    assert bench.sent == []


def test_the_shortfall_comes_free_before_dusk_and_later_trials_are_marked(make_bench):
    bench = make_bench(welfare={"daily_food_s": 600}).run("31:30")
    earned_s = bench.trials(end="09:30")["fed_s"].sum()
    (day,) = bench.events("day")
    assert 0 < earned_s < 600
    assert day["free_s"] == pytest.approx(600 - earned_s, abs=2)
    assert bench.told_of("shortfall")[0] == pytest.approx(9.5, abs=0.02)
    assert not bench.trials(end="09:30")["after_free_food"].any()
    assert bench.trials("09:30", "10:00")["after_free_food"].tolist().count(True) >= 3
    assert bench.trials("09:30", "10:00")["after_free_food"].all()
    assert not bench.trials("31:00")["after_free_food"].any()


@pytest.mark.parametrize(("feed_s", "free_s"), [(0.2, 10), (1, 0)])
def test_feeds_too_short_to_eat_from_do_not_replace_the_top_up(make_bench, feed_s, free_s):
    bench = make_bench(trial={"feed_s": feed_s}, welfare={"daily_food_s": 10}).run("31:01")
    assert bench.trials(end="09:30")["fed_s"].sum() > 10
    (day,) = bench.events("day")
    assert day["free_s"] == pytest.approx(free_s, abs=0.1)
    assert any("under 1 s" in body for *_, body in bench.sent) == bool(free_s)
    assert any("feed_s" in note for note in check_folder(bench.folder)["notes"]) == bool(free_s)


@pytest.mark.parametrize("satiation_s", [0, 10, 40])
def test_quitting_earns_no_food_sooner_and_no_more(make_bench, satiation_s):
    bench = make_bench(bird={"satiation_s": satiation_s}).run("11:00")
    assert bench.on_s("hopper", end="09:30") == pytest.approx(satiation_s, rel=0.06)
    assert bench.on_s("hopper") == pytest.approx(60, rel=0.06)


def test_short_days_in_a_row_escalate_and_a_good_day_ends_the_count(make_bench, make_folder):
    bench = make_bench(bird={"quits_after": 0}).run("60:00")
    assert bench.told_of("not_eating")[0] == pytest.approx(hour("57:30"), abs=0.1)
    assert bench.sent[-1][1].startswith("URGENT")
    Bench(make_folder()).run("104:00")
    assert read_status(bench.folder)["short_days"] == 0


def test_free_food_does_not_hide_a_bird_that_has_stopped_pecking(make_bench):
    bench = make_bench(bird={"quits_after": 0}, day={"free_food": "08:00-08:10"}).run("10:30")
    assert [title for _, title, _ in bench.sent] == ["Oscine box B1: no_pecks"]


def test_food_alerts_repeat_until_acknowledged(make_bench):
    bench = make_bench(bird={"quits_after": 0})
    bench.command("16:00", "acknowledge", by="keeper")
    bench.run("30:00")
    assert bench.told_of("shortfall") == pytest.approx([9.5, 11.5, 13.5, 15.5], abs=0.1)
    assert bench.events("acknowledge")[0]["by"] == "keeper"


@pytest.mark.parametrize("mode", MODES)
def test_scheduled_free_food_works_in_every_mode(make_bench, mode):
    sections = dict(MODES[mode])
    day = {"free_food": "07:20-07:40", **sections.pop("day", {})}
    bench = make_bench(day=day, **sections).run("08:00")
    assert bench.on_s("hopper", "07:20", "07:40") == pytest.approx(600, rel=0.06)
    assert bench.count("07:20", "07:40") == 0
    assert not bench.events("exception")


def test_a_solenoid_is_up_for_at_most_half_of_any_long_stretch(make_bench):
    greedy = {"pace_s": 0.01, "learning_rate": 1.0}
    bench = make_bench(bird=greedy, trial={"feed_s": 25, "intertrial_s": 0}).run("07:40")
    spans = 3600 * np.array(bench.spans("hopper"))
    up_s = np.cumsum(spans[:, 1] - spans[:, 0])
    assert up_s[-1] > 900
    for first in range(len(spans)):
        stretch_s = spans[first:, 1] - spans[first, 0]
        within_s = up_s[first:] - (up_s[first - 1] if first else 0)
        assert (within_s <= stretch_s / 2 + 16).all()


def test_night_pauses_and_free_food_are_not_inactivity_in_shaping(make_bench):
    bench = make_bench(stage=SHAPING, bird={"quits_after": 0}, day={"free_food": "08:30-09:00"})
    bench.command("07:30", "pause")
    bench.command("08:30", "resume")
    # Open for 30 + 59.5 minutes on the first day, which leaves half an hour for the second.
    bench.run("31:25")
    assert not bench.events("shaping")
    assert "falls back" in Bench(bench.folder).run("31:35").events("shaping")[0]["message"]


def test_nightfall_does_not_reset_shaping(make_bench):
    bench = make_bench(stage=[SHAPING[0] | {"trials": 70}], bird={"pace_s": 200.0})
    bench.run("34:00")
    trials = bench.trials()
    assert 0 < bench.count(end="10:00") < 70
    assert (trials["fed_s"][trials["shaping_step"] == 2] > 0).sum() == 70


def test_a_pause_gives_free_food_and_outlasts_a_restart(make_bench):
    bench = make_bench()
    bench.command("07:30", "pause", text="cleaning")
    bench.run("07:40")
    again = Bench(bench.folder)
    again.command("08:00", "resume")
    again.run("08:30")
    assert again.count("07:31", "08:00") == 0 < again.count("08:00")
    assert again.on_s("hopper", "07:40", "08:00") > 550
    assert again.events("pause")[0]["text"] == "cleaning"
    assert "interrupted" not in again.trials(end="08:00")["outcome"]


def test_food_by_hand_is_given_once_and_counted(make_bench):
    bench = make_bench(bird={"quits_after": 0})
    bench.command("07:30", "feed", amount=25)
    bench.run("08:00")
    assert bench.on_s("hopper") == pytest.approx(25, rel=0.06)
    assert read_status(bench.folder)["today"]["free_food_s"] == 25


def test_overdue_checks_alert_until_they_are_logged(make_bench):
    bench = make_bench(welfare={"check_every_h": 2, "weigh_every_days": 0.2})
    bench.command("10:00", "water_check")
    bench.run("11:55")
    # The last rides along with the message about weighing.
    assert bench.told_of("food_check") == pytest.approx([9, 11, 11.8], abs=0.05)
    assert bench.told_of("water_check") == pytest.approx([9], abs=0.05)
    assert bench.told_of("weighing") == pytest.approx([11.8], abs=0.05)


def test_weight_loss_alerts_and_a_slipped_decimal_point_is_refused(make_folder):
    folder = make_folder()
    for grams in (80, 72.1):
        send_command(folder, "weight", amount=grams)
    assert read_status(folder)["alerts"] == []
    assert "10% under" in send_command(folder, "weight", amount=72)
    assert [alert["key"] for alert in read_status(folder)["alerts"]] == ["weight_loss"]
    with pytest.raises(OscineError, match="far above"):
        send_command(folder, "weight", amount=720)
    assert read_status(folder)["weight_g"] == 72


def test_a_clock_jump_moves_the_lights_but_no_duration(make_bench):
    bench = make_bench(trial={"timeout_s": 0})
    bench.at("08:00", bench.clock.jump, 3600)
    bench.run("12:00")
    assert bench.spans("house")[0][1] == pytest.approx(9, abs=1e-4)
    assert bench.events("clock")[0]["step_s"] == pytest.approx(3600)
    assert np.allclose([3600 * (b - a) for a, b in bench.spans("hopper")], 2, atol=0.15)
    assert bench.trials()["duration_s"].max() < 10


def test_an_acknowledged_check_that_nobody_makes_is_told_of_daily(make_bench):
    bench = make_bench(welfare={"check_every_h": 2}, bird={"pace_s": 100.0})
    bench.day_began = lambda: None  # The keeper never comes, so the hopper may be empty.
    bench.command("09:30", "acknowledge")
    bench.run("58:00")
    assert bench.told_of("food_check") == pytest.approx([9, 33, 57], abs=0.1)


def test_a_day_without_a_night_is_judged_too(make_bench):
    day = {"lights": "00:00-24:00", "free_food": "08:00-08:10"}
    bench = make_bench(day=day, bird={"quits_after": 0}).run("24:10")
    assert bench.told_of("no_pecks") == pytest.approx([24], abs=0.1)


def test_a_first_start_on_a_future_date_silences_no_alert(make_bench):
    bench = make_bench(welfare={"check_every_h": 2}, bird={"quits_after": 0})
    bench.day_began = lambda: None
    bench.clock.jump(100 * 86_400)
    bench.at("07:10", bench.clock.jump, -100 * 86_400)
    bench.run("10:00")
    assert bench.told_of("food_check")[0] == pytest.approx(hour("09:10"), abs=0.05)
    assert bench.told_of("shortfall")[0] == pytest.approx(9.5, abs=0.05)


def test_a_first_start_just_before_dusk_raises_no_alert_but_feeds(make_bench):
    bench = make_bench(bird={"quits_after": 0})
    bench.clock.wait([], bench.clock.now() + 3 * 3600 - 70)
    bench.run("11:00")
    assert bench.sent == [] and bench.events("alert") == []
    assert bench.on_s("hopper") > 30


def test_a_second_feed_by_hand_adds_to_the_first(make_bench):
    bench = make_bench(bird={"quits_after": 0})
    bench.command("07:30", "feed", amount=100)
    bench.command("07:31", "feed", amount=25)
    bench.run("08:00")
    assert bench.on_s("hopper") == pytest.approx(125, rel=0.06)
    assert [(each["given_s"], each["asked_s"]) for each in bench.events("fed_by_hand")] == [
        (125, 125)
    ]


@pytest.mark.parametrize(("asked", "ended_by"), [("07:30", "stop_feed"), ("09:58.9", "dusk")])
def test_food_by_hand_that_ends_early_is_recorded_as_it_was_given(make_bench, asked, ended_by):
    bench = make_bench(bird={"quits_after": 0})
    bench.command(asked, "feed", amount=600)
    if ended_by == "stop_feed":
        bench.command("07:31.1", "stop_feed")
    bench.run("32:00")
    (fed,) = bench.events("fed_by_hand")
    end = "09:30" if ended_by == "stop_feed" else "32:00"
    assert fed["given_s"] == pytest.approx(bench.on_s("hopper", asked, end), abs=0.6)
    assert 30 < fed["given_s"] < 40 and fed["asked_s"] == 600


def test_food_by_hand_outlasts_a_reload(make_bench):
    bench = make_bench(bird={"quits_after": 0})
    bench.command("07:30", "feed", amount=100)
    bench.command("07:31.1", "reload")
    assert bench.run("08:00").on_s("hopper") == pytest.approx(100, rel=0.06)
