"""Steps, the walking direction and the compass, on simulated walks and a real one."""

import math
from dataclasses import replace

import numpy as np
import pytest
from aided import run_aided
from drives import START_S, Result, on

from benchmarks.localizer import walking
from ctxnav_ros.config import Config
from ctxnav_ros.measurements import GnssEpoch, ImuSample, MagneticField
from ctxnav_ros.motion.steps import Pedometer
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.walk import Walk, WalkScenario

PEDESTRIAN = {"platform": "pedestrian"}
GRIPS = {
    "in hand": {},
    "swinging": {"swing_deg": 25},
    "pocket": {"bounce_m": 0.024, "grip_rpy_deg": (80, -70, 120), "swing_deg": 20},
}


def run_walk(edit=lambda _, measurement: measurement, **scenario):
    walk = Walk(WalkScenario(**{"imu_hz": 25} | scenario))
    return run_aided(walk, [], edit=edit, settings=PEDESTRIAN)


def speeds_mps(samples):
    pedometer = Pedometer()
    return np.array([gait.speed_mps for each in samples if (gait := pedometer.add_imu(each))])


@pytest.mark.parametrize("imu_hz", [10, 200])
@pytest.mark.parametrize("grip", GRIPS)
def test_the_distance_is_counted_in_any_grip_and_at_any_rate(grip, imu_hz):
    walk = Walk(
        WalkScenario(duration_s=40, gnss_s=0, imu_hz=imu_hz, step_length_m=0.7, **GRIPS[grip])
    )
    walked_m = 40 * np.nan_to_num(speeds_mps(walk.measurements())).mean()
    assert walked_m == pytest.approx(walk.walked_m(START_S + 40), rel=0.1)


@pytest.mark.parametrize(
    "up_mps2",
    [
        lambda time_s: 0.0,
        lambda time_s: 20.0 * (time_s % 4 < 0.05),
        lambda time_s: math.sin(math.tau * 11 * time_s),
        lambda time_s: math.sin(math.tau * 0.3 * time_s),
    ],
    ids=["rest", "knocks", "engine", "swell"],
)
def test_what_is_not_walking_makes_no_steps(up_mps2):
    rng = np.random.default_rng(0)
    samples = (
        ImuSample(time_s, rng.normal([0, 0, 9.8 + up_mps2(time_s)], 0.05), np.zeros(3))
        for time_s in np.arange(0, 30, 0.01)
    )
    assert 30 * np.nan_to_num(speeds_mps(samples)).mean() < 1.0


@pytest.mark.parametrize("step_length_m", [0.55, 0.9])
def test_the_step_length_is_learned_from_gnss(step_length_m):
    found = run_walk(duration_s=120, step_length_m=step_length_m).localizer.calibration()
    assert found["step_length_m"] == pytest.approx(step_length_m, abs=0.03)


@pytest.mark.parametrize("grip", GRIPS)
def test_steps_carry_an_outage_in_any_grip(grip):
    result = run_walk(seed=1, duration_s=100, gnss_s=60, **GRIPS[grip])
    assert result.errors_m(60).max() < 10.0
    assert (result.errors_m(60) < result.bounds_m(60)).all()
    assert result.heading_errors_deg(60).max() < 20.0


def test_a_change_of_grip_in_an_outage_widens_the_bound():
    kept, changed = (run_walk(duration_s=110, gnss_s=60, regrip_s=at_s) for at_s in (math.inf, 70))
    assert changed.bounds_m(109) > 1.3 * kept.bounds_m(109)
    assert (changed.errors_m(60) < changed.bounds_m(60)).all()


def test_a_short_pause_of_the_imu_is_bridged_and_a_long_one_is_not():
    short, long = (
        run_walk(on(ImuSample, lambda _: None, 50, end_s), duration_s=70, gnss_s=40)
        for end_s in (51, 58)
    )
    assert (short.errors_m(50) < short.bounds_m(50)).all()
    assert long.estimates[-1].pose is None


@pytest.fixture(scope="module")
def drift_without_compass_m():
    return run_walk(duration_s=200, gnss_s=60).rms_m(60)


@pytest.mark.parametrize(
    ("sensed_t", "share"),
    [
        (lambda field_t: field_t, 0.6),
        (lambda field_t: field_t + np.array([15e-6, -10e-6, 5e-6]), 0.6),
        (lambda _: np.array([-15e-6, 15e-6, -40e-6]), 1.01),
    ],
    ids=["calibrated", "uncalibrated", "stuck"],
)
def test_a_magnetometer_cuts_the_drift_or_does_no_harm(sensed_t, share, drift_without_compass_m):
    edit = on(MagneticField, lambda each: replace(each, field_t=sensed_t(each.field_t)))
    result = run_walk(edit, duration_s=200, gnss_s=60, magnetometer=True, iron_t=3e-6)
    assert result.rms_m(60) < share * drift_without_compass_m
    assert (result.errors_m(60) < result.bounds_m(60)).all()


def test_a_walker_who_is_driven_away_is_followed():
    walk, rng = Walk(WalkScenario(duration_s=70, imu_hz=25)), np.random.default_rng(0)
    pipeline, fixes = Pipeline(Config(platform="pedestrian")), []

    def riding():
        for each in walk.measurements():
            on_board = each.utc_s > START_S + 40
            if isinstance(each, GnssEpoch):
                fix = replace(fixes[-1], lat_deg=fixes[-1].lat_deg + 3e-5) if on_board else each.fix
                fixes.append(replace(fix, velocity_enu_mps=None))
                yield GnssEpoch(each.utc_s, fixes[-1])
            elif on_board:
                yield ImuSample(
                    each.utc_s, rng.normal([4.9, 0.7, 8.5], 0.1), rng.normal(0, 0.02, 3)
                )
            else:
                yield each

    poses = [step.estimate.pose for step in pipeline.run(riding())]
    behind_deg = [abs(fix.lat_deg - pose.lat_deg) for fix, pose in zip(fixes, poses, strict=True)]
    assert max(behind_deg[50:]) < 2e-5


def test_a_walk_is_smoothed_across_an_outage():
    walk, smoothed = Walk(WalkScenario(duration_s=100, imu_hz=25, magnetometer=True)), []
    pipeline, cut = Pipeline(Config(platform="pedestrian")), on(GnssEpoch, lambda _: None, 30, 90)
    pipeline.localizer.smooth_into(smoothed.append)
    kept = filter(None, (cut(each.utc_s - START_S, each) for each in walk.measurements()))
    causal = [step.estimate for step in pipeline.run(kept)]
    pipeline.localizer.finish()
    before_m, after_m = (Result(walk, each, None).rms_m(30, 90) for each in (causal, smoothed))
    assert after_m < 0.5 * before_m


def test_steps_carry_a_real_outage_better_than_the_imu_alone(data_dir):
    steps, alone = (
        walking.summary(walking.real_outages(data_dir / "gnss" / "walk_ubx", [40.0], steps=steps))
        for steps in (True, False)
    )
    assert steps["available"] == 1.0
    assert steps["largest_worst_m"] < min(5.0, alone["largest_worst_m"] / 3)
