"""What the localizer learns of a receiver as it runs, on receivers that need it."""

import numpy as np
import pytest

from benchmarks.localizer.outages import track_of
from benchmarks.localizer.starts import score_start
from ctxnav_ros.config import Config
from ctxnav_ros.evaluation import score
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.localizer.health import variance_factor
from ctxnav_ros.localizer.sensors.gnss.lasting_rates import LastingRates

RAW = "*.[no][ab][vs].gz"  # the observations and ephemerides, without the fixes


def scored(folder, pattern="*.gz"):
    truth = read_track(folder / "truth.csv")
    measurements = open_recording(sorted(folder.glob(pattern)), Config()).measurements()
    return score(track_of(measurements, Config()), truth)


@pytest.mark.parametrize("hz", [1, 5])
@pytest.mark.parametrize("bias_mps", [0.0, 0.15])
def test_a_doppler_bias_is_told_from_noise_while_satellites_come_and_go(hz, bias_mps):
    rng, lasting = np.random.default_rng(0), LastingRates()
    biases_mps = bias_mps * np.resize([1, -1], 12)
    for epoch in range(300 * hz):
        seen = np.delete(np.arange(12), epoch // (100 * hz))
        errors_mps = rng.normal(biases_mps[seen], 0.1)
        lasting.learn(seen.tolist(), errors_mps, np.full(11, 0.2), np.ones(11), 1 / hz)
    assert lasting.walk_m_rts == pytest.approx(9 * bias_mps, abs=0.15)


def test_a_phone_at_rest_does_not_drift_away_on_its_biased_doppler(data_dir):
    result = scored(data_dir / "drives/singapore_static")
    assert result.rms_m < 8
    assert result.over_hpl == 0


def test_ranges_that_fit_badly_widen_the_bound_until_it_holds(data_dir, monkeypatch):
    assert scored(data_dir / "drives/tst_mi8", RAW).over_hpl < 0.01
    monkeypatch.setattr(variance_factor, "_SOUND_FIT", np.inf)
    assert scored(data_dir / "drives/tst_mi8", RAW).over_hpl > 0.03


def test_they_do_not_widen_the_bound_of_rtk_beside_them(data_dir, monkeypatch):
    def bound_m():
        measurements = open_recording([data_dir / "gnss/walk_ubx"], Config()).measurements()
        return np.quantile(track_of(measurements, Config()).hpl_m, 0.25)

    usual_m = bound_m()
    monkeypatch.setattr(variance_factor, "_SOUND_FIT", 0.01)
    assert bound_m() == usual_m < 0.2


def test_a_bad_fix_does_no_harm_beside_raw_signals(data_dir):
    result = scored(data_dir / "drives/tst_m8t_gr")  # the fix alone errs by 144 m
    assert result.rms_m < 6
    assert result.over_hpl < 0.01


def test_a_good_fix_helps_poor_raw_signals(data_dir):
    folder = data_dir / "drives/tst_mi8"
    assert scored(folder).rms_m < 0.8 * scored(folder, RAW).rms_m


def test_a_start_at_rest_in_a_canyon_is_doubted_until_the_spot_is_left(data_dir, monkeypatch):
    folder = data_dir / "gnss/mongkok_novatel"
    measurements = list(open_recording([folder], Config()).measurements())
    truth = read_track(folder / "truth.csv")
    assert score_start(measurements, truth, truth.utc_s[0] + 1440)[0] < 0.1
    monkeypatch.setattr(variance_factor, "_ONE_SPOT_FACTOR", 1.0)
    assert score_start(measurements, truth, truth.utc_s[0] + 1440)[0] > 0.2
