"""Ranges and directions from a receiver position to its satellites."""

import numpy as np

from ctxnav_ros.measurements import Array, Signals


def ranges_and_directions(signals: Signals, position_ecef_m: Array) -> tuple[Array, Array]:
    """Return the distance to each satellite and the ECEF unit vector towards it."""
    offsets_m = signals.sat_position_ecef_m - position_ecef_m
    ranges_m = np.sqrt(np.einsum("ij,ij->i", offsets_m, offsets_m))
    return ranges_m, offsets_m / ranges_m[:, None]


def receiver_range_rates_mps(signals: Signals, directions_ecef: Array) -> Array:
    """Return the range rates less the satellites' motion: clock drift - direction . velocity."""
    satellite_mps: Array = np.einsum("ij,ij->i", directions_ecef, signals.sat_velocity_ecef_mps)
    return signals.range_rate_mps - satellite_mps
