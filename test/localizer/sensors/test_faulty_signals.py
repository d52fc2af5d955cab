"""Grossly wrong ranges and stale Dopplers, among many satellites and among few."""

from dataclasses import replace

import numpy as np
import pytest
from drives import GNSS_ONLY, START_S, run_drive

from ctxnav_ros.config import Config
from ctxnav_ros.gnss.stale_rates import StaleRates
from ctxnav_ros.measurements import GnssEpoch
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

CLOCK_M = 29_979.0  # 0.1 ms
STOP_S = 95  # into the lap, when the robot waits


def raw_epochs(**scenario):
    drive = Drive(Scenario(**GNSS_ONLY | scenario))
    return [replace(m, fix=None) for m in drive.measurements() if isinstance(m, GnssEpoch)]


FIRST = raw_epochs(duration_s=1)[0].signals
# The strongest first. One system, so that every satellite beyond four is a spare.
GPS = [FIRST.sats[row] for row in np.argsort(-FIRST.cn0_dbhz) if FIRST.sats[row][0] == "G"]


def run(change, start_s=0.0, end_s=np.inf, *, count=None, duration_s=20):
    """Drive on raw signals alone, or on so many GPS satellites, and change those of a span."""

    def edit(elapsed_s, epoch):
        signals = epoch.signals
        if count:
            signals = signals.only(np.isin(signals.sats, GPS[:count]))
        signals = change(signals) if start_s <= elapsed_s < end_s else signals
        return GnssEpoch(epoch.utc_s, signals=signals)

    return run_drive(edit, duration_s=duration_s, **GNSS_ONLY)


def lengthened(error_m, *sats):
    return lambda s: replace(s, pseudorange_m=s.pseudorange_m + error_m * np.isin(s.sats, sats))


def weight(estimate, sat):
    return estimate.satellites.weight[estimate.satellites.sats.index(sat)]


def assert_bound_holds(result, start_s=0.0, *, within_m=np.inf):
    result.estimates = [each for each in result.estimates if each.pose]
    assert len(result.between(start_s)) > 5
    assert (result.errors_m() < result.bounds_m()).all()
    assert result.errors_m(start_s).max() < within_m


@pytest.mark.parametrize("error_m", [300.0, -300.0])
@pytest.mark.parametrize("count", [None, 6, 5, 4])
def test_a_range_that_is_off_in_the_first_epoch_does_not_place_the_track(count, error_m):
    for sat in GPS[:4]:
        result = run(lengthened(error_m, sat), 0, 0.5, count=count, duration_s=9)
        assert result.estimates[2].pose
        assert weight(result.estimates[4], sat) > 0.1
        assert_bound_holds(result, within_m=60)


@pytest.mark.parametrize("start_s", [0, 6])
@pytest.mark.parametrize("error_m", [400.0, -400.0, -5000.0])
@pytest.mark.parametrize("count", [None, 7])
def test_a_wrong_orbit_is_left_out_and_named(count, error_m, start_s, caplog):
    def misplaced(signals):
        scale = 1 + error_m / 2.66e7 * (np.array(signals.sats) == GPS[1])
        return replace(signals, sat_position_ecef_m=signals.sat_position_ecef_m * scale[:, None])

    result = run(misplaced, start_s, count=count)
    assert weight(result.estimates[-1], GPS[1]) < 0.005
    assert_bound_holds(result, within_m=10)
    if error_m > 0 or not start_s:  # a range that is too long passes for a reflection
        assert [f"range of {GPS[1]} is grossly wrong" in m for m in caplog.messages] == [True]


@pytest.mark.parametrize("error_m", [CLOCK_M, -CLOCK_M])
@pytest.mark.parametrize("start_s", [0, 4])
def test_two_wrong_clocks_are_left_out_and_used_again_when_they_are_right(start_s, error_m):
    result = run(lengthened(error_m, *GPS[:2]), start_s, 10)
    for sat in GPS[:2]:
        assert weight(result.estimates[9], sat) < 0.005 < 0.1 < weight(result.estimates[11], sat)
    assert_bound_holds(result, within_m=5)


@pytest.mark.parametrize(
    ("count", "change"), [(5, lengthened(1000, GPS[0])), (6, lengthened(CLOCK_M, *GPS[:2]))]
)
def test_too_few_satellites_to_tell_the_culprit_give_no_position_yet(count, change, caplog):
    result = run(change, 0, 12, count=count)
    assert [bool(each.pose) for each in result.estimates[:12]] == [False] * 12
    assert result.estimates[13].pose
    assert ["too few to tell the culprit" in each for each in caplog.messages] == [True]
    assert_bound_holds(result)


