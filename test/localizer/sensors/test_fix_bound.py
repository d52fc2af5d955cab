"""From fixes alone the bound must hold, whatever sigma the receiver states."""

from dataclasses import replace

import numpy as np
import pytest
from drives import GNSS_ONLY, Result

from benchmarks.maps.shadow import _fixes_and_views
from ctxnav_ros.config import Config
from ctxnav_ros.evaluation import score
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import Track, read_track
from ctxnav_ros.localizer.sensors.gnss.fix_noise import FixNoise
from ctxnav_ros.measurements import Fix
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.city import City
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario


def scored(epochs, folder):
    estimates = (step.estimate for step in Pipeline(Config()).run(epochs))
    rows = [
        (e.utc_s, p.lat_deg, p.lon_deg, p.height_m, p.hpl_m) for e in estimates if (p := e.pose)
    ]
    return score(Track(*np.transpose(rows)), read_track(folder / "truth.csv"))


def through(city, **scenario):
    drive, pipeline = Drive(Scenario(**scenario, **GNSS_ONLY), city), Pipeline(Config())
    estimates = [step.estimate for step in pipeline.run(drive.measurements())]
    return Result(drive, estimates, pipeline.localizer)


def test_a_drifting_fix_does_not_hold_the_raw_signals_off_the_truth():
    result = through(City(2), seed=202, duration_s=80)
    assert (result.errors_m(25) < result.bounds_m(25)).all()


def test_a_receiver_that_leaves_reflections_out_of_its_sigma_is_not_believed():
    result = through(City(3), seed=1, duration_s=150, gnss="view")
    assert np.mean(result.errors_m(5) > result.bounds_m(5)) < 0.02
    assert np.median(result.bounds_m()) < 4 * result.rms_m()


def test_real_single_point_fixes_in_a_canyon_are_smoothed_and_bounded(data_dir):
    folder = data_dir / "gnss/whampoa_m8t"
    epochs = open_recording([folder], Config()).measurements()
    result = scored(_fixes_and_views(epochs, Config()), folder)
    assert result.over_hpl < 0.02
    assert result.rms_m < 14.5
    assert result.median_hpl_m < 4 * result.rms_m


def test_a_sigma_that_varies_gives_no_tighter_bound_than_its_least_value(data_dir):
    folder = data_dir / "gnss/berlin"
    epochs = list(open_recording([folder / "fix.csv"], Config()).measurements())

    def stating(sigmas_m):
        return scored(
            (
                replace(each, fix=replace(each.fix, sigma_enu_m=sigma_m * np.array([1.0, 1, 2])))
                for each, sigma_m in zip(epochs, sigmas_m, strict=True)
            ),
            folder,
        )

    steady = stating(np.full(len(epochs), 4.5))
    varying = stating(5.5 + np.sin(np.arange(len(epochs)) / 5))
    assert steady.median_hpl_m < varying.median_hpl_m < 1.5 * steady.median_hpl_m
    assert varying.over_hpl <= 0.01


def scatters(hz, error_m):
    """Return the scatter after each fix of a minute around a roundabout, given errors by time."""
    plane, noise, found = Plane(48.0, 11.0), FixNoise(), []
    for time_s in np.arange(60 * hz) / hz:
        east, north = np.cos(time_s / 3), np.sin(time_s / 3)
        error = error_m(time_s)
        place = plane.to_geodetic(24 * np.array([east, north]) + error[:2])
        fix = Fix(*map(float, place), error[2], velocity_enu_mps=8 * np.array([-north, east, 0]))
        found.append(noise.follow(time_s, fix))
    return np.array(found)


@pytest.mark.parametrize("hz", [1, 10])
def test_scatter_is_found_at_any_rate_and_neither_a_bend_nor_a_glitch_passes_for_it(hz):
    rng = np.random.default_rng(0)
    assert scatters(hz, lambda _: np.zeros(3)).max() < 0.01
    assert scatters(hz, lambda t: np.array([0, 0, np.nan if t % 4 < 1 else 500])).max() < 0.01
    jitter_m, _, drift_mps = scatters(hz, lambda _: rng.normal(0, [5, 5, 10]))[-1]
    assert 3 < jitter_m < 6
    assert drift_mps < 1.5
    assert scatters(hz, lambda t: np.array([50.0 * (t >= 30), 0, 0]))[:, 0].max() < 0.7
    jitter_m, _, drift_mps = scatters(hz, lambda t: np.array([2 * t, 0, 0]))[-1]
    assert jitter_m < 0.01
    assert drift_mps == pytest.approx(1.7, abs=0.1)


def test_a_spell_of_vague_fixes_leaves_no_tight_bound_behind(data_dir):
    folder = data_dir / "drives/beijing_elevated_1"
    epochs = open_recording([folder / "receiver.nmea.gz"], Config()).measurements()
    assert scored(epochs, folder).over_hpl == 0


@pytest.mark.parametrize(("name", "fix_rms_m"), [("changping_hi600", 1.44), ("bay_highway", 1.72)])
def test_from_steady_fixes_alone_the_result_is_no_worse_than_they_are(data_dir, name, fix_rms_m):
    folder = data_dir / "drives" / name
    result = scored(open_recording([folder], Config()).measurements(), folder)
    assert result.rms_m < 1.05 * fix_rms_m
    assert result.over_hpl == 0


@pytest.mark.parametrize(("name", "most_beyond"), [("tst_m8t_gr", 0.15), ("tst_note8", 0.03)])
def test_the_bound_follows_fixes_that_stray_or_are_made_of_weak_signals(
    data_dir, name, most_beyond
):
    folder = data_dir / "drives" / name
    epochs = open_recording([folder / "receiver.nmea.gz"], Config()).measurements()
    assert scored(epochs, folder).over_hpl < most_beyond
