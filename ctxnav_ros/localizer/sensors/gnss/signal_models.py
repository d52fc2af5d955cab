"""Pseudorange, Doppler and carrier phase as functions of the state.

Each function returns a Jacobian and a residual, one row per signal; NaN where nothing was measured.
"""

import numpy as np

from ctxnav_ros.gnss.geometry import ranges_and_directions, receiver_range_rates_mps
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import rows
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.localizer.sensors.gnss.geometry import Sky
from ctxnav_ros.measurements import Array

# GPS L1 defines the clock and so has no offset. QZSS keeps GPS time.
_GROUPS = ("G2", "G5", "E1", "E2", "E5", "C1", "C2", "C5", "R1", "R2")
_OFFSETS = {(name[0], int(name[1])): x.CLOCK_OFFSETS.start + n for n, name in enumerate(_GROUPS)}
_OFFSETS |= {("J", band): _OFFSETS["G", band] for band in (2, 5)}

_LOWER_BAND_DELAY = 1.7  # the ionosphere's delay near 1.2 GHz, over that at L1
_EARTH_OVER_SHELL = 0.948  # radii of the Earth and of the ionosphere, as a thin shell 350 km up
_SHELL_RADIUS_MM = 6.72  # megametres


def pseudoranges(state: State, sky: Sky) -> tuple[Array, Array]:
    """Return rows for the ranges, in metres."""
    dispersion = np.where(sky.signals.bands == 1, 1.0, _LOWER_BAND_DELAY)[:, None]
    jacobian = rows(len(sky.names))
    jacobian[:, x.SKY_BIAS] = -sky.directions_enu * dispersion
    jacobian[:, x.IONOSPHERE] = _ionosphere_map(sky.directions_enu) * dispersion
    jacobian[:, x.CLOCK] = 1.0
    jacobian[:, x.DRIFT] = sky.ahead_s
    for row, (sat, band) in enumerate(sky.names):
        if offset := _OFFSETS.get((sat[0], band)):
            jacobian[row, offset] = 1.0
    residual_m = sky.signals.pseudorange_m - sky.ranges_m - jacobian @ state.values
    jacobian[:, x.POSITION] = -sky.directions_enu
    return jacobian, residual_m


def range_rates(state: State, sky: Sky) -> tuple[Array, Array]:
    """Return rows for Doppler, in metres per second."""
    jacobian = rows(len(sky.names))
    jacobian[:, x.VELOCITY] = -sky.directions_enu
    jacobian[:, x.DRIFT] = jacobian[:, x.DOPPLER_SKEW] = 1.0
    rates_mps = receiver_range_rates_mps(sky.signals, sky.directions_ecef)
    return jacobian, rates_mps - jacobian @ state.values


def carrier_steps(state: State, sky: Sky, before: Sky) -> tuple[Array, Array]:
    """Return rows for the change of carrier phase since the previous keyframe, in metres."""
    start_ecef_m = state.position_ecef_m - state.values[x.STEP] @ state.enu_from_ecef
    ranges_then_m, _ = ranges_and_directions(before.signals, start_ecef_m)
    old = sky.rows_in(before)
    then_m = (before.signals.carrier_m - ranges_then_m)[old]
    residual_m = sky.signals.carrier_m - sky.ranges_m - then_m - state.values[x.CLOCK_STEP]
    residual_m[(old < 0) | sky.signals.slipped] = np.nan
    jacobian = rows(len(sky.names))
    jacobian[:, x.STEP] = -sky.directions_enu
    jacobian[:, x.CLOCK_STEP] = 1.0
    return jacobian, residual_m


def _ionosphere_map(directions_enu: Array) -> Array:
    """Return each ray's delay per unit of zenith delay, and of its east and north gradients."""
    level = np.maximum(np.hypot(directions_enu[:, 0], directions_enu[:, 1]), 1e-9)
    zenith_rad, pierce_rad = np.arcsin(np.minimum(level, 1.0)), np.arcsin(_EARTH_OVER_SHELL * level)
    reach_mm = _SHELL_RADIUS_MM * (zenith_rad - pierce_rad)
    mapping = np.ones((len(level), 3))
    mapping[:, 1:] = directions_enu[:, :2] * (reach_mm / level)[:, None]
    slanted: Array = mapping / np.cos(pierce_rad)[:, None]
    return slanted
