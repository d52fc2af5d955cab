import json
import sys
from dataclasses import replace

import pytest
from command_line import ctxnav

from benchmarks.localizer.starts import score_start
from benchmarks.writers.tables import save_drive
from ctxnav_ros.config import Config
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.sim.scenario import Scenario

BENCHMARK = [sys.executable, "-m", "benchmarks", "accuracy", "--data"]


@pytest.fixture
def data(tmp_path):
    save_drive(Scenario(duration_s=15), tmp_path / "city" / "monday")
    broken = save_drive(Scenario(duration_s=15, gnss="fix"), tmp_path / "broken")
    (broken / "fix.csv").write_text("utc_s,lat_deg,lon_deg,height_m\n")
    return tmp_path


def test_raw_signals_are_scored_with_and_without_separate_fixes(data):
    process = ctxnav(data, "--only", "monday", command=BENCHMARK)
    figures = json.loads(process.stdout.splitlines()[-1])
    assert process.returncode == 0
    summary = figures.pop("summary")
    assert list(figures) == ["monday", "monday from fix.csv alone", "monday without fix.csv"]
    both, fixes, raw = figures.values()
    on, off = raw["context_on"], raw["context_off"]
    assert on["rms_m"] != off["rms_m"]
    assert all(run["rms_m"] < 3 and run["cpu_ms_per_epoch"] > 0 for run in (on, off))
    assert raw["fix_rms_m"] is None
    assert both["fix_rms_m"] == fixes["fix_rms_m"] < 3
    assert summary["raw signals"] == summary["raw signals in city/"]
    assert summary["raw signals"]["gain"] == pytest.approx(off["rms_m"] / on["rms_m"], abs=1e-3)
    excess = both["context_on"]["rms_m"] / min(on["rms_m"], both["fix_rms_m"])
    assert summary["raw signals and fixes"]["most_over_better_input"] == round(excess, 3)


def test_a_recording_that_cannot_be_run_fails_the_benchmark(data):
    process = ctxnav(data, "--only", "broken", command=BENCHMARK)
    assert process.returncode == 1
    assert "fix.csv" in json.loads(process.stdout.splitlines()[-1])["broken"]["error"]


def test_an_unknown_recording_is_answered_with_the_known_ones(data):
    process = ctxnav(data, "--only", "tuesday", command=BENCHMARK)
    assert process.returncode == 1
    assert "broken, monday" in process.stderr


def test_a_start_is_scored_against_the_truth_from_its_first_position(data_dir):
    folder = data_dir / "drives/whampoa_novatel"
    measurements = list(open_recording([folder], Config()).measurements())
    truth = read_track(folder / "truth.csv")
    beyond, rms_m = score_start(measurements, truth, truth.utc_s[0])
    assert beyond == 0
    assert rms_m < 10
    shifted = replace(truth, lat_deg=truth.lat_deg + 0.001)
    assert score_start(measurements, shifted, truth.utc_s[0]) == pytest.approx((1, 111), rel=0.1)
    assert score_start(measurements, truth, truth.utc_s[-1] + 100) is None
