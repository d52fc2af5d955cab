"""Clock offsets on real recordings. The walk's vertical bounce shows its IMU to be in step."""

import gzip
from dataclasses import replace

import pytest
from input_files import read, write

from ctxnav_ros.config import Config
from ctxnav_ros.io.checks.lag import imu_delay_s
from ctxnav_ros.io.checks.traces import Traces
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import ImuSample


def test_an_antenna_held_ahead_of_a_walker_is_not_taken_for_a_late_imu(data_dir):
    in_step, late = Traces(), Traces()
    for each in open_recording([data_dir / "gnss/walk_ubx"], Config()).measurements():
        in_step.add(each)
        late.add(replace(each, utc_s=each.utc_s + 18) if isinstance(each, ImuSample) else each)
    assert abs(imu_delay_s(in_step) or 0.0) < 0.1
    assert imu_delay_s(late) == pytest.approx(18, abs=1)


def edited(table, folder, edit):
    """Return a copy of a table with `edit(name, value)` in each cell."""
    with (gzip.open if table.suffix == ".gz" else open)(table, "rt") as file:
        names, *rows = (line.strip().split(",") for line in file)
    rows = [[str(edit(*cell)) for cell in zip(names, map(float, row), strict=True)] for row in rows]
    return write(folder / "edited.csv", "".join(",".join(row) + "\n" for row in [names, *rows]))


@pytest.mark.parametrize(
    ("recording", "table", "others", "leap_s"),
    [
        ("stuttgart_phone", "fix.csv", ["imu.csv.gz"], 18),
        ("stuttgart_phone", "imu.csv.gz", ["fix.csv"], 18),
        ("berlin", "fix.csv", ["rover.obs", "brdc.rnx"], 17),
    ],
)
def test_a_run_names_the_table_that_is_in_gps_time(
    recording, table, others, leap_s, data_dir, tmp_path, caplog
):
    folder = data_dir / "gnss" / recording
    others = [folder / name for name in others]
    read(folder / table, *others)
    assert "GPS time" not in caplog.text
    read(edited(folder / table, tmp_path, lambda name, x: x + leap_s * (name == "utc_s")), *others)
    assert caplog.text.count(" moves about ") == 1
    assert f"edited.csv moves about {leap_s} s after" in caplog.text


def test_a_walkers_gyro_is_held_against_an_antenna_that_turns_early(data_dir, tmp_path, caplog):
    walk = data_dir / "gnss/walk_ubx"
    imu = edited(walk / "imu.csv.gz", tmp_path, lambda name, x: -x if "radps" in name else x)
    read(imu, walk / "rover.ubx")
    assert "turns left where" in caplog.text
