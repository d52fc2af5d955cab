import json
import subprocess
import sys

import numpy as np
import pytest

from ctxnav_ros.evaluation import Score, score
from ctxnav_ros.io.tracks import Track, read_track

EQUATOR_DEG_PER_M = 1 / 111_319.49


def along_equator(times_s, ahead_m=0.0, hpl_m=np.nan, from_lon_deg=0.0):
    times_s = np.array(times_s, dtype=float)
    lon_deg = (from_lon_deg + (10 * times_s + ahead_m) * EQUATOR_DEG_PER_M + 180) % 360 - 180
    zeros = np.zeros(len(times_s))
    return Track(times_s, zeros, lon_deg, zeros, zeros + hpl_m)


def test_figures_match_a_known_answer_and_leave_out_the_warm_up():
    errors_m = np.array([99, 99, 99, 99, 99, 1, 2, 3, 4])
    result = score(along_equator(range(9), errors_m, hpl_m=3.5), along_equator(range(9)))
    assert result.figures() == {
        "epochs": 4,
        "available": 1,
        "rms_m": 2.739,
        "median_m": 2,
        "p95_m": 4,
        "max_m": 4,
        "over_hpl": 0.25,
        "median_hpl_m": 3.5,
    }


def test_rows_are_interpolated_across_the_180th_meridian():
    track = along_equator(np.arange(20) - 0.5, ahead_m=2, from_lon_deg=179.999)
    result = score(track, along_equator(range(18), from_lon_deg=179.999))
    assert (result.available, result.over_hpl) == (1, None)
    assert result.max_m == pytest.approx(2, abs=1e-3)


def test_a_gap_is_unavailable_but_its_edges_count():
    track = along_equator(range(15))
    track.lat_deg[8:11] = np.nan
    assert score(track, along_equator(range(15))).available == 0.7


@pytest.mark.parametrize("times_s", [[], [100, 101]])
def test_a_track_without_a_common_time_has_no_errors(times_s):
    assert score(along_equator(times_s), along_equator(range(9))) == Score(4, 0.0)


def test_figures_equal_the_independent_scorers_on_a_real_track_with_gaps(data_dir, tmp_path):
    berlin, track = data_dir / "gnss" / "berlin", tmp_path / "track.csv"
    header, *rows = (berlin / "fix.csv").read_text().splitlines()
    kept = [f"{row},{4 + n % 5}" for n, row in enumerate(rows) if n % 3 and n % 200 > 30]
    track.write_text("\n".join([f"{header},hpl_m", *kept]) + "\n")
    scorer = [sys.executable, data_dir.parent / "tools" / "score.py", track, berlin / "truth.csv"]
    expected = json.loads(subprocess.check_output(scorer))
    figures = score(read_track(track), read_track(berlin / "truth.csv")).figures()
    assert 0.5 < expected["available"] < 0.9
    assert figures == pytest.approx(expected, abs=0.0011)
