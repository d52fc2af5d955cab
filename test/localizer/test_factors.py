"""Each factor, given exact measurements, recovers a known error of the state."""

import math
from dataclasses import replace

import gtsam
import numpy as np
import pytest

from ctxnav_ros import geodesy
from ctxnav_ros.config import Config
from ctxnav_ros.localizer.core import kernels
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.interval import SensorLog, Span
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import Mode, State
from ctxnav_ros.localizer.motion import prediction
from ctxnav_ros.localizer.motion.kinematic import measure_turn
from ctxnav_ros.localizer.output import protection_level_m
from ctxnav_ros.localizer.sensors.air_data import barometer_term, magnetometer_term
from ctxnav_ros.localizer.sensors.constraints import Constraints
from ctxnav_ros.localizer.sensors.gnss import signal_models
from ctxnav_ros.localizer.sensors.gnss.fixes import FixTerm
from ctxnav_ros.localizer.sensors.gnss.geometry import Sky
from ctxnav_ros.measurements import Fix, ImuSample, Odometry, Signals
from ctxnav_ros.results import MotionState
from ctxnav_ros.rotations import about_up, exp, yaw_rad

CONFIG = Config()
NO_LEVER = Rig(np.zeros(3), np.zeros(3), None)
ORIGIN = State(0.0, geodesy.to_ecef(48.0, 11.0, 500.0))
DIRECTIONS = geodesy.direction_enu(np.array([80, 20, 35, 50, 25, 60.0]), np.arange(6) * 65.0)
SATELLITES_M = ORIGIN.position_ecef_m + 2.2e7 * DIRECTIONS @ ORIGIN.enu_from_ecef
SATELLITES_MPS = np.random.default_rng(0).normal(0, 1500, (6, 3))


def state(mode=Mode.KINEMATIC, yaw=0.0, **parts):
    result = replace(ORIGIN, values=np.zeros(x.SIZE), mode=mode, enu_from_imu=about_up(yaw))
    for name, value in parts.items():
        result.values[getattr(x, name)] = value
    return result


def exact_signals(
    at_enu_m=(0, 0, 0), velocity_enu_mps=(0, 0, 0), clock_m=0.0, drift_mps=0.0, t_s=0
):
    satellites_m = SATELLITES_M + t_s * SATELLITES_MPS
    offsets_m = satellites_m - ORIGIN.moved(np.array(at_enu_m, float)).position_ecef_m
    ranges_m = np.linalg.norm(offsets_m, axis=1)
    closing_mps = SATELLITES_MPS - np.array(velocity_enu_mps) @ ORIGIN.enu_from_ecef
    return Signals(
        sats=tuple(f"G0{n}" for n in range(1, 7)),
        bands=np.ones(6, dtype=np.intp),
        pseudorange_m=ranges_m + clock_m,
        range_rate_mps=np.sum(offsets_m * closing_mps, axis=1) / ranges_m + drift_mps,
        carrier_m=ranges_m + clock_m + 1000.0 * np.arange(6),
        slipped=np.zeros(6, dtype=bool),
        cn0_dbhz=np.full(6, 45.0),
        sat_position_ecef_m=satellites_m,
        sat_velocity_ecef_mps=SATELLITES_MPS,
    )


def solve(jacobian, residual, *parts):
    return np.linalg.lstsq(jacobian[:, np.r_[parts]], residual, rcond=None)[0]


def interval(imu=None, odometry=None, still=False):
    """One second of constant readings."""
    log = SensorLog()
    log.add_odometry(Odometry(-5.0, 0.0, yaw_rate_radps=0.1))  # it has turned before
    for t_s in np.arange(-10, 101) / 100:
        if imu:
            log.add_imu(ImuSample(t_s, np.array(imu[0], float), np.array(imu[1], float)))
        if odometry:
            log.add_odometry(Odometry(t_s, *odometry))
        log.add_motion(MotionState(t_s, still, from_imu=bool(imu), speed_mps=math.nan))
    return log.interval(0.0, 1.0)


def constraint(name, at, span, rig=NO_LEVER):
    term = Constraints(CONFIG).terms(at, span, measure_turn(at, span, CONFIG), rig)[name]
    return term.jacobian, term.residual


def predict(at, span, rig=NO_LEVER):
    return prediction.predict(at, span, measure_turn(at, span, CONFIG), rig, CONFIG)


def test_pseudoranges_give_position_and_clock():
    model = signal_models.pseudoranges(state(), Sky(state(), exact_signals((3, -4, 5), clock_m=70)))
    assert solve(*model, x.POSITION, x.CLOCK) == pytest.approx([3, -4, 5, 70], abs=1e-4)


