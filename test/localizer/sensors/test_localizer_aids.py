"""Position aids in the localizer: with no GNSS at all, and when some of them are wrong."""

from dataclasses import replace

import numpy as np
import pytest
from aided import during, noisy_aids, run_aided
from drives import START_S, on

from ctxnav_ros.measurements import GnssEpoch
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario
from ctxnav_ros.sim.walk import Walk, WalkScenario

NO_GNSS = on(GnssEpoch, lambda _: None)
BODIES = {
    "car": lambda span_s: Drive(Scenario(duration_s=span_s, gnss="fix", imu_hz=0)),
    "uav": lambda span_s: Drive(Scenario(duration_s=span_s, gnss="fix", wheel_hz=0, imu_hz=25)),
    "walker": lambda span_s: Walk(WalkScenario(duration_s=span_s, imu_hz=25)),
}
PLATFORMS = {"car": "ground", "uav": "aerial", "walker": "pedestrian"}
every_body = pytest.mark.parametrize("body", BODIES)


def run(body, duration_s, until_s=None, edit=NO_GNSS, late_s=0.0, change=None, **errors):
    """Run with an aid every other second. A UAV's aids state its heading, as aerial ones do."""
    world = BODIES[body](duration_s)
    errors = ({"heading_sigma_deg": 2.0} if body == "uav" else {}) | errors
    aids = noisy_aids(world, range(0, until_s or duration_s, 2), **errors)
    aids = map(change, aids) if change else aids
    return run_aided(world, aids, edit, late_s, {"platform": PLATFORMS[body]})


@every_body
def test_aids_alone_start_the_track_find_the_heading_and_teach_dead_reckoning(body):
    result = run(body, 75, until_s=60)
    assert result.between(1)[0].pose is not None
    assert result.rms_m(30, 60) < 2.8  # that of the aids themselves
    assert result.heading_errors_deg(45).max() < 12.0
    assert result.errors_m(60, 66 if body == "uav" else 75).max() < 8.5
    assert np.mean(result.errors_m(1) > result.bounds_m(1)) < 0.03


@every_body
def test_late_aids_are_fused_at_their_own_time(body):
    result = run(body, 60, late_s=2.5)
    assert result.localizer.late["aids"] == 0
    assert result.rms_m(40) < (6.0 if body == "uav" else 3.0)  # 2.5 s is 20 m for car and UAV


def test_aids_from_before_the_window_are_counted_and_ignored():
    result = run("car", 30, edit=lambda _, each: each, late_s=10.0, wrong=during(0, 30, (5, 0)))
    assert result.localizer.late["aids"] >= 10
    assert result.errors_m(5).max() < 1.5


@every_body
def test_a_burst_of_wrong_aids_does_not_move_the_estimate(body):
    result = run(body, 70, wrong=during(46, 54, (60, 0)))
    assert result.errors_m(40).max() < 12.0
    assert result.errors_m(60).max() < 5.0


@every_body
def test_scattered_wrong_aids_are_passed_over(body):
    rng = np.random.default_rng(0)
    result = run(body, 70, wrong=lambda at_s: rng.normal(0, 80, 2) * (at_s % 8 == 6))
    assert result.errors_m(40).max() < 8.0


@every_body
@pytest.mark.parametrize("error_m", [60, 400])
def test_a_wrong_first_aid_is_outvoted_by_the_next_ones(body, error_m):
    result = run(body, 30, wrong=during(0, 1, (error_m, 0)))
    assert result.errors_m(1, 2) > 0.9 * error_m
    assert result.errors_m(14).max() < 15.0


@every_body
def test_the_estimate_returns_from_aids_that_were_wrong_for_long(body):
    result = run(body, 115, wrong=during(40, 70, (60, 0)))
    assert result.errors_m(68, 70).min() > 40.0  # they cannot be told from a kidnapping
    assert (result.errors_m(76, 84) < result.bounds_m(76, 84)).all()
    assert result.errors_m(95).max() < 6.0


def test_wrong_aids_never_outvote_good_gnss():
    result = run("car", 50, edit=lambda _, each: each, wrong=during(10, 50, (30, 0)))
    assert result.errors_m(5).max() < 1.5


@pytest.mark.parametrize("level", ["fix", "raw"])
def test_returning_gnss_corrects_a_track_that_aids_have_misplaced(level):
    drive = Drive(Scenario(duration_s=45, gnss=level, imu_hz=0))
    aids = noisy_aids(drive, range(0, 25, 2), wrong=during(0, 25, (300, 0)))
    result = run_aided(drive, aids, on(GnssEpoch, lambda _: None, 0, 25))
    assert result.errors_m(24, 25) > 250.0
    assert result.errors_m(33).max() < 4.0


def test_aids_that_face_backwards_do_not_make_the_steps_negative():
    def backwards(aid):
        return replace(aid, heading_deg=aid.heading_deg + 180)

    result = run("walker", 110, change=backwards, heading_sigma_deg=5.0)
    assert result.heading_errors_deg(90).max() < 20.0
    assert result.errors_m(90).max() < 5.0


def test_an_aid_that_is_kilometres_vague_starts_no_track():
    assert all(each.pose is None for each in run("car", 5, sigma_m=3000.0).estimates)


def test_repeats_of_one_sighting_add_no_certainty():
    def repeated(aid):
        return replace(aid, novelty=float(aid.utc_s == START_S))

    once, fresh = run("car", 8, change=repeated), run("car", 8)
    assert once.bounds_m(7) >= once.bounds_m(1, 2)
    assert fresh.bounds_m(7) < 0.7 * once.bounds_m(7)
