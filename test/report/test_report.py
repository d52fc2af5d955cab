"""report.html, drawn by a real browser, and the log behind it."""

import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
import shapely

from ctxnav_ros.config import Config
from ctxnav_ros.io.outputs.trajectory import HEADER, trajectory_row
from ctxnav_ros.io.tracks import Track
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.pipeline import Step
from ctxnav_ros.report.page import write_report
from ctxnav_ros.report.reference import Reference, find_reference
from ctxnav_ros.report.run_log import MAX_INSTANTS, MAX_TRACK_POINTS, RunLog
from ctxnav_ros.report.summary import summarize
from ctxnav_ros.results import (
    AidSource,
    ContextLabel,
    Estimate,
    Health,
    Pose,
    PositionAid,
    SatelliteWeights,
    SourceHealth,
)
from ctxnav_ros.rotations import from_rpy_deg

T0 = 1.7e9
MARKUP = '</script><img src=x onerror="document.body.remove()"> $plotly & co'
POSE = Pose(0.0, 0.0, 5.0, np.zeros(3), np.eye(3), np.eye(3), 3.0, None, None, np.zeros(3))
SKY = SatelliteWeights(
    ("G01", "E02", "C03", "C04", "G05"),
    elevation_deg=np.array([80.0, 60, 30, 10, 2]),
    azimuth_deg=np.array([0.0, 90, 180, 270, 45]),
    weight=np.array([1.0, 0.9, 0.2, 0.0, 0.0]),
)
NORTH_2_M_DEG = 2 / 110_574


def lon_deg(second):
    return (359.9999 + second * 1e-5) % 360 - 180


def log_of(seconds, sky=SKY, health=lambda second: ()):
    """A drive across the 180th meridian, a third of it in a canyon, with one second of outage."""
    log = RunLog(Config())
    log.statuses = {AidSource.SHADOW: "matching"}
    for second in range(seconds):
        pose = None if second == 21 else dataclasses.replace(POSE, lon_deg=lon_deg(second))
        label = ContextLabel.URBAN_CANYON if second > seconds * 2 / 3 else ContextLabel.OPEN_SKY
        aid = PositionAid(T0 + second, AidSource.SHADOW, 0.0, lon_deg(second), 8 * np.eye(2))
        estimate = Estimate(T0 + second, pose, label, False, sky, health=health(second))
        log.add(Step(estimate, None, None, aids=(aid,) if second % 10 == 0 else ()))
    return log


def reference_of(seconds, name="the truth"):
    """The truth runs 2 m north of that drive, and in its 1,000th second 50 m."""
    times_s, zeros = np.arange(seconds), np.zeros(seconds)
    north_deg = NORTH_2_M_DEG * np.where(times_s == 1000, 25, 1)
    truth = Track(T0 + times_s, north_deg, lon_deg(times_s), zeros, zeros)
    return Reference(truth, Track(T0 + times_s, zeros, lon_deg(times_s), zeros, zeros + 3), name)


def written(tmp_path, log, reference=None):
    page = tmp_path / "report.html"
    write_report(page, MARKUP, summarize(log, reference, MARKUP, [MARKUP]), reference)
    return page


