"""The localizer under the faults that end or derail its peers in the field."""

from dataclasses import replace

import gtsam
import numpy as np
import pytest
from drives import GNSS_ONLY, START_S, on, run_drive, without_fix

from ctxnav_ros.geodesy import LIGHT_SPEED_MPS
from ctxnav_ros.measurements import GnssEpoch, ImuSample, Odometry

DEGREES_PER_M = 1 / 111_200


def shifted_north(epoch, distance_m):
    return replace(
        epoch, fix=replace(epoch.fix, lat_deg=epoch.fix.lat_deg + distance_m * DEGREES_PER_M)
    )


def with_ranges(epoch, extra_m):
    signals = replace(epoch.signals, pseudorange_m=epoch.signals.pseudorange_m + extra_m)
    return replace(epoch, fix=None, signals=signals)


@pytest.mark.parametrize("carrier_too", [True, False])
def test_a_millisecond_clock_step_leaves_the_position_alone(carrier_too):
    def stepped(epoch):
        step_m = 1e-3 * LIGHT_SPEED_MPS
        epoch = with_ranges(epoch, step_m)
        carrier_m = epoch.signals.carrier_m + step_m * carrier_too
        return replace(epoch, signals=replace(epoch.signals, carrier_m=carrier_m))

    def edit(elapsed_s, epoch):
        return stepped(epoch) if elapsed_s >= 20 else without_fix(epoch)

    steady = run_drive(on(GnssEpoch, without_fix), duration_s=40, **GNSS_ONLY)
    assert run_drive(edit, duration_s=40, **GNSS_ONLY).errors_m() == pytest.approx(
        steady.errors_m(), abs=0.3
    )


def test_a_phone_whose_clock_and_doppler_disagree_is_followed():
    def skewed(epoch):
        galileo = np.array([sat[0] == "E" for sat in epoch.signals.sats])
        return with_ranges(epoch, 30.0 * (epoch.utc_s - START_S) - 2000.0 * galileo)

    assert run_drive(on(GnssEpoch, skewed), duration_s=50, **GNSS_ONLY).errors_m(10).max() < 4.0


@pytest.mark.parametrize("level", ["fix", "raw"])
def test_good_gnss_is_admitted_within_seconds_of_a_long_outage(level):
    result = run_drive(
        on(GnssEpoch, lambda _: None, 40, 140), gnss=level, wheel_hz=0, duration_s=150
    )
    assert (result.errors_m(40, 140) < result.bounds_m(40, 140)).all()
    assert result.errors_m(143).max() < 5.0


def test_a_false_cluster_of_fixes_is_not_followed():
    result = run_drive(
        on(GnssEpoch, lambda epoch: shifted_north(epoch, 40), 32, 42), gnss="fix", duration_s=50
    )
    assert result.errors_m(30).max() < 5.0


def test_a_wrong_capture_on_fixes_is_left():
    result = run_drive(
        on(GnssEpoch, lambda epoch: shifted_north(epoch, 40), 0, 15), gnss="fix", duration_s=50
    )
    assert result.errors_m(14, 15) > 30.0
    assert result.errors_m(42).max() < 5.0


def test_a_wrong_capture_on_raw_signals_is_left():
    def edit(elapsed_s, epoch):
        towards_m = epoch.signals.sat_position_ecef_m[:, 1] / 2.6e7  # roughly: the east component
        return with_ranges(epoch, 60.0 * towards_m * (elapsed_s < 15))

    result = run_drive(edit, duration_s=45, **GNSS_ONLY)
    assert result.errors_m(14, 15) > 30.0
    assert result.errors_m(30).max() < 5.0


def test_spinning_wheels_do_not_drag_the_estimate():
    spinning = on(Odometry, lambda each: replace(each, forward_mps=15.0), 32, 45)
    assert run_drive(spinning, duration_s=50).errors_m(30).max() < 3.0


def test_a_knocked_imu_is_aligned_anew():
    def knocked(sample):
        turn = gtsam.Rot3.RzRyRx(0.8, 0.0, 1.5).matrix()
        return ImuSample(sample.utc_s, turn @ sample.accel_mps2, turn @ sample.gyro_radps)

    result = run_drive(on(ImuSample, knocked, 35), wheel_hz=0, duration_s=150)
    assert result.errors_m(60).max() < 6.0
    assert result.heading_errors_deg(140).max() < 5.0


def test_an_imu_that_drops_out_and_returns_is_used_again():
    result = run_drive(on(ImuSample, lambda _: None, 35, 45), wheel_hz=0)
    assert result.errors_m(5, 186).max() < 5.0
    assert all(each.pose is not None for each in result.between(186, 210))  # the tunnel


@pytest.mark.parametrize("poison", [np.nan, 1e100])
def test_input_that_breaks_the_solver_restarts_it_and_never_reaches_the_output(poison, caplog):
    broken = on(ImuSample, lambda each: replace(each, accel_mps2=np.full(3, poison)), 35.5, 35.52)
    result = run_drive(broken, duration_s=50)
    assert result.localizer.restarts > 0
    assert "restarting from the last good state" in caplog.text
    assert all(np.isfinite(each.pose.lat_deg) for each in result.estimates if each.pose)
    assert result.errors_m(39).max() < 5.0
