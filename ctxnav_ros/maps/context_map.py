"""Where each context is to be expected, and how large GNSS errors are there."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.geodesy import Plane, wrapped_deg
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel

Bands = NDArray[np.float32]  # (band, row, column); NaN where nothing is known

BANDS = (*(label.value for label in ContextLabel), "gnss_error_m", "confidence")
CONTEXTS, ERROR, CONFIDENCE = slice(len(ContextLabel)), -2, -1
TILE_CELLS = 128
NO_GNSS_ERROR_M = 50.0  # what a place without GNSS counts for

_FREE_ERROR_M = 1.0
_MAX_COST = 90  # Nav2 takes 99 and 100 for obstacles
_COST_REACH_CELLS = 2048  # from the datum, which bounds a message to 16 MB
_BLUR_SIGMAS = 2.0


class Patch(NamedTuple):
    """A rectangle of cells. It may reach past the edge of a map."""

    row: int
    column: int
    height: int
    width: int

    def tiles(self) -> Iterator["Patch"]:
        """Yield the pieces in which it is worked on, row by row."""
        bottom, right = self.row + self.height, self.column + self.width
        for row, column in itertools.product(
            range(self.row, bottom, TILE_CELLS), range(self.column, right, TILE_CELLS)
        ):
            yield Patch(row, column, min(TILE_CELLS, bottom - row), min(TILE_CELLS, right - column))

    def centres(self, place: Callable[[float, float], Array]) -> Array:
        """Return (2, height, width): each centre by a mapping that is linear over a tile."""
        first = place(self.row + 0.5, self.column + 0.5)
        down = (place(self.row + 0.5 + TILE_CELLS, self.column + 0.5) - first) / TILE_CELLS
        across = (place(self.row + 0.5, self.column + 0.5 + TILE_CELLS) - first) / TILE_CELLS
        steps = np.tensordot([down, across], np.indices((self.height, self.width)), (0, 0))
        return np.asarray(first[:, None, None] + steps)


class Grid(NamedTuple):
    """Cells in latitude and longitude, about square on the ground. Row 0 is the northmost."""

    north_deg: float
    west_deg: float
    lat_step_deg: float
    lon_step_deg: float
    rows: int
    columns: int

    @classmethod
    def around(cls, lat_deg: Array, lon_deg: Array, cell_m: float, margin_m: float) -> Self:
        """Return the grid that holds these places, which may straddle the date line."""
        lon_deg = lon_deg[0] + wrapped_deg(lon_deg - lon_deg[0])
        per_lat_m, per_lon_m = _degree_m((lat_deg.min() + lat_deg.max()) / 2)
        return cls(
            float(lat_deg.max() + margin_m / per_lat_m),
            float(lon_deg.min() - margin_m / per_lon_m),
            cell_m / per_lat_m,
            cell_m / per_lon_m,
            math.ceil((np.ptp(lat_deg) * per_lat_m + 2 * margin_m) / cell_m),
            math.ceil((np.ptp(lon_deg) * per_lon_m + 2 * margin_m) / cell_m),
        )

    @property
    def cell_m(self) -> float:
        """The side of a cell."""
        return self.lat_step_deg * _degree_m(self.place(self.rows / 2, 0)[0])[0]

    def cell(self, lat_deg: float | Array, lon_deg: float | Array) -> Array:
        """Return the row and the column, with fractions, in the first axis."""
        east_deg = wrapped_deg(np.asarray(lon_deg - self.west_deg))
        return np.array(
            [(self.north_deg - lat_deg) / self.lat_step_deg, east_deg / self.lon_step_deg]
        )

    def place(self, row: float, column: float) -> tuple[float, float]:
        """Return the latitude and longitude of a fractional row and column."""
        return self.north_deg - row * self.lat_step_deg, self.west_deg + column * self.lon_step_deg


class CostGrid(NamedTuple):
    """What poor GNSS costs a planner, laid out as a nav_msgs/OccupancyGrid."""

    cost: NDArray[np.int8]  # from the south-west; 0 to 90, or -1: unknown
    resolution_m: float
    west_m: float  # the outer corner of the first cell, from the datum
    south_m: float


@dataclass(frozen=True, slots=True)
class ContextMap:
    """A map of any size, seen through patches."""

    name: str  # for messages
    grid: Grid
    read: Callable[[Patch], Bands]

    def expected(self, row: int, column: int, sigma_cells: float) -> Array:
        """Return the contexts around a cell. They add up to the confidence, which may be 0."""
        reach = math.ceil(_BLUR_SIGMAS * sigma_cells)
        bands = np.nan_to_num(self.read(Patch(row - reach, column - reach, *[2 * reach + 1] * 2)))
        bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_cells) ** 2)
        bell /= bell.sum()
        return np.asarray((bands[CONTEXTS] * bands[CONFIDENCE]) @ bell @ bell)

    def cost_grid(self, lat_deg: float, lon_deg: float) -> CostGrid:
        """Return the part near a datum, resampled to metres east and north of it."""
        plane, cell_m = Plane(lat_deg, lon_deg), round(self.grid.cell_m, 2)

        def in_map(north: float, east: float) -> Array:
            return self.grid.cell(*plane.to_geodetic(np.array([east, north]) * cell_m))

        whole = self._extent(plane, cell_m)
        cost = np.full((whole.height, whole.width), -1, np.int8)
        for tile in whole.tiles():
            rows, columns = np.floor(tile.centres(in_map)).astype(int)
            top, left = int(rows.min()), int(columns.min())
            bands = self.read(Patch(top, left, int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1))
            within = cost[tile.row - whole.row :, tile.column - whole.column :]
            within[: tile.height, : tile.width] = _cost(bands[ERROR, rows - top, columns - left])
        return CostGrid(cost, cell_m, whole.column * cell_m, whole.row * cell_m)

    def _extent(self, plane: Plane, cell_m: float) -> Patch:
        """Return the cells of the plane that the map touches, with rows running north."""
        corners = itertools.product((0, self.grid.rows), (0, self.grid.columns))
        cells = np.array([plane.from_geodetic(*self.grid.place(*at)) for at in corners]) / cell_m
        west, south = np.floor(cells.min(axis=0)).clip(-_COST_REACH_CELLS).astype(int).tolist()
        east, north = np.ceil(cells.max(axis=0)).clip(max=_COST_REACH_CELLS).astype(int).tolist()
        is_near = east > west and north > south
        return Patch(south, west, north - south, east - west) if is_near else Patch(0, 0, 1, 1)


def _cost(error_m: Bands) -> Bands:
    """Each doubling of the error costs the same."""
    ratio = error_m.clip(_FREE_ERROR_M, NO_GNSS_ERROR_M) / _FREE_ERROR_M
    share = np.log(ratio) / math.log(NO_GNSS_ERROR_M / _FREE_ERROR_M)
    return np.asarray(np.nan_to_num(np.rint(_MAX_COST * share), nan=-1))


def _degree_m(lat_deg: float) -> tuple[float, float]:
    """Return the length of a degree of latitude, and of longitude."""
    east_m, north_m = Plane(lat_deg, 0.0).from_geodetic(lat_deg + 1e-5, 1e-5).tolist()
    return north_m * 1e5, east_m * 1e5
