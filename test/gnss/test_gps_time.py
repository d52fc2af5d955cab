from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxnav_ros.gnss import gps_time


def utc_s(*date):
    return datetime(*date, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("date", "leap_s"),
    [((1980, 1, 6), 0), ((2005, 1, 1), 13), ((2016, 12, 31, 23, 59, 59), 17), ((2017, 1, 1), 18)],
)
def test_leap_seconds_follow_the_date(date, leap_s):
    assert gps_time.to_gpst(utc_s(*date)) - utc_s(*date) == leap_s


@settings(derandomize=True)
@given(st.integers(gps_time.GPS_EPOCH_S, 2**32))
def test_utc_survives_the_trip_through_gps_time(stamp_s):
    assert gps_time.to_utc(gps_time.to_gpst(stamp_s)) == stamp_s


@pytest.mark.parametrize(("stated_s", "used_s"), [(19, 19), (16, 18), (100, 18), (None, 18)])
def test_a_receiver_may_announce_a_new_leap_second_but_not_a_stale_count(stated_s, used_s):
    """Guards against the 18 s between GPS time and UTC going wrong."""
    gpst_s = utc_s(2031, 1, 1)
    assert gpst_s - gps_time.to_utc(gpst_s, stated_s) == used_s


def test_the_second_week_rollover_fell_in_april_2019():
    assert gps_time.from_week(2048, 0) == utc_s(2019, 4, 7)
