"""Plain fixes against the odometry's path."""

from dataclasses import replace

import numpy as np
import pytest
from drives import START_S, on, run_drive

from benchmarks.localizer.outages import track_of
from ctxnav_ros.config import Config
from ctxnav_ros.evaluation import score
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.localizer.health import path_watch
from ctxnav_ros.measurements import GnssEpoch, Odometry

WHEELS = {"gnss": "fix", "imu_hz": 0, "duration_s": 70}


def pulled(epoch):
    if epoch.fix is None:
        return epoch
    north_m = 2.0 * (epoch.utc_s - START_S - 30)
    fix = replace(epoch.fix, lat_deg=epoch.fix.lat_deg + north_m / 111_200, velocity_enu_mps=None)
    return replace(epoch, fix=fix)


def test_fixes_that_leave_the_wheels_widen_the_bound_and_move_nothing(monkeypatch):
    watched = run_drive(on(GnssEpoch, pulled, 30), **WHEELS)
    monkeypatch.setattr(path_watch, "_LARGEST_FACTOR", 1.0)
    unwatched = run_drive(on(GnssEpoch, pulled, 30), **WHEELS)
    assert watched.errors_m() == pytest.approx(unwatched.errors_m())
    assert watched.bounds_m(5, 30) == pytest.approx(unwatched.bounds_m(5, 30))
    beyond = [np.sum(each.errors_m(30) > each.bounds_m(30)) for each in (watched, unwatched)]
    assert beyond[0] < 0.7 * beyond[1]


def test_a_real_robots_bound_holds_through_drifting_fixes(data_dir):
    folder = data_dir / "robots/nclt_20130405"
    track = track_of(open_recording([folder], Config()).measurements(), Config())
    assert score(track, read_track(folder / "truth.csv")).over_hpl < 0.03


def leapt(epoch):
    return replace(epoch, fix=replace(epoch.fix, lat_deg=epoch.fix.lat_deg + 40 / 111_200))


@pytest.mark.parametrize(
    ("edit", "lever_m"), [(on(GnssEpoch, leapt, 30, 30.5), (0, 0, 0)), (on((), None), (3, 0, 0))]
)
def test_neither_a_rejected_fix_nor_a_swinging_antenna_doubles_it(edit, lever_m, monkeypatch):
    def bounds_m():
        settings = {"gnss.antenna_body_m": lever_m}
        return run_drive(edit, settings, antenna_body_m=lever_m, **WHEELS).bounds_m(0, 62)

    watched_m = bounds_m()
    monkeypatch.setattr(path_watch, "_LARGEST_FACTOR", 1.0)
    assert watched_m == pytest.approx(bounds_m(), rel=0.5)


def test_odometry_that_has_been_switched_off_is_no_witness():
    slow = on(Odometry, lambda each: replace(each, forward_mps=0.4 * each.forward_mps), 30)
    bounds_m = run_drive(slow, **WHEELS | {"duration_s": 130}).bounds_m(30)
    assert bounds_m[-1] < bounds_m.max() / 2
