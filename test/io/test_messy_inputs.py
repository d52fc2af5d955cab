"""Recordings as people keep them give the clean result, or a message that names the cause."""

import csv
import gzip
import random

import numpy as np
import pytest
from command_line import ctxnav
from input_files import assert_same, read, write

from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.io.formats.csv import numbers
from ctxnav_ros.io.formats.csv import table as csv_table
from ctxnav_ros.measurements import ImuSample, MagneticField, Pressure

T0 = 1_700_000_000
IMU = ("ax_mps2", "ay_mps2", "az_mps2", "gx_radps", "gy_radps", "gz_radps")
FIELD = {"mx_t": 2e-5, "my_t": -4e-6, "mz_t": 4.3e-5}


def drive():
    """Return the tables of two minutes of a slow, winding drive, by name and column."""
    time_s = np.arange(0, 120, 0.1)
    speed_mps = 5 + 2 * np.sin(time_s / 4) + np.sin(time_s / 1.7)
    turn_radps = 0.08 * np.sin(time_s / 4.3) + 0.03 * np.sin(time_s / 1.3)
    velocity = speed_mps * np.exp(1j * (0.2 + 0.1 * np.cumsum(turn_radps)))
    plane, place = Plane(48.1, 11.5), 0.1 * np.cumsum(velocity)[::10]
    lat_deg, lon_deg = np.transpose([plane.to_geodetic(np.array([p.real, p.imag])) for p in place])
    imu = np.gradient(speed_mps, 0.1), speed_mps * turn_radps, 9.8, 0.0, 0.0, turn_radps
    fix = {"lat_deg": lat_deg, "lon_deg": lon_deg, "height_m": 500.0}
    fix |= {"v_east_mps": velocity.real[::10], "v_north_mps": velocity.imag[::10]}
    return {
        "fix": {"utc_s": T0 + time_s[::10], **fix},
        "imu": {"utc_s": T0 + time_s, **dict(zip(IMU, imu, strict=True))},
        "wheel": {"utc_s": T0 + time_s, "speed_mps": speed_mps, "yaw_rate_radps": turn_radps},
    }


def save(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, columns in tables.items():
        rows = np.column_stack(np.broadcast_arrays(*columns.values())).tolist()
        with (folder / f"{name}.csv").open("w") as file:
            csv.writer(file, lineterminator="\n").writerows([columns, *rows])
    return folder


def told(folder, caplog):
    """Return all that reading a folder tells the user."""
    try:
        read(folder)
    except InputError as error:
        return str(error)
    return caplog.text


def swapped(table, one, other):
    return table | {one: table[other], other: table[one]}


def scaled(table, factor, *names):
    return table | {name: factor * table[name] for name in names}


def without_velocity(fix):
    return {name: column for name, column in fix.items() if not name.startswith("v_")}


def test_inputs_that_agree_draw_no_word(tmp_path, caplog):
    assert told(save(tmp_path, **drive()), caplog) == ""


# Each value is possible by itself, so only the motion gives these away.
MISTAKES = {
    "latitude and longitude seem swapped": ("fix", lambda t: swapped(t, "lat_deg", "lon_deg")),
    "either latitude and longitude are swapped": (
        "fix",
        lambda t: swapped(without_velocity(t), "lat_deg", "lon_deg"),
    ),
    "v_north_mps seem swapped": ("fix", lambda t: swapped(t, "v_east_mps", "v_north_mps")),
    "velocities seem to be in km/h": ("fix", lambda t: scaled(t, 3.6, "v_east_mps", "v_north_mps")),
    "in radians": ("fix", lambda t: scaled(t, np.pi / 180, "lat_deg", "lon_deg")),
    "degrees per second": ("imu", lambda t: scaled(t, 180 / np.pi, "gz_radps")),
    "reads -9.8 upward": ("imu", lambda t: scaled(t, -1, *IMU[:3])),
    "seems to be in km/h": ("wheel", lambda t: scaled(t, 3.6, "speed_mps")),
    "yaw rate is clockwise": ("wheel", lambda t: scaled(t, -1, "yaw_rate_radps")),
    "moves about 18 s after": ("wheel", lambda t: t | {"utc_s": t["utc_s"] + 18}),
    "local time": ("imu", lambda t: t | {"utc_s": t["utc_s"] + 7200}),
    "week rollover": ("fix", lambda t: t | {"utc_s": t["utc_s"] - 1024 * 604_800}),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_wrong_unit_sign_column_or_time_scale_is_named(cause, tmp_path, caplog):
    tables, (name, mistake) = drive(), MISTAKES[cause]
    tables[name] = mistake(tables[name])
    message = told(save(tmp_path, **tables), caplog)
    assert cause in message
    assert f"{name}.csv" in message


@pytest.mark.parametrize(("factor", "cause"), [(-1, "the other sign"), (-5.255, "Doppler in Hz")])
def test_a_range_rate_that_is_a_doppler_is_named(factor, cause, data_dir, tmp_path):
    with gzip.open(data_dir / "gnss/mongkok_novatel/signals.csv.gz", "rt") as file:
        header, *rows = (next(file).split(",") for _ in range(200))
    rows = [[*row[:3], str(factor * float(row[3])), *row[4:]] for row in rows]
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path / "signals.csv", "".join(map(",".join, [header, *rows]))))


