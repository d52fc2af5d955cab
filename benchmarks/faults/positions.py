"""Faults that put GNSS in a wrong place."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.faults.rigs import (
    CAR,
    FIXES,
    FIXES_FULL,
    RAW,
    RAW_FULL,
    ROBOT,
    RTK_FULL,
    RTK_IMU,
    RTK_WHEELS,
)
from benchmarks.faults.trials import Fault, Moment
from ctxnav_ros.geodesy import Plane, enu_from_ecef, to_geodetic
from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.measurements import FixQuality, GnssEpoch

CARRIED = CAR, ROBOT, RTK_IMU, RAW_FULL, FIXES_FULL, RTK_WHEELS, RTK_FULL
_RTK = RTK_IMU, RTK_FULL
_FLOAT_SIGMA_M = np.full(3, 0.014)  # as an F9P states in every float epoch
_WANDER_PERIOD_S = 40.0


def displaced(epoch: GnssEpoch, at: Moment, offset_m: complex, rate_mps: complex = 0j) -> GnssEpoch:
    """Return an epoch as it would be elsewhere: its fix, and every range, rate and carrier."""
    offset, rate = (np.array([each.real, each.imag, 0.0]) for each in (offset_m, rate_mps))
    fix, signals = epoch.fix, epoch.signals
    if fix:
        lat_deg, lon_deg = Plane(fix.lat_deg, fix.lon_deg).to_geodetic(offset[:2])
        velocity_mps = None if fix.velocity_enu_mps is None else fix.velocity_enu_mps + rate
        fix = replace(fix, lat_deg=lat_deg, lon_deg=lon_deg, velocity_enu_mps=velocity_mps)
    if signals and "near" not in at.memory and (point := solve_position(signals)):
        at.memory["near"] = point.position_ecef_m
    if signals and (near_ecef_m := at.memory.get("near")) is not None:
        axes = enu_from_ecef(*to_geodetic(near_ecef_m)[:2])
        towards = ranges_and_directions(signals, near_ecef_m)[1] @ axes.T
        signals = replace(
            signals,
            pseudorange_m=signals.pseudorange_m - towards @ offset,
            carrier_m=signals.carrier_m - towards @ offset,
            range_rate_mps=signals.range_rate_mps - towards @ rate,
        )
    return replace(epoch, fix=fix, signals=signals)


def frozen(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Repeat the first fix under fresh stamps."""
    return replace(epoch, fix=at.memory.setdefault("fix", epoch.fix))


def pulled(speed_mps: float, epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Draw it away steadily, as a spoofer does."""
    rate_mps = speed_mps * at.direction
    return displaced(epoch, at, rate_mps * at.since_s, rate_mps)


def leapt(distance_m: float, epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Move it at a stroke."""
    return displaced(epoch, at, distance_m * at.direction)


def floating(epoch: GnssEpoch) -> GnssEpoch:
    """Let the fix say that it is RTK float."""
    fix = epoch.fix and replace(epoch.fix, quality=FixQuality.RTK_FLOAT, sigma_enu_m=_FLOAT_SIGMA_M)
    return replace(epoch, fix=fix)


def wrongly_fixed(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Float for a second, and then fix the wrong integers."""
    return floating(epoch) if at.since_s < 1.0 else leapt(3.0, epoch, at)


def drifting_float(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Drift to 0.8 m over 20 s."""
    return floating(displaced(epoch, at, 0.8 * min(at.since_s / 20, 1.0) * at.direction))


def wandering(epoch: GnssEpoch, at: Moment) -> GnssEpoch:
    """Loop out to 5 m and back, as a plain fix does under a roof."""
    angle_rad = math.tau * at.since_s / _WANDER_PERIOD_S
    epoch = displaced(epoch, at, 2.5 * at.direction * (complex(np.exp(1j * angle_rad)) - 1))
    fix = epoch.fix and replace(epoch.fix, quality=FixQuality.STANDALONE, sigma_enu_m=np.full(3, 2))
    return replace(epoch, fix=fix)


_gnss = partial(Fault, kind=GnssEpoch, culprit="gnss")
_WITH_FIXES = FIXES, CAR, ROBOT, RTK_IMU, FIXES_FULL, RTK_FULL
_PARKED = FIXES_FULL, RTK_FULL
_parked = partial(_gnss, when="parked", rigs=_PARKED, duration_s=60.0)

FAULTS = (
    _gnss("frozen fix", edit=frozen, rigs=_WITH_FIXES),
    _gnss("pull at 2 m/s", edit=partial(pulled, 2.0), rigs=CARRIED),
    _parked("pull at 0.5 m/s, parked", edit=partial(pulled, 0.5)),
    _gnss("leap of 20 m", edit=partial(leapt, 20.0), rigs=(FIXES, RAW, *CARRIED)),
    _gnss("wrong RTK fix of 3 m", edit=wrongly_fixed, rigs=_RTK),
    _gnss("float drifts 0.8 m", edit=drifting_float, rigs=_RTK, culprit=""),
    _parked("wander of 5 m, parked", edit=wandering, culprit=""),
)
