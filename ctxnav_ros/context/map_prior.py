"""A context map as the classifier's prior."""

import logging
import math
from typing import TYPE_CHECKING

import numpy as np

from ctxnav_ros.context.belief import INDOOR, LABELS
from ctxnav_ros.errors import InputError
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel, Whereabouts

if TYPE_CHECKING:
    from ctxnav_ros.maps.context_map import ContextMap

_LOG = logging.getLogger(__name__)
_C = ContextLabel

_OPEN, _WATER, _UNKNOWN = map(LABELS.index, (_C.OPEN_SKY, _C.WATER, _C.UNKNOWN))
_NAMED_OUTDOORS = ~INDOOR & (np.arange(len(LABELS)) != _UNKNOWN)
_NOTHING = np.zeros(len(LABELS))

_MAX_ODDS = 6.0  # by which a map can favour one context over another
_FILLS_UNKNOWN = 0.8
_HOLDS_S = 2.5
_BOUND_SIGMAS = 3.0
_MAX_SIGMA_M = 50.0
_UNCOVERED_S = 10.0
_ALOFT_M = (20.0, 40.0)  # above the start, between which an aircraft leaves the ground's context


class MapPrior:
    """Reweighs the outdoor contexts by what the map expects around the robot.

    The prior is applied to the filter's result and never enters its state, so it cannot add up over
    time. It leaves the probability of indoors as it is, so it cannot lock GNSS out.
    """

    def __init__(self, context_map: "ContextMap", *, airborne: bool) -> None:
        self._map: ContextMap | None = context_map
        self._airborne, self._cell_m = airborne, context_map.grid.cell_m
        self._where: Whereabouts | None = None
        self._ground_m = self._covered_s = math.nan
        self._looked_at: tuple[int, int, int] | None = None
        self._found = _NOTHING
        self._said_uncovered = False

    def add_whereabouts(self, where: Whereabouts) -> None:
        """Take in the localizer's position."""
        if self._where is None:
            self._ground_m, self._covered_s = where.height_m, where.utc_s
        self._where = where

    def applied(self, probabilities: Array, utc_s: float) -> Array:
        """Return the probabilities with the map's word, which also fills in for `unknown`."""
        expected = self._expected(utc_s)
        if not expected.any():
            return probabilities
        named = probabilities * _NAMED_OUTDOORS
        favoured = named * (1 + (_MAX_ODDS - 1) * expected)
        result: Array = probabilities - named + favoured * named.sum() / (favoured.sum() or 1.0)
        afloat = result[_OPEN] * expected[_WATER]  # which reception cannot tell from open land
        result[[_OPEN, _WATER]] += -afloat, afloat
        filled = _FILLS_UNKNOWN * probabilities[_UNKNOWN] * expected
        result[_UNKNOWN] -= filled.sum()
        return result + filled

    def _expected(self, utc_s: float) -> Array:
        where = self._where
        if self._map is None or where is None or abs(utc_s - where.utc_s) > _HOLDS_S:
            return _NOTHING
        if not (sigma_m := where.hpl_m / _BOUND_SIGMAS) < _MAX_SIGMA_M:
            self._covered_s = utc_s  # the position is at fault, not the map
            return _NOTHING
        east, north, _ = where.velocity_enu_mps * (utc_s - where.utc_s) / self._cell_m
        row, column = self._map.grid.cell(where.lat_deg, where.lon_deg)
        blur = round(2 * sigma_m / self._cell_m)
        self._look(self._map, (math.floor(row - north), math.floor(column + east), blur))
        self._watch_coverage(where)
        climb_m = where.height_m - self._ground_m if self._airborne else 0.0
        return self._found * _NAMED_OUTDOORS * float(np.interp(climb_m, _ALOFT_M, (1, 0)))

    def _look(self, context_map: "ContextMap", key: tuple[int, int, int]) -> None:
        if key == self._looked_at:
            return
        row, column, half_cells = self._looked_at = key
        try:
            self._found = context_map.expected(row, column, max(half_cells, 1) / 2)
        except InputError as error:
            _LOG.warning("%s. Going on without it", error)
            self._map, self._found = None, _NOTHING

    def _watch_coverage(self, where: Whereabouts) -> None:
        if self._found.any():
            self._covered_s = where.utc_s
        elif (
            self._map and not self._said_uncovered and where.utc_s > self._covered_s + _UNCOVERED_S
        ):
            self._said_uncovered = True
            grid = self._map.grid
            _LOG.warning(
                "%s does not cover the track at %.5f, %.5f (it is centred on %.5f, %.5f),"
                " and is used only where it does",
                self._map.name,
                where.lat_deg,
                where.lon_deg,
                *grid.place(grid.rows / 2, grid.columns / 2),
            )
