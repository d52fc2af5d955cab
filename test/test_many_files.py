"""A logger that starts a new file each minute leaves more files than a process may open."""

import psutil
import pytest
from input_files import assert_same, first_epochs, read, sentence, write
from phone_logs import write_log

from ctxnav_ros.config import Config
from ctxnav_ros.io.recording import open_recording

PARTS = 30
SECONDS = 6  # of a part; more than a reader looks ahead


def nmea_parts(folder, request):
    for part in range(PARTS):
        stamps = [f"12{part:02}{second:02}.00" for second in range(SECONDS)]
        bodies = [f"GPRMC,{stamp},A,4800.0,N,01100.0,E,0.0,0.0,010624,,,A" for stamp in stamps]
        bodies += [f"GPGGA,{at},4800.0,N,01100.0,E,1,08,1.0,500.0,M,47.0,M,," for at in stamps]
        lines = map(sentence, sorted(bodies, key=lambda body: body[6:15]))
        write(folder / f"{PARTS - part}.nmea", b"$GPGGA,damaged*00\r\n" + b"".join(lines))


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


@pytest.mark.parametrize("write_parts", [nmea_parts, rinex_parts, phone_parts])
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
