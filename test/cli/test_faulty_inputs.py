"""`ctxnav run` on tables with a faulty sensor: the bound holds, and the outputs name it."""

import json
import re

import pytest
from command_line import ctxnav, read_rows

from benchmarks.writers.tables import save_drive, save_table
from ctxnav_ros.sim.scenario import Scenario

START_S = Scenario().start_utc_s


def edited_drive(folder, table, edit, *, without=()):
    """Save a drive with fixes, signals and wheels. `edit` may change the rows of one table."""
    save_drive(Scenario(duration_s=70, imu_hz=0), folder)
    rows = read_rows(folder / table)
    edit(rows)
    save_table(folder / table, ",".join(rows[0]), (row.values() for row in rows))
    for name in without:
        (folder / name).unlink()
    return folder


def run(drive, out, *options):
    process = ctxnav("run", drive, "--out", out, *options)
    assert process.returncode == 0, process.stderr
    figures = json.loads(ctxnav("eval", out, drive / "truth.csv").stdout.splitlines()[-1])
    assert figures["over_hpl"] == 0
    assert figures["rms_m"] < 5
    return process


@pytest.mark.parametrize("without", [(), ("fix.csv",)])
def test_two_wrong_satellite_clocks_are_named_and_blame_no_other_input(without, tmp_path):
    def edit(rows):
        for row in rows:
            row["pseudorange_m"] = float(row["pseudorange_m"]) + 29_979 * (row["sat"] in sats)

    drive = save_drive(Scenario(duration_s=1), tmp_path / "first")
    rows = sorted(read_rows(drive / "signals.csv"), key=lambda row: -float(row["cn0_dbhz"]))
    sats = sorted(row["sat"] for row in rows[:2])
    drive = edited_drive(tmp_path / "drive", "signals.csv", edit, without=without)
    warnings = run(drive, tmp_path / "out").stderr.splitlines()
    assert [f"range of {sat}" in line for sat, line in zip(sats, warnings, strict=True)] == [1, 1]


def test_a_frozen_fix_is_named_in_both_tracks_the_summary_and_the_report(tmp_path):
    def edit(rows):
        for row in rows[30:60]:
            row.update(rows[29], utc_s=row["utc_s"])

    drive = edited_drive(tmp_path / "drive", "fix.csv", edit, without=["signals.csv"])
    process = run(drive, out := tmp_path / "out", "--smooth")
    for name in ("trajectory.csv", "smoothed.csv"):
        cells = {float(row["utc_s"]) - START_S: row["distrusted"] for row in read_rows(out / name)}
        assert {cell for time_s, cell in cells.items() if 35 <= time_s < 58} == {"gnss"}
        assert {cell for time_s, cell in cells.items() if not 30 <= time_s < 65} == {""}
    spell = re.search(r"Distrusted +(gnss excluded \(frozen\) for 2[5-9] s)\n", process.stdout)
    assert f"<dd>{spell[1]}</dd>" in (out / "report.html").read_text()


def test_stale_dopplers_are_not_blamed_on_the_wheels(tmp_path):
    def edit(rows):
        held = {}
        for row in rows:
            if float(row["utc_s"]) >= START_S + 10:
                row["range_rate_mps"] = held.setdefault(row["sat"], row["range_rate_mps"])

    drive = edited_drive(tmp_path / "drive", "signals.csv", edit, without=["fix.csv"])
    process = run(drive, tmp_path / "out")
    assert "gnss Dopplers are stale" in process.stderr
    assert "odometry" not in process.stderr
    assert "wheel" not in process.stderr
