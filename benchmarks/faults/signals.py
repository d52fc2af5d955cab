"""Faults of single signals: ranges, orbits, satellite clocks and Dopplers."""

import cmath
import math
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.faults.rigs import FEW_RAW, PHONE_RAW, RAW, RAW_FULL, STREET_RAW
from benchmarks.faults.trials import Fault, Moment
from ctxnav_ros.geodesy import LIGHT_SPEED_MPS
from ctxnav_ros.measurements import GnssEpoch, Mask, Signals

_ORBIT_ERRORS_M = 400.0, 1000.0, 4000.0
_SUNK_DBHZ = 14.0, 25.0


def _rng(at: Moment) -> np.random.Generator:
    """Return the trial's generator, which its direction seeds."""
    seed = round(1000 * (cmath.phase(at.direction) + math.pi))
    rng: np.random.Generator = at.memory.setdefault("rng", np.random.default_rng(seed))
    return rng


def _culprits(signals: Signals, at: Moment, count: int) -> Mask:
    """Return the rows of the satellites that this trial has drawn."""
    if "sats" not in at.memory:
        at.memory["sats"] = _rng(at).permutation(sorted(set(signals.sats)))[:count]
    return np.isin(signals.sats, at.memory["sats"])


def lengthened(error_m: float, count: int, epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Make the ranges of so many satellites longer or shorter, as a wrong clock does."""
    if not (signals := epoch.signals) or not signals.sats:
        return epoch
    errors_m = math.copysign(error_m, at.direction.real) * _culprits(signals, at, count)
    ranges_m, carriers_m = signals.pseudorange_m + errors_m, signals.carrier_m + errors_m
    return replace(epoch, signals=replace(signals, pseudorange_m=ranges_m, carrier_m=carriers_m))


def glitched(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Put one range 300 m off, in the first epoch only."""
    return epoch if "sats" in at.memory else lengthened(300.0, 1, epoch, at)


def misplaced(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Move one satellite by a fixed vector."""
    if not (signals := epoch.signals) or not signals.sats:
        return epoch
    if "error_m" not in at.memory:
        way = _rng(at).normal(size=3)
        at.memory["error_m"] = way / np.linalg.norm(way) * _rng(at).choice(_ORBIT_ERRORS_M)
    errors_m = np.outer(_culprits(signals, at, 1), at.memory["error_m"])
    places_m = signals.sat_position_ecef_m + errors_m
    return replace(epoch, signals=replace(signals, sat_position_ecef_m=places_m))


def stale(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Repeat each signal's first Doppler."""
    if not (signals := epoch.signals):
        return epoch
    names = zip(signals.sats, signals.bands.tolist(), strict=True)
    rates_mps = np.array(list(map(at.memory.setdefault, names, signals.range_rate_mps)))
    return replace(epoch, signals=replace(signals, range_rate_mps=rates_mps))


def sunk(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Let the signals fade until the carriers are lost and the Dopplers repeat."""
    if not (signals := stale(epoch, at).signals):
        return epoch
    cn0_dbhz = _rng(at).uniform(*_SUNK_DBHZ, len(signals.sats))
    signals = replace(signals, cn0_dbhz=cn0_dbhz, carrier_m=np.full(len(cn0_dbhz), np.nan))
    return GnssEpoch(epoch.utc_s, signals=signals)


_RIGS = RAW, STREET_RAW, PHONE_RAW, FEW_RAW
_signal = partial(Fault, kind=GnssEpoch, culprit="", rigs=_RIGS, lead_s=20.0)
_clocks = partial(lengthened, 1e-4 * LIGHT_SPEED_MPS, 2)

FAULTS = (
    _signal("a range 300 m off in the first epoch", edit=glitched, lead_s=0.0),
    _signal("a wrong orbit from the start", edit=misplaced, lead_s=0.0),
    _signal("a wrong orbit", edit=misplaced),
    _signal("two clocks 0.1 ms off from the start", edit=_clocks, lead_s=0.0),
    _signal("two clocks 0.1 ms off", edit=_clocks),
    _signal("Dopplers repeat", edit=stale, culprit="gnss"),
    _signal("C/N0 sinks and Dopplers repeat", edit=sunk, culprit="gnss", rigs=(*_RIGS, RAW_FULL)),
)
