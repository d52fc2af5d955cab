"""Logs that run from one GPS week into the next, and so over midnight too."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from input_files import assert_same, first_epochs, read, write
from pyubx2 import GET, UBXMessage

from benchmarks.writers.rtcm import rtcm_frames
from ctxnav_ros.geodesy import EARTH_RATE_RADPS
from ctxnav_ros.gnss.gps_time import WEEK_S, from_week

EARLIER_S = 95_600  # puts the week's end at the drive's eighth second, in RTCM's steps of 16 s
TOE, NODE, WEEK = (3, 0), (3, 2), (5, 2)  # line and place in a navigation record


def earlier(date):
    moment = datetime(*map(int, date.split()), tzinfo=UTC) - timedelta(seconds=EARLIER_S)
    return f"{moment:%Y %m %d %H %M %S}"


def add(record, field, amount):
    lines, start = record.split("\n"), 4 + 19 * field[1]
    line = lines[field[0]]
    value = float(line[start : start + 19].replace("D", "E")) + amount
    lines[field[0]] = f"{line[:start]}{value:19.12E}{line[start + 19 :]}"
    return "\n".join(lines)


def earlier_orbit(record):
    """Return the same path over the Earth, flown earlier. Its node is as of the week's start."""
    step_s = WEEK_S - EARLIER_S
    record = add(add(record, TOE, step_s), WEEK, -1)
    record = add(record, NODE, EARTH_RATE_RADPS * step_s - 2 * 3.1415926535898 * 6)
    return record[:4] + earlier(record[4:23]) + record[23:]


@pytest.fixture(scope="module")
def street(data_dir):
    """Sixteen epochs, and the header and GPS records of their navigation file."""
    header, epochs = first_epochs(data_dir / "gnss/tst_f9p/rover.obs", 16)
    top, *records = re.split(
        r"(?m)^(?=[A-Z]\d\d )", (data_dir / "gnss/tst_f9p/base.nav").read_text()
    )
    records = [record for record in records if re.match(r"G\d\d 2021 05 17 02 00 00", record)]
    return header + "".join(epochs), top, records


@pytest.fixture
def clean(street, tmp_path):
    observations, top, records = street
    return read(write(tmp_path / "o", observations), write(tmp_path / "n", top + "".join(records)))[
        0
    ]


@pytest.mark.parametrize("form", ["rinex", "rtcm", "rtcm with a navigation file"])
def test_raw_signals_carry_on_into_the_next_week(form, street, clean, tmp_path):
    observations, top, records = street
    observations = re.sub(r"(?m)(?<=^> ).{19}", lambda date: earlier(date[0]), observations)
    paths = [
        write(tmp_path / "rover.obs", observations),
        write(tmp_path / "base.nav", top + "".join(map(earlier_orbit, records))),
    ]
    if form != "rinex":
        ephemerides, epochs = rtcm_frames(*paths, epochs=16)
        content = b"".join(ephemerides) * (form == "rtcm") + b"".join(map(b"".join, epochs))
        paths = [write(tmp_path / "log", content), *paths[1:] * (form != "rtcm")]
    epochs = read(*paths)[0]
    assert epochs[0].utc_s < from_week(2158, 0) - 18 < epochs[-1].utc_s
    for ours, theirs in zip(epochs, clean, strict=True):
        assert ours.utc_s + EARLIER_S == pytest.approx(theirs.utc_s, abs=1e-4, rel=0)
        one_m, other_m = (
            each.signals.sat_position_ecef_m[each.signals.bands == 1] for each in (ours, theirs)
        )
        assert one_m == pytest.approx(other_m, abs=0.05, rel=0)


@pytest.mark.parametrize("weeks", [-2048, 1, 1e9])
def test_an_ephemeris_takes_its_week_from_its_date(weeks, street, clean, tmp_path):
    """Some converters write the week modulo 1024, as it is broadcast."""
    _, top, records = street
    navigation = top + "".join(add(record, WEEK, weeks) for record in records)
    assert_same(read(tmp_path / "o", write(tmp_path / "n", navigation))[0], clean)


def test_ubx_fixes_keep_their_satellites_over_the_end_of_the_week_and_of_the_day(tmp_path):
    stamps_s, log = [from_week(2300, second_s) - 18 for second_s in range(-3, 22)], b""
    for utc_s in stamps_s:
        names = "year", "month", "day", "hour", "min", "second"
        date = dict(zip(names, datetime.fromtimestamp(utc_s, UTC).timetuple(), strict=False))
        week_ms = (utc_s + 18 - from_week(2300, 0)) % WEEK_S * 1000
        solved = {"validDate": 1, "validTime": 1, "fixType": 3, "gnssFixOk": 1, "lat": 48.0}
        seen = {"numSvs": 1, "svId_01": 7, "cno_01": 30 + utc_s % 30}
        log += UBXMessage("NAV", "NAV-PVT", GET, iTOW=week_ms, **date, **solved).serialize()
        log += UBXMessage("NAV", "NAV-SAT", GET, iTOW=week_ms, **seen).serialize()
    epochs = read(write(tmp_path / "log.ubx", log))[0]
    assert [(e.utc_s, e.fix.lat_deg, *e.view.cn0_dbhz) for e in epochs] == [
        (utc_s, 48, 30 + utc_s % 30) for utc_s in stamps_s
    ]
