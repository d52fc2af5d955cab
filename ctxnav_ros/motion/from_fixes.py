"""The motion that a series of fixes shows, to hold other sensors against."""

import numpy as np

from ctxnav_ros.geodesy import Plane, wrapped_rad
from ctxnav_ros.measurements import Array

MAX_STEP_S = 2.5

_COURSE_SPEED_MPS = 0.7  # below which the course is noise
_MAX_TURN_RADPS = 1.0  # more is a jump of the fixes, or a change to reverse


def velocities(fixes: Array) -> tuple[Array, Array]:
    """Return the middle of each step, and the velocity east and north. NaN: the step is a gap.

    The columns of `fixes` are time, latitude and longitude.
    """
    times_s, lat_deg, lon_deg = fixes.T
    places_m = Plane(lat_deg[0], lon_deg[0]).from_geodetic(lat_deg, lon_deg).reshape(-1, 2)
    steps_s = np.diff(times_s)
    short_s = np.where(steps_s < MAX_STEP_S, steps_s, np.nan)
    return times_s[:-1] + steps_s / 2, np.diff(places_m, axis=0) / short_s[:, None]


def turn_rates_radps(times_s: Array, velocity_en_mps: Array) -> Array:
    """Return the anticlockwise rate from each velocity to the next. NaN: they do not tell."""
    east_mps, north_mps = velocity_en_mps.T
    moving = np.hypot(east_mps, north_mps) > _COURSE_SPEED_MPS
    course_rad = np.where(moving, np.arctan2(north_mps, east_mps), np.nan)
    rates_radps = wrapped_rad(np.diff(course_rad)) / np.diff(times_s)
    return np.where(np.abs(rates_radps) < _MAX_TURN_RADPS, rates_radps, np.nan)
