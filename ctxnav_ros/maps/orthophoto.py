"""An aerial photo of any size, seen through windows on a north-up grid in metres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctxnav_ros.camera.images import Image
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef, to_geodetic
from ctxnav_ros.measurements import Array, Mask

_EARTH_RADIUS_M = 6.371e6


class Window(NamedTuple):
    """A rectangle of the grid. Its corner is the outer corner of its first pixel."""

    west_m: float
    north_m: float
    width_px: int
    height_px: int
    metres_per_px: float


@dataclass(frozen=True, slots=True)
class Orthophoto:
    """The grid is east and north in the plane that touches the ellipsoid at the origin."""

    name: str  # for messages
    origin_deg: tuple[float, float]  # latitude and longitude
    bounds_m: tuple[float, float, float, float]  # west, south, east, north
    metres_per_px: float  # of the file
    read: Callable[[Window], tuple[Image, Mask]]  # BGR pixels, and where the photo has any

    def to_grid(self, lat_deg: float, lon_deg: float) -> Array:
        """Return east and north of a place."""
        offset_m = to_ecef(lat_deg, lon_deg, 0.0) - to_ecef(*self.origin_deg, 0.0)
        return np.asarray(enu_from_ecef(*self.origin_deg)[:2] @ offset_m)

    def to_lat_lon(self, east_m: float, north_m: float) -> tuple[float, float]:
        """Return latitude and longitude of a point of the grid, in degrees."""
        up_m = -(east_m**2 + north_m**2) / (2 * _EARTH_RADIUS_M)
        offset_m = np.array([east_m, north_m, up_m]) @ enu_from_ecef(*self.origin_deg)
        return to_geodetic(to_ecef(*self.origin_deg, 0.0) + offset_m)[:2]

    def east_rad(self, lat_deg: float, lon_deg: float) -> float:
        """Return the direction of true east at a place, anticlockwise from the grid's."""
        east, north, _ = enu_from_ecef(*self.origin_deg) @ enu_from_ecef(lat_deg, lon_deg)[0]
        return math.atan2(north, east)
