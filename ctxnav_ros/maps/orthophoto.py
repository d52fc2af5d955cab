"""An aerial photo of any size, seen through windows on a north-up grid in metres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ctxnav_ros.geodesy import Plane, enu_from_ecef
from ctxnav_ros.measurements import Mask
from ctxnav_ros.vision.images import Image


class Window(NamedTuple):
    """A rectangle of the grid. Its corner is the outer corner of its first pixel."""

    west_m: float
    north_m: float
    width_px: int
    height_px: int
    metres_per_px: float


@dataclass(frozen=True)
class Orthophoto:
    """The grid is east and north in the plane that touches the ellipsoid at the origin."""

    name: str  # for messages
    origin_deg: tuple[float, float]  # latitude and longitude
    bounds_m: tuple[float, float, float, float]  # west, south, east, north
    metres_per_px: float  # of the file
    read: Callable[[Window], tuple[Image, Mask]]  # BGR pixels, and where the photo has any

    @cached_property
    def plane(self) -> Plane:
        """Converts between the grid and latitude and longitude."""
        return Plane(*self.origin_deg)

    def east_rad(self, lat_deg: float, lon_deg: float) -> float:
        """Return the direction of true east at a place, anticlockwise from the grid's."""
        east, north, _ = enu_from_ecef(*self.origin_deg) @ enu_from_ecef(lat_deg, lon_deg)[0]
        return math.atan2(north, east)