def test_a_magnetometer_and_a_barometer_may_share_the_table_of_the_imu(tmp_path):
    tables, slower = drive(), np.arange(1200) % 5 == 0
    utc_s, pressure_pa = tables["imu"]["utc_s"], 95_000.0 + np.arange(1200)
    apart = save(
        tmp_path / "apart",
        **tables,
        field={"utc_s": utc_s, **FIELD},
        air={"utc_s": utc_s[slower], "pressure_pa": pressure_pa[slower]},
    )
    tables["imu"] |= FIELD | {"pressure_pa": np.where(slower, pressure_pa, np.nan)}
    together, skipped = read(save(tmp_path / "together", **tables))
    expected = read(apart)[0]
    for kind, count in ((ImuSample, 1200), (MagneticField, 1200), (Pressure, 240)):
        ours, theirs = ([m for m in ms if isinstance(m, kind)] for ms in (together, expected))
        assert len(ours) == count
        assert_same(ours[-50:], theirs[-50:])
    assert not skipped


def test_a_barometers_own_table_wins_over_a_column_of_the_imu(tmp_path):
    tables = drive()
    tables["imu"]["pressure_pa"] = 90_000.0
    save(tmp_path, **tables, air={"utc_s": tables["fix"]["utc_s"], "pressure_pa": 95_000.0})
    assert {m.pressure_pa for m in read(tmp_path)[0] if isinstance(m, Pressure)} == {95_000}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"mx_t": 2e-5, "my_t": 1e-5}, "no column mz_t, so its magnetometer is not read"),
        ({"mx_t": 20.0, "my_t": 4.0, "mz_t": 43.0}, "microtesla"),
        ({"speed_mps": 1.0}, "give its wheel columns a file of their own"),
    ],
)
def test_columns_beside_the_imu_that_cannot_be_read_are_named(columns, cause, tmp_path, caplog):
    tables = drive()
    assert cause in told(save(tmp_path, fix=tables["fix"], imu=tables["imu"] | columns), caplog)


@pytest.mark.parametrize(
    ("start", "is_damage"),
    [("#VALUE!", True), ("#N/A", True), ("#######", True), ("# a note", False), ("#NOTE", False)],
)
def test_a_spreadsheets_error_is_not_taken_for_a_comment(start, is_damage, tmp_path, caplog):
    path = save(tmp_path, fix=drive()["fix"]) / "fix.csv"
    write(path, path.read_text().replace(f"{T0 + 5}.0", start))
    assert read(path)[1].total() == is_damage
    assert (f"line 7 has {start!r} as utc_s" in caplog.text) == is_damage


def test_a_number_whose_square_overflows_is_damage(tmp_path):
    tables = drive()
    tables["imu"]["ax_mps2"][7] = tables["imu"]["ay_mps2"][7] = 1.7e308
    assert read(save(tmp_path, **tables))[1] == {"damaged CSV rows": 1}


def test_a_damaged_row_of_frames_is_named(tmp_path, caplog):
    write(save(tmp_path, fix=drive()["fix"]) / "0.jpg", b"")
    write(tmp_path / "frames.csv", f"utc_s,camera,file\n{T0},sky,0.jpg\n{T0 + 1},skye,0.jpg\n")
    assert f"line 3 is '{T0 + 1},skye,0.jpg'" in told(tmp_path, caplog)


def test_a_shuffled_table_that_is_sorted_on_disk_gives_the_clean_result(tmp_path, monkeypatch):
    clean = save(tmp_path / "clean", fix=drive()["fix"]) / "fix.csv"
    expected, (header, *rows) = read(clean)[0], clean.read_text().splitlines(keepends=True)
    rows = random.Random(0).sample(rows + rows[:30], 150)
    monkeypatch.setattr(numbers, "_BATCH_CHARACTERS", 1000)
    monkeypatch.setattr(csv_table, "_BLOCK_ROWS", 12)
    measurements, skipped = read(write(tmp_path / "shuffled.csv", header + "".join(rows)))
    assert_same(measurements, expected)
    assert skipped == {"repeated CSV rows": 30}


def test_what_editors_and_file_managers_leave_in_a_folder_is_not_read(tmp_path):
    expected = read(save(tmp_path, fix=drive()["fix"]))[0]
    older = (tmp_path / "fix.csv").read_text().replace(",48.", ",47.")
    for name in ("fix.csv~", "fix.csv.bak", "._fix.csv", "~$fix.csv", "#fix.csv#", ".DS_Store"):
        write(tmp_path / name, older)
    assert_same(read(tmp_path)[0], expected)


def test_the_command_gives_the_same_track_from_a_messy_folder_with_an_odd_name(tmp_path):
    fixes = {name: np.broadcast_to(column, 120)[:20] for name, column in drive()["fix"].items()}
    clean, messy = save(tmp_path / "clean", fix=fixes), tmp_path / "Fahrt é 100%s [b] $HOME *"
    header, *rows = (clean / "fix.csv").read_text().replace(",", ";").replace(".", ",").split()
    text = "\r\n".join(["\ufeffDrive 3", "", header.upper(), *rows[::-1], rows[3], rows[4][:15]])
    write(save(messy) / "log $(x) %d *.TXT", text)
    write(messy / "Thumbs.db", bytes(range(256)))
    for folder in (clean, messy):
        assert ctxnav("run", folder, "--out", folder / "out {0} %s").returncode == 0
    clean_track, track = ((f / "out {0} %s/trajectory.csv").read_text() for f in (clean, messy))
    assert track == clean_track
    assert track.count("\n") == 21
