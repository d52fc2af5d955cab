"""report.html, drawn by a real browser, and the log behind it."""

import dataclasses
import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from ctxnav_ros.io.trajectory import HEADER, trajectory_row
from ctxnav_ros.report.page import write_report
from ctxnav_ros.report.run_log import MAX_ESTIMATES, MAX_TRACK_POINTS, RunLog
from ctxnav_ros.results import ContextLabel, Estimate, Pose, SatelliteWeights

MARKUP = '</script><img src=x onerror="document.body.remove()"> $plotly & co'
POSE = Pose(0.0, 0.0, 5.0, np.zeros(3), np.eye(3), np.eye(3), 3.0, None, None, np.zeros(3))
SKY = SatelliteWeights(
    ("G01", "E02", "C03", "C04"),
    elevation_deg=np.array([80.0, 60, 30, 10]),
    azimuth_deg=np.array([0.0, 90, 180, 270]),
    weight=np.array([1.0, 0.9, 0.2, 0.0]),
)


def log_of(seconds, sky=SKY):
    """A drive across the 180th meridian, a third of it in a canyon, with one second of outage."""
    log = RunLog()
    for second in range(seconds):
        pose = dataclasses.replace(POSE, lon_deg=(359.9999 + second * 1e-5) % 360 - 180)
        label = ContextLabel.URBAN_CANYON if second > seconds * 2 / 3 else ContextLabel.OPEN_SKY
        estimate = Estimate(1.7e9 + second, None if second == 21 else pose, label, False, sky)
        log.add(estimate)
    return log


def drawn(tmp_path, log, then=""):
    """Return the page's body once its scripts have run, without the scripts."""
    browser = shutil.which("chromium") or pytest.skip("needs Chromium")
    page = tmp_path / "report.html"
    write_report(page, MARKUP, [("Used", MARKUP)], log)
    with page.open("a") as file:
        file.write(f"<script>{then}</script>")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ^NOTFOUND",
    ]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    process = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    assert not re.findall(r".*:CONSOLE.*", process.stderr)
    return re.search(r"<header>.*</main>", process.stdout, re.DOTALL)[0]


def texts(body):
    return [html.unescape(text) for text in re.findall(r">([^<>]+)<", body)]


def test_a_browser_draws_every_panel_and_names_stay_text(tmp_path):
    body = drawn(tmp_path, log_of(60))
    shown = texts(body)
    assert {"urban canyon", "open sky", "99 % bound", "East (m)", "G01"} <= set(shown)
    assert {"2 used", "1 down-weighted", "1 dropped"} <= set(shown)
    assert shown.count(MARKUP) == 2


def test_pointing_at_the_timeline_chooses_the_instant(tmp_path):
    point_at_the_middle = """
        const plot = document.querySelector("#timeline .nsewdrag[data-subplot=xy2]");
        const { x, y, width, height } = plot.getBoundingClientRect();
        const place = { clientX: x + width / 2, clientY: y + height / 2, bubbles: true };
        plot.dispatchEvent(new MouseEvent("mousemove", place));
    """
    assert "22:13:50.0 UTC" in texts(drawn(tmp_path, log_of(61), then=point_at_the_middle))


def test_without_raw_signals_the_sky_says_why_it_is_empty(tmp_path):
    shown = texts(drawn(tmp_path, log_of(60, sky=None)))
    assert "99 % bound" in shown
    assert any("needs raw signals" in text for text in shown)


def test_ten_hours_make_a_bounded_report_that_keeps_a_short_outage(tmp_path):
    log = log_of(36_000)
    times_s = [estimate.utc_s - 1.7e9 for estimate in log.estimates.items]
    assert MAX_ESTIMATES / 2 <= len(times_s) <= MAX_ESTIMATES
    assert 0 < min(np.diff(times_s)) <= max(np.diff(times_s)) < 32
    assert [e.utc_s for e in log.estimates.items if not e.pose] == [1.7e9 + 21]
    assert MAX_TRACK_POINTS / 2 <= len(log.track.items) <= MAX_TRACK_POINTS
    assert (log.rows, log.positioned) == (36_000, 35_999)
    assert log.context_s[ContextLabel.URBAN_CANYON] == 11_999
    write_report(tmp_path / "report.html", "long", [], log)
    assert (tmp_path / "report.html").stat().st_size < 7e6


def test_a_trajectory_row_leaves_unknowns_empty_and_heading_under_360():
    def cells(pose):
        row = trajectory_row(Estimate(1.5, pose, ContextLabel.WATER, False, None))
        return dict(zip(HEADER.split()[0].split(","), row.strip().split(","), strict=True))

    assert {name: cell for name, cell in cells(None).items() if cell} == {
        "utc_s": "1.500",
        "context": "water",
    }
    just_west_of_north = np.array([[-1e-6, -1, 0], [1, -1e-6, 0], [0, 0, 1]])
    row = cells(dataclasses.replace(POSE, enu_from_body=just_west_of_north, height_m=np.nan))
    assert (row["heading_deg"], row["height_m"], row["hpl_m"]) == ("0.00", "", "3.000")