def test_a_second_system_gets_its_own_clock_offset():
    signals = exact_signals((3, -4, 5))
    late_m = signals.pseudorange_m + np.array([0, 0, 0, 0, 25, 25])
    signals = replace(signals, sats=(*signals.sats[:4], "E01", "E02"), pseudorange_m=late_m)
    model = signal_models.pseudoranges(state(), Sky(state(), signals))
    found = solve(*model, x.POSITION, x.CLOCK, x.CLOCK_OFFSETS)
    assert found[:4] == pytest.approx([3, -4, 5, 0], abs=1e-4)
    assert sorted(found[4:]) == pytest.approx([0] * 9 + [25], abs=1e-4)


def test_a_zenith_ionosphere_delays_low_rays_and_low_bands_more():
    signals = replace(exact_signals(), bands=np.array([5, 1, 1, 1, 1, 1]))
    jacobian, _ = signal_models.pseudoranges(state(), Sky(state(), signals))
    at_80_deg_on_l5, at_20_deg = jacobian[:2, x.IONOSPHERE.start]
    assert at_80_deg_on_l5 == pytest.approx((1575.42 / 1176.45) ** 2, rel=0.05)
    assert at_20_deg == pytest.approx(1 + 16 * (0.53 - 20 / 180) ** 3, rel=0.02)  # IS-GPS-200


def test_doppler_gives_velocity_and_drift():
    sky = Sky(state(), exact_signals(velocity_enu_mps=(10, -2, 0.5), drift_mps=-30))
    model = signal_models.range_rates(state(), sky)
    assert solve(*model, x.VELOCITY, x.DRIFT) == pytest.approx([10, -2, 0.5, -30], abs=1e-6)


def test_carrier_differences_give_the_step_and_skip_a_slip():
    before = Sky(state(), exact_signals((-7, 1, 0), clock_m=5))
    slipped = np.arange(6) == 2
    now = Sky(state(), replace(exact_signals(clock_m=8, t_s=1), slipped=slipped))
    jacobian, residual = signal_models.carrier_steps(state(STEP=(6, 0, 0)), now, before)
    assert (np.isnan(residual) == slipped).all()
    found = solve(jacobian[~slipped], residual[~slipped], x.STEP, x.CLOCK_STEP)
    assert found == pytest.approx([1, -1, 0, 3], abs=1e-3)


def test_a_fix_gives_position_and_velocity_at_its_own_time():
    place = ORIGIN.moved(np.array([3.0, -4.0, 5.0])).geodetic
    fix = Fix(*place, velocity_enu_mps=np.array([10.0, 0.0, 0.0]))
    term = FixTerm(state(), fix, ahead_s=0.1, dt_s=1.0, config=CONFIG.gnss)
    term.apply(None)
    found = solve(term.jacobian, term.residual, x.POSITION, x.VELOCITY)
    assert found == pytest.approx([2, -4, 5, 10, 0, 0], abs=1e-6)


def test_a_standstill_gives_zero_velocity_and_the_gyro_bias():
    at, span = (
        state(VELOCITY=(0.2, 0, 0)),
        interval(imu=((0, 0, 9.8), (0.01, 0, -0.02)), still=True),
    )
    assert solve(*constraint("still", at, span), x.VELOCITY) == pytest.approx([-0.2, 0, 0])
    assert solve(*constraint("gyro", at, span), x.GYRO_BIAS) == pytest.approx([0.01, 0, -0.02])


def test_odometry_gives_the_wheel_scale():
    at = state(Mode.PLANAR, math.pi / 2, STEP=(0, 10.2, 0))
    model = constraint("odometry", at, interval(odometry=(10.0, 0.0)))
    assert solve(*model, x.ODOMETRY_SCALE) == pytest.approx([0.02])


def test_a_speed_without_a_yaw_rate_gives_the_length_of_the_step():
    at = state(STEP=(3, 4, 0), VELOCITY=(3, 4, 0))
    model = constraint("odometry", at, interval(odometry=(10.0,)))
    assert solve(*model, x.STEP) == pytest.approx([3, 4, 0])


def test_external_odometry_gives_all_three_axes():
    at = state(Mode.PLANAR, math.pi / 2)
    model = constraint("odometry", at, interval(odometry=(2.0, 0.0, 1.0, 0.5)))
    assert solve(*model, x.STEP) == pytest.approx([-1, 2, 0.5])


def test_wheels_that_do_not_slide_give_the_heading():
    at = state(Mode.PLANAR, 0.0, STEP=(10, 0.1, 0))
    model = constraint("slide", at, interval(odometry=(10.0, 0.0)))
    assert solve(*model, x.YAW) == pytest.approx([0.01])


def test_an_antenna_that_swings_round_the_body_is_no_slide():
    rig = Rig(np.array([1.0, 0.0, 0.0]), np.zeros(3), None)
    at = state(Mode.PLANAR, 0.5, STEP=(math.cos(0.5) - 1, math.sin(0.5), 0))
    assert constraint("slide", at, interval(odometry=(0.0, 0.5)), rig)[1] == pytest.approx([0])


def test_a_climb_gives_the_grade():
    model = constraint("ground", state(VELOCITY=(6, 8, 0.5)), interval())
    assert solve(*model, x.GRADE) == pytest.approx([0.05])


