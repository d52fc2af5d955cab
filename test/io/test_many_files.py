"""Recordings from a logger that keeps starting new files."""

import psutil
import pytest
from input_files import assert_same, first_epochs, read, write

from benchmarks.writers.phone_logs import write_log
from benchmarks.writers.rtcm import rtcm_frames
from ctxnav_ros.config import Config
from ctxnav_ros.io.recording import open_recording

PARTS = 30
SECONDS = 6  # of a part; more than a reader looks ahead


def rinex_parts(folder, request):
    drive = request.getfixturevalue("data_dir") / "gnss/whampoa_m8t"
    header, epochs = first_epochs(drive / "rover.obs", PARTS * SECONDS)
    (folder / "base.nav").symlink_to(drive / "base.nav")
    for part in range(PARTS):
        write(folder / f"{PARTS - part}.obs", header + "".join(epochs[part * SECONDS :][:SECONDS]))


def phone_parts(folder, request):
    for part in range(PARTS):
        stamps_ms = (1000 * (1_700_000_000 + part * SECONDS + each) for each in range(SECONDS))
        lines = [f"Fix,GPS,48.0,11.0,500.0,0.0,3.0,,{stamp},,,,4.0,0" for stamp in stamps_ms]
        write_log(folder / f"{PARTS - part}.txt", lines)


@pytest.mark.parametrize("write_parts", [rinex_parts, phone_parts])
def test_many_parts_are_opened_in_turn_and_read_the_same(
    tmp_path, request, monkeypatch, write_parts
):
    write_parts(tmp_path, request)
    recording, before = open_recording([tmp_path], Config()), psutil.Process().num_fds()
    measurements, opened, shares = [], [], []
    for measurement in recording.measurements():
        measurements.append(measurement)
        opened.append(psutil.Process().num_fds() - before)
        shares.append(recording.progress())
    assert len(measurements) == PARTS * SECONDS
    assert max(opened) < 5
    assert shares == sorted(shares)
    assert recording.progress() == 1

    monkeypatch.setattr("ctxnav_ros.io.reading._OPEN_AT_ONCE", PARTS)
    at_once, skipped = read(tmp_path)
    assert_same(measurements, at_once)
    assert recording.skipped == skipped


def log_of(kind, data_dir):
    drive = data_dir / "gnss/tst_f9p"
    if kind == "rtcm":
        ephemerides, epochs = rtcm_frames(drive / "rover.obs", drive / "base.nav", epochs=80)
        dated = (frame for epoch in epochs for frame in ephemerides[:1] + epoch)
        return b"".join([*ephemerides, *dated])
    source = drive / "receiver.nmea" if kind == "nmea" else data_dir / "gnss/walk_ubx/rover.ubx"
    return source.read_bytes()[:500_000]


@pytest.mark.parametrize("kind", ["ubx", "nmea", "rtcm"])
def test_a_log_cut_anywhere_reads_as_the_whole(tmp_path, data_dir, kind):
    content, count = log_of(kind, data_dir), 5
    size = len(content) // count + 1
    parts = [write(tmp_path / f"{count - i}", content[i * size :][:size]) for i in range(count)]
    whole, skipped = read(write(tmp_path / "whole", content))
    assert kind == "nmea" or whole[-1].signals
    in_parts = read(*sorted(parts))
    assert_same(in_parts[0], whole)
    assert in_parts[1] == skipped


def test_logs_that_overlap_lose_nothing(tmp_path, data_dir):
    content = log_of("nmea", data_dir)
    pieces = content[:300_000], content[100_000:200_000], content[250_000:]
    measurements, skipped = read(*(write(tmp_path / str(i), p) for i, p in enumerate(pieces)))
    whole, _ = read(write(tmp_path / "whole", content))
    assert [each.utc_s for each in measurements] == [each.utc_s for each in whole]
    assert "records out of time order" not in skipped
