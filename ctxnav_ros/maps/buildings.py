"""A building model, as the readers give it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.measurements import Array, Mask

Shapes = NDArray[np.object_]  # of shapely, in degrees of longitude and latitude

ANTENNA_M = 1.5  # taken as its height over the ground, which a building model does not give


@dataclass(frozen=True, slots=True)
class BuildingMap:
    """Flat-roofed prisms, one per entry of each array, and any roads."""

    name: str  # for messages
    footprints: Shapes  # valid polygons, which may have courtyards and may overlap
    roof_m: Array
    absolute: Mask  # the roof is over the ellipsoid; else it is over the ground
    roads: Shapes = field(default_factory=lambda: np.empty(0, object))  # centrelines
    remarks: dict[str, int] = field(default_factory=dict)  # what reading had to mend, counted
