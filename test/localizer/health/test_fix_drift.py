"""Plain fixes that drift against the wheels, and wheels that are wrong against the fixes."""

from dataclasses import replace

import pytest
from drives import START_S, on, run_drive

from benchmarks.localizer.outages import track_of
from ctxnav_ros.config import Config
from ctxnav_ros.evaluation import score
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.measurements import GnssEpoch, Odometry

WHEELS = {"gnss": "fix", "imu_hz": 0, "duration_s": 64}


def bare(edit):
    """Return the edit, on fixes that state no velocity."""

    def both(elapsed_s, each):
        if isinstance(each, GnssEpoch) and each.fix:
            each = replace(each, fix=replace(each.fix, velocity_enu_mps=None))
        return edit(elapsed_s, each)

    return both


def test_wheels_outvote_fixes_that_swing_out_and_back():
    def swung(epoch):
        east_m = 15 - 3 * abs(epoch.utc_s - START_S - 47)
        return replace(epoch, fix=replace(epoch.fix, lon_deg=epoch.fix.lon_deg + east_m / 74_400))

    result = run_drive(bare(on(GnssEpoch, swung, 42, 52)), **WHEELS)
    assert result.errors_m(40).max() < 8
    assert result.heading_errors_deg(40).max() < 8


@pytest.mark.parametrize(
    ("folder", "files", "most_m"),
    [("gnss/berlin", ["fix.csv", "wheel.csv"], 4.5), ("robots/nclt_20130405", [""], 9.0)],
)
def test_real_fixes_and_wheels_keep_their_position_and_their_bound(folder, files, most_m, data_dir):
    recording = open_recording([data_dir / folder / name for name in files], Config())
    track = track_of(recording.measurements(), Config())
    found = score(track, read_track(data_dir / folder / "truth.csv"))
    assert found.rms_m < most_m
    assert found.available > 0.99
    assert found.over_hpl < 0.01


@pytest.mark.parametrize("scale", [0.4, 0.85])
def test_wheels_that_slip_do_not_pass_for_a_drift(scale):
    slipping = on(Odometry, lambda each: replace(each, forward_mps=scale * each.forward_mps), 30)
    result = run_drive(bare(slipping), **WHEELS)
    assert result.errors_m(30).max() < 15
    assert (result.errors_m(30) < result.bounds_m(30)).all()


def test_a_skid_steered_turn_leaves_no_wide_bound_behind():
    skidding = on(Odometry, lambda each: replace(each, yaw_rate_radps=1.4 * each.yaw_rate_radps))
    result = run_drive(bare(skidding), **WHEELS)
    assert result.errors_m(45).max() < 3
    assert result.bounds_m(45).max() < 15


def test_an_odometry_that_raises_its_stated_sigma_counts_for_less():
    def slipping(sigma_mps):
        def edit(elapsed_s, each):
            if isinstance(each, GnssEpoch):
                return each if elapsed_s < 40 else None
            if elapsed_s < 42:
                return replace(each, speed_sigma_mps=0.1)
            return replace(each, forward_mps=each.forward_mps + 1.5, speed_sigma_mps=sigma_mps)

        return run_drive(edit, **WHEELS | {"duration_s": 55})

    silent, frank = slipping(0.1), slipping(3.0)
    assert frank.bounds_m(53).min() > 1.3 * silent.bounds_m(53).max()
    assert (frank.errors_m(42) < frank.bounds_m(42)).all()
