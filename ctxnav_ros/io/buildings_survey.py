"""Outlines as a building file states them, and how they become a valid building map."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from ctxnav_ros.errors import InputError
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.measurements import Array


@dataclass
class Survey:
    """What has been read of one file."""

    path: Path
    remarks: Counter[str] = field(default_factory=Counter)
    _rings: list[Array] = field(default_factory=list)
    _roofs: list[tuple[float, bool]] = field(default_factory=list)

    def add(self, ring: Array, roof_m: float, absolute: bool) -> None:
        """Take in one building."""
        self._rings.append(ring[:, :2])
        self._roofs.append((roof_m, absolute))

    def building_map(self, default_height_m: float) -> BuildingMap:
        """Return the map."""
        if not self._rings:
            raise InputError(f"{self.path}: holds no buildings")
        shapes = np.array([shapely.Polygon(ring) for ring in self._rings])
        parts, owner = shapely.get_parts(shapely.make_valid(shapes), return_index=True)
        parts, inner = shapely.get_parts(parts, return_index=True)
        kept = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
        roof_m, absolute = np.array(self._roofs)[owner[inner][kept]].T
        roof_m[[math.isnan(roof) for roof in roof_m]] = default_height_m
        return BuildingMap(str(self.path), parts[kept], roof_m, absolute > 0)
