"""GNSS stamps reach the host's clock, however far off that is."""

import numpy as np
import pytest
from ros_messages import T0, fix, imu

from ctxnav_ros.config import Config
from ctxnav_ros.ros.clocks import ClockOffset
from ctxnav_ros.ros.decoder import Decoder

STAMPS_S = T0 + np.arange(300) / 5
LATENCIES_S = 0.05 + np.random.default_rng(0).exponential(0.02, len(STAMPS_S))
YEARS_S = -1.5e9


def align(arrivals_s, stamps_s=STAMPS_S):
    clock = ClockOffset()
    host_s = [clock.to_host(*pair) for pair in zip(stamps_s, arrivals_s, strict=True)]
    return np.array(host_s, dtype=float), clock


def test_clocks_that_agree_are_left_alone():
    host_s, clock = align(STAMPS_S + LATENCIES_S)
    assert (host_s == STAMPS_S).all()
    assert clock.warning is None


@pytest.mark.parametrize("offset_s", [3.0, -3.0, 40.0, YEARS_S])
def test_a_host_seconds_or_years_off_gets_steady_stamps_at_the_least_latency(offset_s):
    host_s, clock = align(STAMPS_S + offset_s + LATENCIES_S)
    settled_s = host_s[50:]
    assert settled_s - STAMPS_S[50:] - offset_s == pytest.approx(0.05, abs=0.021)
    assert np.diff(settled_s) == pytest.approx(0.2, abs=1e-6)
    assert "GPS time" not in clock.warning


@pytest.mark.parametrize("offset_s", [18, -18])
def test_the_18_s_between_gps_time_and_utc_are_flagged(offset_s):
    assert "between GPS time and UTC" in align(STAMPS_S + offset_s + LATENCIES_S)[1].warning


def test_a_step_of_the_hosts_clock_is_followed_and_no_stamp_is_wrong_meanwhile():
    offsets_s = np.where(np.arange(300) < 100, YEARS_S, 0.0)
    host_s, clock = align(STAMPS_S + offsets_s + LATENCIES_S)
    assert np.nanmax(np.abs(host_s - STAMPS_S - offsets_s)) < 0.15
    assert np.isnan(host_s).sum() < 15
    assert clock.offset_s == 0


def test_the_drift_of_the_hosts_crystal_is_followed():
    stamps_s = T0 + np.arange(7200.0)
    arrivals_s = stamps_s + 100 + (stamps_s - T0) * 1e-4
    assert np.nanmax(np.abs(align(arrivals_s, stamps_s)[0] - arrivals_s)) < 0.025


@pytest.mark.parametrize("offset_s", [0.0, YEARS_S])
def test_a_backlog_keeps_its_own_stamps(offset_s):
    arrivals_s = STAMPS_S + offset_s + 0.05
    arrivals_s[100:120] = arrivals_s[120]
    host_s, _ = align(arrivals_s)
    assert np.diff(host_s[1:]) == pytest.approx(0.2, abs=1e-6)


@pytest.mark.parametrize("speed", [0.5, 10.0])
def test_a_log_fed_at_another_speed_keeps_its_intervals(speed):
    host_s, _ = align(T0 + 1e8 + (STAMPS_S - T0) / speed)
    assert np.diff(host_s[1:]) == pytest.approx(0.2, abs=1e-6)


@pytest.mark.parametrize("node_clock_s", [0.0, 1e8])
def test_fixes_land_on_the_imus_clock_even_if_their_driver_switches_clocks(node_clock_s):
    decoder, errors_s = Decoder(Config()), []
    for index, utc_s in enumerate(STAMPS_S):
        host_s = utc_s + YEARS_S
        decoder.imu(imu(host_s), host_s + node_clock_s)
        stated_s = host_s if index < 100 else utc_s
        if epoch := decoder.fix(fix(stated_s), host_s + node_clock_s + LATENCIES_S[index]):
            errors_s.append(epoch.utc_s - host_s)
    assert errors_s[:100] == [0] * 100
    assert len(errors_s) > 285
    assert np.abs(errors_s).max() < 0.08
    assert decoder.skipped.total() == 300 - len(errors_s)