def plotted(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


def drawn(page, then=""):
    """Return the page's body once its scripts have run, without the scripts."""
    browser = shutil.which("chromium") or pytest.skip("needs Chromium")
    with page.open("a") as file:
        file.write(f"<script>{then}</script>")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ^NOTFOUND",
    ]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    flags += [f"--user-data-dir={page.parent / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
    process = subprocess.run(
        [browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    assert not re.findall(r".*:CONSOLE.*", process.stderr)
    return re.search(r"<header>.*</main>", process.stdout, re.DOTALL)[0]


def texts(body):
    return [html.unescape(text) for text in re.findall(r">([^<>]+)<", body)]


def test_a_browser_draws_every_panel_and_names_stay_text(tmp_path):
    log = log_of(60)
    log.skipped = Counter({MARKUP: 7})
    log.statuses[AidSource.SHADOW] = MARKUP
    blocks = [shapely.box(lon, 1e-4, lon + 1e-4, 2e-4) for lon in (179.9997, -179.9999, 12.0)]
    log.buildings = BuildingMap(
        MARKUP, np.array(blocks), np.array([9, 50, 20.0]), np.zeros(3, bool)
    )
    page = written(tmp_path, log, reference_of(60, MARKUP))
    body = drawn(page)
    shown = texts(body)
    assert {"urban canyon", "open sky", "99 % bound", "East (m)", "G01"} <= set(shown)
    assert {"2 used", "1 down-weighted", "2 dropped", "truth", "error", "shadow aid"} <= set(shown)
    assert "<dt>RMS error</dt><dd>2.0 m</dd>" in body
    assert "<td>shadow</td><td>6</td><td>4.0 m</td><td>2.0 m</td>" in body
    assert "<td>below 5° of elevation</td><td>60</td><td>20 %</td>" in body
    assert "<td>at odds with the other measurements</td><td>60</td>" in body
    # As the title, the input, a warning, the truth's name, a status and a reason to skip.
    assert sum(text.endswith(MARKUP) for text in shown) == 6
    assert "<img" not in body
    # The low and the tall block are drawn, on either side of the meridian, and the far one is not.
    assert [len(shade["east_m"]) for shade in plotted(page)["buildings"]] == [6, 0, 6]
    assert len(re.findall(r'class="js-fill"[^>]* d="M[^"]+Z"', body.split('id="sky"')[0])) == 2


def test_without_satellites_the_sky_says_why_it_is_empty(tmp_path):
    shown = texts(drawn(written(tmp_path, log_of(60, sky=None))))
    assert {"99 % bound", "this input places no satellites"} <= set(shown)
    assert "RMS error" not in shown


def test_each_source_has_a_lane_and_its_test_ratio_at_the_chosen_instant(tmp_path):
    def health(second):
        gnss = SourceHealth("gnss", Health.HEALTHY, 0.25)
        if 30 <= second < 45:
            gnss = SourceHealth("gnss", Health.EXCLUDED, second / 10, "frozen")
        state = Health.SUSPECT if 40 <= second < 43 else Health.RECOVERING
        return (gnss, SourceHealth(MARKUP, state, np.inf, MARKUP))[: 1 + (second >= 10)]

    page = written(tmp_path, log_of(60, health=health))
    body = drawn(page, then="showAt(41)")
    assert {
        "gnss health",
        f"{MARKUP} health",
        *Health,
        "gnss: excluded (frozen), test ratio 4.10",
        f"{MARKUP}: suspect ({MARKUP})",
        f"gnss excluded (frozen) for 15 s; {MARKUP} suspect ({MARKUP}) for 3 s",
    } <= set(texts(body))
    assert "<img" not in re.sub(r'"[^"]*"', "", body)  # Plotly keeps a label's source in quotes
    early = texts(drawn(page, then="showAt(5)"))
    assert {"gnss: healthy, test ratio 0.25", f"{MARKUP}: not heard"} <= set(early)


def test_ten_hours_make_a_small_page_that_keeps_the_worst_and_follows_the_pointer(tmp_path):
    def health(second):
        state = Health.EXCLUDED if second == 7_001 else Health.HEALTHY
        return (SourceHealth("imu", state, second % 2 / 2),)

    log = log_of(36_001, health=health)
    page = written(tmp_path, log, reference_of(36_001))
    data = plotted(page)
    assert MAX_INSTANTS / 2 <= len(data["time_s"]) <= MAX_INSTANTS
    assert 0 < min(np.diff(data["time_s"])) <= max(np.diff(data["time_s"])) < 32
    assert [s for s, m in zip(data["time_s"], data["hpl_m"], strict=True) if not m] == [21]
    excluded = data["health"][0]["state"].index("excluded")
    assert data["time_s"][excluded] == pytest.approx(7_001, abs=16)
    assert max(data["reference"]["errors"]["error_m"]) == pytest.approx(50, abs=0.01)
    assert MAX_TRACK_POINTS / 2 <= len(data["track"]["time_s"]) <= MAX_TRACK_POINTS
    assert (log.rows, log.positioned) == (36_001, 36_000)
    assert log.context_s[ContextLabel.URBAN_CANYON] == 12_000
    assert page.stat().st_size < 8e6
    point_at_the_middle = """
        const plot = document.querySelector("#timeline .nsewdrag[data-subplot=xy2]");
        const { x, y, width, height } = plot.getBoundingClientRect();
        const pointer = { clientX: x + width / 2, clientY: y + height / 2, bubbles: true };
        plot.dispatchEvent(new MouseEvent("mousemove", pointer));
    """
    # Five hours after 22:13:20. A pixel is a minute wide.
    assert re.search(r"<dd>03:1[1-4]:..\.0 UTC</dd>", drawn(page, then=point_at_the_middle))


def test_the_truth_of_a_folder_is_found_and_one_of_another_drive_draws_a_warning(tmp_path, caplog):
    def table(name, start_s):
        rows = "".join(f"{start_s + second},48,11\n" for second in range(9))
        (tmp_path / name).write_text("utc_s,lat_deg,lon_deg\n" + rows)
        return tmp_path / name

    trajectory = table("trajectory.csv", T0)
    (tmp_path / "truth_context.csv").write_text(f"utc_s,context\n{T0},trees\n")
    assert find_reference(None, [tmp_path], trajectory) is None
    assert not caplog.text
    table("Truth old.csv", T0 - 900)
    table("ground_truth.csv", T0)
    assert find_reference(None, [tmp_path], trajectory).name == "ground_truth.csv"
    assert "Truth old.csv" in caplog.text


def test_a_trajectory_row_leaves_unknowns_empty_and_heading_under_360():
    def cells(pose, health=()):
        row = trajectory_row(Estimate(1.5, pose, ContextLabel.WATER, False, None, health=health))
        return dict(zip(HEADER.split()[0].split(","), row.strip().split(","), strict=True))

    assert {name: cell for name, cell in cells(None).items() if cell} == {
        "utc_s": "1.500",
        "context": "water",
    }
    just_west_of_north = np.array([[-1e-6, -1, 0], [1, -1e-6, 0], [0, 0, 1]])
    row = cells(dataclasses.replace(POSE, enu_from_body=just_west_of_north, height_m=np.nan))
    assert (row["heading_deg"], row["height_m"], row["hpl_m"]) == ("0.00", "", "3.000")
    assert (row["solution"], row["roll_deg"], row["pitch_deg"]) == ("dead_reckoning", "", "")
    row = cells(dataclasses.replace(POSE, enu_from_body=from_rpy_deg((3, -5, 70)), has_tilt=True))
    assert (row["roll_deg"], row["pitch_deg"]) == ("3.00", "-5.00")
    each_state = tuple(SourceHealth(f"a_{state}", state, 1.0) for state in Health)
    assert cells(None, each_state)["distrusted"] == "a_suspect a_excluded"
