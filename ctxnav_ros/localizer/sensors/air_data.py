"""Factors from a barometer and a magnetometer, each with a bias that GNSS reveals."""

import math

import numpy as np

from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import Term, rows
from ctxnav_ros.localizer.core.interval import Span
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.measurements import Array
from ctxnav_ros.rotations import about_up, levelling

_HEIGHT_SIGMA_M = 0.5  # over one second; rotor wash and gusts
_BEARING_SIGMA_RAD = 0.15  # over one second; iron and currents nearby
_EDGE_LAG_S = 0.05  # of the mean at an interval's edge
_EARTH_FIELD_T = (15e-6, 90e-6)
_LEAST_LEVEL_SHARE = 0.1  # near the magnetic poles the field gives no bearing


def pressure_height_m(pressure_pa: float) -> float:
    """Return the height at which the standard atmosphere has this pressure."""
    return 44330.8 * (1 - math.pow(pressure_pa / 101325.0, 0.190263))


def barometer_term(state: State, pressure: Span, dt_s: float) -> Term:
    """Return a row for the height. The weather and the geoid are in the barometer's bias."""
    jacobian = rows(1)
    jacobian[0, x.HEIGHT] = jacobian[0, x.BAROMETER_BIAS] = 1.0
    climb_m = _EDGE_LAG_S * state.values[x.CLIMB]
    expected_m = state.geodetic[2] - climb_m + state.values[x.BAROMETER_BIAS]
    residual_m = pressure_height_m(pressure.at_end[0]) - expected_m
    return Term(jacobian, np.array([residual_m]), _per_interval(_HEIGHT_SIGMA_M, dt_s))


def magnetometer_term(state: State, field: Span, dt_s: float) -> Term | None:
    """Return a row for the field's bearing, which should be the declination."""
    field_enu_t = state.enu_from_imu @ field.at_end
    if not _is_earths(field_enu_t):
        return None
    east, north, up = field_enu_t
    jacobian = rows(1)
    jacobian[0, x.ATTITUDE] = np.array([east * up, north * up, 0.0]) / (east**2 + north**2)
    jacobian[0, x.YAW] = jacobian[0, x.DECLINATION] = -1.0
    residual_rad = math.remainder(state.values[x.DECLINATION] - math.atan2(east, north), math.tau)
    return Term(jacobian, np.array([residual_rad]), _per_interval(_BEARING_SIGMA_RAD, dt_s))


def compass_attitude(force_mps2: Array, field_t: Array, declination_rad: float) -> Array | None:
    """Return the attitude of an IMU that is not accelerating, from gravity and the field."""
    level = levelling(force_mps2)
    field_level_t = level @ field_t
    if not _is_earths(field_level_t):
        return None
    return about_up(math.atan2(*field_level_t[:2]) - declination_rad) @ level


def _is_earths(field_level_t: Array) -> bool:
    size_t = float(np.linalg.norm(field_level_t))
    level_t = math.hypot(*field_level_t[:2])
    return _EARTH_FIELD_T[0] < size_t < _EARTH_FIELD_T[1] and level_t > _LEAST_LEVEL_SHARE * size_t


def _per_interval(sigma: float, dt_s: float) -> Array:
    return np.array([sigma / math.sqrt(min(dt_s, 1.0))])