def test_a_contradiction_outlasts_the_satellite_that_showed_it():
    def change(signals):
        seen.append(signals)
        wrong = lengthened(500, GPS[0])(signals)
        return wrong if len(seen) < 4 else wrong.only(np.array(wrong.sats) != GPS[4])

    seen = []
    assert not any(each.pose for each in run(change, count=5).estimates)


def gnss_verdicts(result, *span):
    health = (each for estimate in result.between(*span) for each in estimate.health)
    return {each.verdict for each in health if each.source == "gnss"}


def stale(*, sunk=False):
    held, rng = {}, np.random.default_rng(1)

    def change(signals):
        names = zip(signals.sats, signals.bands, strict=True)
        rates_mps = np.array(list(map(held.setdefault, names, signals.range_rate_mps)))
        cn0_dbhz = rng.uniform(14, 25, len(rates_mps)) if sunk else signals.cn0_dbhz
        no_carrier_m = np.full(len(rates_mps), np.nan)
        return replace(signals, range_rate_mps=rates_mps, cn0_dbhz=cn0_dbhz, carrier_m=no_carrier_m)

    return change


@pytest.mark.parametrize("start_s", [0, 10])
@pytest.mark.parametrize("count", [None, 5])
def test_under_stale_dopplers_strong_ranges_carry_the_track(count, start_s):
    result = run(stale(), start_s, count=count, duration_s=50)
    assert gnss_verdicts(result, 25, 45) == {"suspect (stale Doppler)"}
    assert_bound_holds(result, 40, within_m=25)


def test_a_receiver_that_coasts_on_weak_signals_gives_no_position_until_it_is_back():
    result = run(stale(sunk=True), 10, 45, duration_s=55)
    assert not any(each.pose for each in result.between(23, 45))
    assert all(each.pose for each in result.between(47))
    assert gnss_verdicts(result, 13, 45) == {"excluded (stale Doppler)"}
    assert not any(each.distrusted for each in result.between(0, 11) + result.between(47))
    assert_bound_holds(result, 47, within_m=10)


def test_stale_dopplers_are_not_held_against_the_fixes_that_outlast_them():
    def edit(elapsed_s, epoch):
        signals = change(epoch.signals) if elapsed_s > 5 else epoch.signals
        return replace(epoch, signals=signals if elapsed_s < 15 else None)

    change = stale()
    result = run_drive(edit, duration_s=20, **GNSS_ONLY)
    assert gnss_verdicts(result, 10, 15) == {"suspect (stale Doppler)"}
    assert gnss_verdicts(result, 17) == {"healthy"}


def test_an_old_epoch_under_fresh_stamps_is_no_position():
    held = {}
    result = run(lambda signals: held.setdefault(0, signals), 20, 40, duration_s=48)
    assert not any(each.pose for each in result.between(32, 40))
    assert_bound_holds(result, 41, within_m=5)


def test_the_motion_gate_hears_no_speed_from_stale_dopplers():
    change = stale()
    epochs = raw_epochs(duration_s=20)
    epochs[10:] = [replace(each, signals=change(each.signals)) for each in epochs[10:]]
    speeds_mps = [step.indicators.speed_mps for step in Pipeline(Config()).run(epochs)]
    assert np.isnan(speeds_mps).tolist() == [False] * 11 + [True] * 9


@pytest.mark.parametrize("warming_mps2", [0.0, -0.08])  # the second cancels satellites' motion
@pytest.mark.parametrize("step_mps", [0.01, 0.19, 1.0])
@pytest.mark.parametrize("gnss_hz", [1, 10])
def test_a_resting_receivers_rounded_dopplers_are_kept(gnss_hz, step_mps, warming_mps2):
    screen, kept, repeats, last = StaleRates(), [], [], None
    for epoch in raw_epochs(duration_s=30, gnss_hz=gnss_hz, start_s=STOP_S, stop_s=60):
        rates_mps = epoch.signals.range_rate_mps + warming_mps2 * (epoch.utc_s - START_S)
        rates_mps[0] += 20 * (epoch.utc_s - START_S > 15)  # a reflection takes over
        signals = replace(epoch.signals, range_rate_mps=np.round(rates_mps / step_mps) * step_mps)
        kept.append(np.isfinite(screen.screened(epoch.utc_s, signals).range_rate_mps).mean())
        repeats += np.isin(signals.range_rate_mps, last).tolist()
        last = signals.range_rate_mps
        assert not screen.stuck
    assert np.mean(repeats) > 0.01
    assert np.mean(kept[2 * gnss_hz :]) > 0.999