def reading(*values):
    row = np.array(values)
    return Span(np.ones(1), row[None], row, row, row)


def test_a_barometer_gives_the_height_of_the_standard_atmosphere():
    term = barometer_term(state(), reading(89_874.6), 1.0)  # 1000 m, by ISO 2533
    assert solve(term.jacobian, term.residual, x.POSITION) == pytest.approx([0, 0, 500], abs=0.1)


@pytest.mark.parametrize("axis", range(3))
def test_a_magnetometer_gives_the_attitude_error_about_each_axis(axis):
    field_t = about_up(-0.6) @ [0, 20e-6, -44e-6] @ exp(0.001 * np.eye(3)[axis])
    term = magnetometer_term(state(Mode.INERTIAL, DECLINATION=0.6), reading(*field_t), 1.0)
    assert solve(term.jacobian, term.residual, x.ATTITUDE.start + axis) == pytest.approx(
        [0.001], rel=0.01
    )


def test_the_motion_model_turns_the_velocity_and_runs_the_clock():
    at = state(Mode.PLANAR, VELOCITY=(10, 0, 0), DRIFT=3.0)
    after = predict(at, interval(odometry=(10.0, 0.1))).state
    assert after.values[x.VELOCITY] == pytest.approx(
        [10 * math.cos(0.1), 10 * math.sin(0.1), 0], abs=1e-4
    )
    assert yaw_rad(after.enu_from_body) == pytest.approx(0.1, abs=1e-5)
    assert after.values[x.CLOCK] == pytest.approx(3.0)


def test_the_imu_carries_a_body_round_a_circle():
    at = state(Mode.INERTIAL, VELOCITY=(10, 0, 0))
    after = predict(at, interval(imu=((0, 2, 9.8), (0, 0, 0.2)))).state
    assert after.values[x.STEP] == pytest.approx(
        [50 * math.sin(0.2), 50 * (1 - math.cos(0.2)), 0], abs=0.01
    )
    assert after.values[x.VELOCITY] == pytest.approx(
        [10 * math.cos(0.2), 10 * math.sin(0.2), 0], abs=0.01
    )


@pytest.mark.parametrize("part", ["VELOCITY", "ATTITUDE", "GYRO_BIAS", "ACCEL_BIAS", "IMU_DELAY"])
def test_the_imu_factors_jacobian_matches_its_prediction(part):
    at = state(Mode.INERTIAL, VELOCITY=(10, 1, 0))
    at.enu_from_imu = exp(np.array([0.1, -0.2, 1.0]))
    span, error = interval(imu=((1, 2, 9.6), (0.02, -0.03, 0.1))), np.zeros(x.SIZE)
    error[getattr(x, part)] = 1e-3
    nominal, disturbed = predict(at, span), predict(at.corrected(error), span).state
    expected = nominal.jacobian @ error
    turned = gtsam.Rot3.Logmap(gtsam.Rot3(disturbed.enu_from_imu @ nominal.state.enu_from_imu.T))
    moved = np.r_[(disturbed.values - nominal.state.values)[3:9], turned]
    assert np.linalg.norm(moved - expected[3:12]) < 0.1 * np.linalg.norm(expected[3:12])


@pytest.mark.parametrize("name", kernels.KERNELS)
def test_every_kernel_keeps_an_inlier_and_discounts_outliers_on_both_sides(name):
    inlier, late, early = kernels.KERNELS[name]().weights(np.array([0.1, 30.0, -30.0]), rounds=9)
    assert inlier > 0.9
    assert late == pytest.approx(early)
    assert late < 0.05


def test_the_learned_mixture_finds_where_the_outliers_are():
    kernel, rng = kernels.LearnedMixture(), np.random.default_rng(0)
    for _ in range(300):
        kernel.learn(np.r_[rng.normal(0, 1, 10), rng.normal(20, 5, 10)], dt_s=1.0)
    assert kernel.means[1] == pytest.approx(20, abs=1)
    assert kernel.shares == pytest.approx([0.5, 0.5], abs=0.05)


def test_the_reflection_mixture_blames_a_late_range_sooner_than_an_early_one():
    late, early = kernels.reflection_mixture(
        np.array([2.5, -2.5]), np.ones(2), np.full(2, 0.3), tail=10.0, one_sided=True
    )
    assert late < 0.2 < 0.5 < early


@pytest.mark.parametrize("minor_m", [0.0, 1.0, 2.0, 3.0])
def test_the_bound_holds_99_percent_of_a_gaussian(minor_m):
    root = about_up(0.7)[:2, :2] * [3.0, minor_m]
    radii_m = np.linalg.norm(np.random.default_rng(0).normal(size=(200_000, 2)) @ root.T, axis=1)
    assert protection_level_m(root @ root.T) == pytest.approx(np.quantile(radii_m, 0.99), rel=0.015)
