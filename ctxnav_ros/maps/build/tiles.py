"""Tiles that cover the Earth, each a grid of voxels with a margin that its neighbours also see.

They depend on no origin, so a tile's map does not change when runs elsewhere are added.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pymap3d.rcurve
import shapely

from ctxnav_ros.geodesy import DEGREE_M, wrapped_deg
from ctxnav_ros.maps.buildings import Shapes
from ctxnav_ros.measurements import Array, Indices

VOXEL_M = 3.0
LEVELS = 48
CORE, MARGIN = 192, 32  # in voxels
SIDE = CORE + 2 * MARGIN
MAX_LAT_DEG = 85.0

_TALL_DEG = CORE * VOXEL_M / DEGREE_M


class Tile(NamedTuple):
    """Its points count voxels east and north from the south-west corner of its margin."""

    row: int  # from the equator
    column: int  # from the 180th meridian

    def points(self, lat_deg: Array, lon_deg: Array) -> Array:
        """Return the point of each place."""
        wide_deg = _wide_deg(self.row)
        east = wrapped_deg(lon_deg + 180 - self.column * wide_deg) / wide_deg
        return MARGIN + CORE * np.column_stack([east, lat_deg / _TALL_DEG - self.row])

    def shapes(self, outlines: Shapes) -> Shapes:
        """Return shapes in degrees as shapes of points."""
        moved: Shapes = shapely.transform(outlines, lambda degrees: self.points(*degrees.T[::-1]))
        return moved

    def degrees(self, points: Array) -> Array:
        """Return the longitude and latitude of each point."""
        tiles = (points - MARGIN) / CORE + (self.column, self.row)
        return np.asarray(tiles * self._size_deg() - (180, 0))

    def voxel_m(self) -> Array:
        """Return a voxel's exact size east and north, which is within 1 % of `VOXEL_M`."""
        lat_deg = (self.row + 0.5) * _TALL_DEG
        radii_m = pymap3d.rcurve.parallel(lat_deg), pymap3d.rcurve.meridian(lat_deg)
        return np.asarray(np.radians(self._size_deg()) * radii_m / CORE)

    def _size_deg(self) -> Array:
        return np.append(_wide_deg(self.row), _TALL_DEG)


def tiles_around(lat_deg: Array, lon_deg: Array) -> Iterator[tuple[Tile, Indices]]:
    """Yield each tile that holds some of these places, if only in its margin, and which."""
    found = []
    for north, east in itertools.product((-MARGIN / CORE, MARGIN / CORE), repeat=2):
        row = np.floor(lat_deg / _TALL_DEG + north)
        column = np.floor((lon_deg + 180) / _wide_deg(row) + east) % _columns(row)
        found.append(np.column_stack([row, column, np.arange(len(row))]).astype(np.intp))
    table = np.unique(np.concatenate(found), axis=0)
    tiles, first = np.unique(table[:, :2], axis=0, return_index=True)
    for tile, places in zip(tiles.tolist(), np.split(table[:, 2], first)[1:], strict=True):
        yield Tile(*tile), places


def _columns(row: int | Array) -> Array:
    return np.asarray(np.round(360 / _TALL_DEG * np.cos(np.radians((row + 0.5) * _TALL_DEG))))


def _wide_deg(row: int | Array) -> Array:
    return 360 / _columns(row)
