"""A fix that freezes under fresh stamps is left out; one that rests with the body is not."""

from dataclasses import replace

import numpy as np
import pytest
from drives import GNSS_ONLY, START_S, run_drive

from ctxnav_ros.config import Config
from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import Fix, GnssEpoch, Odometry
from ctxnav_ros.pipeline import Pipeline

PLANE = Plane(48.0, 11.0)


def frozen(start_s, end_s, *, velocity=True):
    last = None

    def edit(elapsed_s, each):
        nonlocal last
        if not isinstance(each, GnssEpoch) or each.fix is None:
            return each
        if not start_s <= elapsed_s < end_s:
            last = each.fix if velocity else replace(each.fix, velocity_enu_mps=None)
        return replace(each, fix=last)

    return edit


def straight(east_m, shown_m, duration_s, sigma_m, *, wheels, decimals=9, source="gnss"):
    """Yield a ride due east at 1 Hz. Both places are functions of time."""
    for tenth in range(10 * duration_s):
        time_s = tenth / 10
        if wheels:
            speed_mps = 10 * (east_m(time_s) - east_m(time_s - 0.1))
            yield Odometry(START_S + time_s, speed_mps, 1e-6)
        if tenth % 10 == 0:
            place = np.round(PLANE.to_geodetic(np.array([shown_m(time_s), 0.0])), decimals)
            fix = Fix(*place.tolist(), 550.0, np.full(3, sigma_m))
            yield GnssEpoch(START_S + time_s, fix, source=source)


def errors_and_bounds_m(steps, east_m):
    rows = [
        (
            np.hypot(*PLANE.from_geodetic(p.lat_deg, p.lon_deg) - [east_m(utc_s - START_S), 0]),
            p.hpl_m,
        )
        for utc_s, p in ((step.estimate.utc_s, step.estimate.pose) for step in steps)
        if p
    ]
    return np.transpose(rows)


@pytest.mark.parametrize("velocity", [True, False])
@pytest.mark.parametrize("sensors", [{}, {"imu_hz": 0}, {"wheel_hz": 0}, {"gnss": "raw"}])
def test_the_other_sensors_carry_the_track_and_none_is_blamed(sensors, velocity, caplog):
    scenario = {"gnss": "fix", "duration_s": 70} | sensors
    result = run_drive(frozen(30, 60, velocity=velocity), **scenario)
    assert (result.errors_m(5) < result.bounds_m(5)).all()
    assert result.errors_m(62).max() < 15
    assert len(caplog.messages) == 1
    assert "gnss fix is stuck" in caplog.text


@pytest.mark.parametrize("velocity", [True, False])
def test_with_no_other_sensor_the_position_is_given_up_until_the_fix_moves(velocity):
    result = run_drive(frozen(30, 60, velocity=velocity), gnss="fix", duration_s=70, **GNSS_ONLY)
    assert (result.errors_m(25, 39) < result.bounds_m(25, 39)).all()
    assert not any(each.pose for each in result.between(41, 60))
    assert (result.errors_m(60) < result.bounds_m(60)).all()


def test_the_motion_gate_learns_no_standstill_and_the_fixes_no_noise():
    def ride(shown_m):
        return list(Pipeline(Config()).run(straight(east_m, shown_m, 60, 1.0, wheels=False)))

    def east_m(time_s):
        return 10 * time_s

    steps = ride(lambda time_s: east_m(20 if 20 < time_s < 45 else time_s))
    assert not any(step.motion.still for step in steps)
    assert steps[50].estimate.pose.hpl_m < 1.1 * ride(east_m)[50].estimate.pose.hpl_m


@pytest.mark.parametrize("source", ["gnss", "rear"])
def test_a_slow_robots_rtk_fix_stays_out_after_it_has_stopped(source, caplog):
    def east_m(time_s):
        return 0.5 * np.clip(time_s, 0, 45)

    def shown_m(time_s):
        return east_m(30 if 30 < time_s < 55 else time_s)

    config = config_from_dotted({"sources.rear.type": "fix"})
    steps = Pipeline(config).run(straight(east_m, shown_m, 60, 0.014, wheels=True, source=source))
    errors_m, bounds_m = errors_and_bounds_m(steps, east_m)
    assert len(errors_m) > 57
    assert (errors_m < bounds_m).all()
    assert errors_m.max() < 0.5
    assert bounds_m[-3] < 0.1
    assert [f"{source} fix is stuck" in each for each in caplog.messages] == [True]


def test_a_freeze_that_passed_for_a_stop_is_left_as_soon_as_it_ends():
    def east_m(time_s):
        return 8 * max(time_s - 25, 0)

    ride = straight(east_m, lambda t: east_m(t) * (t >= 50), 60, 1.0, wheels=False)
    errors_m, bounds_m = errors_and_bounds_m(Pipeline(Config()).run(ride), east_m)
    assert (errors_m < bounds_m)[51:].all()


def test_an_imu_alone_exposes_an_rtk_fix_that_froze_at_rest(data_dir, caplog):
    folder = data_dir / "gnss/suburb_drive"
    recorded = list(open_recording([folder], Config()).measurements())
    start_s, edit = recorded[0].utc_s + 130, frozen(70, 100)
    ride = (edit(m.utc_s - start_s, m) for m in recorded if 0 <= m.utc_s - start_s < 102)
    poses = [step.estimate.pose for step in Pipeline(Config()).run(ride)]
    assert [("gnss fix is stuck" in each) for each in caplog.messages] == [True]
    assert max(pose.hpl_m for pose in poses) > 2 > 0.1 > poses[-1].hpl_m


def test_a_stuck_fix_starts_no_new_track():
    ride = straight(lambda t: 10 * t, lambda t: 10 * min(t, 20), 260, 1.0, wheels=False)
    assert not any(step.estimate.pose for step in list(Pipeline(Config()).run(ride))[35:])


@pytest.mark.parametrize("wheels", [True, False])
@pytest.mark.parametrize(("sigma_m", "decimals"), [(0.014, 9), (2.0, 9), (2.0, 5), (4.0, 4)])
def test_a_receiver_that_holds_or_rounds_its_position_is_kept(sigma_m, decimals, wheels, caplog):
    def east_m(time_s):
        braking_s = np.clip(time_s - 30, 0, 2)
        return 2 * min(time_s, 30) + 2 * braking_s - braking_s**2 / 2

    ride = straight(east_m, east_m, 90, sigma_m, wheels=wheels, decimals=decimals)
    steps = list(Pipeline(Config()).run(ride))
    errors_m, bounds_m = errors_and_bounds_m(steps, east_m)
    assert len(errors_m) == 90
    assert (errors_m < bounds_m).all()
    assert bounds_m[-1] < 6 * sigma_m
    assert steps[-1].motion.still
    assert "stuck" not in caplog.text
