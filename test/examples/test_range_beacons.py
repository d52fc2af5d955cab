"""The example sensor, found by its entry point: as a library, from tables and from bags."""

import re
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
from beacons import LEVEL_M, START_S, UNEVEN_M, Yard, error_m
from command_line import CHECKOUT, ctxnav, read_rows
from range_beacons import Range
from ros_messages import make, record

from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sources.encoder import SourceEncoder

EXAMPLE = CHECKOUT / "examples" / "range_beacons"


def errors_m(estimates):
    return np.array([error_m(e.utc_s, e.pose.lat_deg, e.pose.lon_deg) for e in estimates])


def run(config, *measurements):
    pipeline = Pipeline(config)
    estimates = [step.estimate for step in pipeline.run(chain(*measurements))]
    assert pipeline.localizer.restarts == 0
    return estimates, pipeline.localizer


def track_errors_m(folder):
    rows = read_rows(folder / "trajectory.csv")
    return np.array(
        [error_m(*(float(r[k]) for k in ("utc_s", "lat_deg", "lon_deg"))) for r in rows]
    )


def test_it_is_under_150_lines_and_the_manual_quotes_it_as_it_is():
    texts = [(EXAMPLE / name).read_text() for name in ("range_beacons.py", "pyproject.toml")]
    assert sum(text.count("\n") for text in texts) < 150
    page = (CHECKOUT / "docs" / "extending.md").read_text().partition("## GTSAM factors")[0]
    quotes = re.findall(r"```(?:python|toml)\n(.*?)```", page, re.DOTALL)
    assert quotes
    assert [quote for quote in quotes if quote not in "".join(texts)] == []


@pytest.mark.parametrize(
    ("heights_m", "wheels"), [(UNEVEN_M, False), (LEVEL_M, True), ((0, 0, 0, 0), False)]
)
def test_it_converges_from_20_m_off_and_holds_for_five_minutes_without_gnss(heights_m, wheels):
    yard = Yard(heights_m)
    estimates, _ = run(yard.config(), [yard.prior()], yard.measurements(301, wheels=wheels))
    errors = errors_m(estimates)
    assert (len(errors), errors[0]) == (301, pytest.approx(20, abs=0.01))
    assert errors[3:10].max() < 0.2
    assert errors[3:].max() < 0.3
    assert (errors < [estimate.pose.hpl_m for estimate in estimates]).all()


def test_beacons_alone_start_the_track_and_start_it_again_after_a_long_silence():
    yard = Yard()
    heard = (m for m in yard.measurements(260, hz=2) if not 20 < m.utc_s - START_S < 240)
    estimates, _ = run(yard.config(), heard)
    assert errors_m(estimates[3:19]).max() < 0.3
    assert estimates[100].pose is None
    assert errors_m(estimates[-15:]).max() < 0.3


def test_too_few_beacons_start_no_track_and_then_widen_the_bound():
    yard = Yard()
    few = (m for m in yard.measurements(70) if m.beacon == 1 or not (m.utc_s - START_S) % 30 < 15)
    estimates, _ = run(yard.config(), few)
    assert [estimate.pose for estimate in estimates[:14]] == [None] * 14
    assert (errors_m(estimates[16:]) < [each.pose.hpl_m for each in estimates[16:]]).all()
    assert errors_m(estimates[50:59]).max() < 0.3


def test_a_reflected_range_does_not_drag_the_track():
    yard = Yard()
    ranges = (
        replace(m, range_m=m.range_m + 3.0 * (m.beacon == 2 and 20 < m.utc_s - START_S < 23))
        for m in yard.measurements(40, wheels=False)
    )
    assert errors_m(run(yard.config(), ranges)[0][3:]).max() < 0.3


def test_the_tags_lever_arm_is_taken_out_once_there_is_a_heading():
    yard, tag_m = Yard(), [0.8, 0.4, 0.0]
    measurements = yard.measurements(60, wheels=True, tag_m=np.array(tag_m))
    estimates, _ = run(yard.config(position_body_m=tag_m), measurements)
    assert errors_m(estimates[30:]).max() < 0.3
    assert (errors_m(estimates) < [estimate.pose.hpl_m for estimate in estimates]).all()


def test_the_ranges_of_a_beacon_that_is_not_listed_are_counted(caplog):
    yard = Yard()
    _, localizer = run(yard.config(), yard.measurements(5), [Range(START_S + 5, 9, 3.0, "uwb")] * 2)
    assert localizer.refused == {"uwb samples of beacon 9, which is not in its beacons": 2}
    assert caplog.text.count("beacon 9") == 1


def test_it_works_from_a_table_and_from_the_bag_made_of_that(tmp_path):
    yard, folder, bag = Yard(), tmp_path / "yard", tmp_path / "bag"
    config = "--config", yard.save(folder, 30, topic="/uwb/range")
    table = "--set", "sources.uwb.file=ranges.csv"
    process = ctxnav("run", folder, *config, *table, "--out", tmp_path / "table", "--smooth")
    assert (process.returncode, process.stderr) == (0, "")
    assert track_errors_m(tmp_path / "table")[3:].max() < 0.3

    assert "/uwb/range" in ctxnav("convert", folder, *config, *table, "--out", bag).stdout
    assert ctxnav("run", bag, *config, "--out", tmp_path / "bagged").returncode == 0
    from_bag, from_table = track_errors_m(tmp_path / "bagged"), track_errors_m(tmp_path / "table")
    np.testing.assert_allclose(from_bag, from_table, atol=1e-3)

    saved = "--config", tmp_path / "table" / "config.yaml"
    assert ctxnav("run", folder / "ranges.csv", *saved, "--out", tmp_path / "alone").returncode == 0
    assert track_errors_m(tmp_path / "alone")[3:].max() < 0.3


def test_the_doctor_lists_it(tmp_path):
    config = Yard().save(tmp_path / "yard", 30, file="ranges.csv")
    process = ctxnav("doctor", tmp_path / "yard", "--config", config)
    assert re.search(r"range_beacons uwb\s+596\s", process.stdout)
    assert "fusion of the range_beacons uwb" in process.stdout


def test_impossible_rows_and_messages_are_counted(tmp_path):
    yard = Yard()
    yard.save(tmp_path / "yard", 10)
    with (tmp_path / "yard" / "ranges.csv").open("a") as table:
        table.write(f"{START_S + 11},1,-1\n{START_S + 11},2,\n")
    recording = open_recording([tmp_path / "yard"], yard.config(file="ranges.csv"))
    assert len(list(recording.measurements())) == 1 + 49 * 4
    assert recording.skipped == {"CSV rows with impossible values": 2}

    encoder = SourceEncoder(yard.config(), make)
    rows = [(m.utc_s, "/uwb", encoder.measurement(m)[0][1]) for m in yard.measurements(10)]
    rows[5][2].range, rows[6][2].header.frame_id = np.inf, "sonar"
    recording = open_recording([record(tmp_path / "bag", rows)], yard.config())
    assert len(list(recording.measurements())) == len(rows) - 2
    assert recording.skipped == {"malformed uwb messages": 2}
