"""A context map from what runs found along their tracks."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ctxnav_ros.context.belief import INDOOR
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.rays import EPOCH, read_rays
from ctxnav_ros.io.reading import name_paths
from ctxnav_ros.maps.context_map import (
    BANDS,
    CONFIDENCE,
    NO_GNSS_ERROR_M,
    TILE_CELLS,
    Bands,
    Grid,
    Patch,
)
from ctxnav_ros.measurements import Array, Mask

_LOG = logging.getLogger(__name__)

CELL_M = 4.0
MAX_SIDE_M = 100_000.0

_LAG_S = 2.0  # by which the classifier follows a change
_SETTLING_S = 20.0  # in which an estimate is vague for being new, whatever the place
_GAP_S = 5.0  # without a fix, after which GNSS counts as gone
_MAX_STEP_S = 1.5  # a run has a pose at least once a second
_MAX_SPEED_MPS = 70.0
_MIN_SPEED_MPS = 0.1  # so that a robot that never moves still maps its spot
_MAX_LENGTH_CELLS = 2.0  # that one run can add to a cell, however long it stays
_WIDTH_M = 3.0  # to each side, that a track speaks for however well it is known
_MAX_SIGMA_M = 25.0  # a vaguer position tells of no place
_REACH_SIGMAS = 3.0
_HALF_SURE_PASSES = 0.25
_MIN_CONFIDENCE = 0.1

# A row of a table has a place, how far it is spread, the values of the bands, and last a length of
# track, which is its weight.
_PLACE, _SPREAD, _VALUES, _LENGTH = slice(2), 2, slice(3, None), -1
_COLUMNS = 3 + len(BANDS)


def map_runs(runs: Sequence[Path]) -> tuple[Grid, Iterator[tuple[Patch, Bands]]]:
    """Return the grid, and the tiles that a track comes near.

    Each pass counts by its length, so that neither a stop nor the epoch rate matters. Memory grows
    with the length of the distinct roads and of the longest run, not with the area.
    """
    grid, cells = _grid(runs), np.empty((0, _COLUMNS))
    for run in runs:
        track = _track(run)
        track[:, _PLACE] = grid.cell(*track[:, _PLACE].T).T
        passed = _merged(_subdivided(track))
        passed[:, _LENGTH] = passed[:, _LENGTH].clip(max=_MAX_LENGTH_CELLS)
        cells = _merged(np.vstack([cells, passed]))
    near = _by_tile(cells)
    tiles = Patch(0, 0, grid.rows, grid.columns).tiles()
    return grid, ((tile, _drawn(tile, cells[near[tile[:2]]])) for tile in tiles if tile[:2] in near)


def _grid(runs: Sequence[Path]) -> Grid:
    name, extremes = name_paths([run.parent for run in runs]), []
    for run in runs:
        if len(places := _track(run)[:, _PLACE]):
            unwrapped = np.unwrap(places, period=360, axis=0)
            extremes += [unwrapped.min(axis=0), unwrapped.max(axis=0)]
        else:
            _LOG.warning("%s has no position with a context, and adds nothing", run.parent)
    if not extremes:
        raise InputError(f"{name}: nothing to map; repeat `ctxnav run` with context.enabled=true")
    lat_deg, lon_deg = np.transpose(extremes)
    grid = Grid.around(lat_deg, lon_deg, CELL_M, _REACH_SIGMAS * _MAX_SIGMA_M)
    if (side_m := max(grid.rows, grid.columns) * CELL_M) > MAX_SIDE_M:
        raise InputError(
            f"{name}: the tracks span {side_m / 1000:,.0f} km, over the limit of"
            f" {MAX_SIDE_M / 1000:.0f}; make a map of each area"
        )
    return grid


def _track(run: Path) -> Array:
    """Return a table of a run's poses, placed in degrees."""
    epochs = np.concatenate([np.empty(0, EPOCH), *(block.epochs for block in read_rays(run))])
    utc_s, speed_mps = epochs["utc_s"], epochs["speed_mps"].clip(_MIN_SPEED_MPS, _MAX_SPEED_MPS)
    later = np.searchsorted(utc_s, utc_s + _LAG_S, "right") - 1
    contexts = epochs["context"][later].astype(float)
    sigma_m = np.hypot(*epochs["sigma_enu_m"][:, :2].T)
    silent_s = utc_s - np.maximum.accumulate(np.where(epochs["has_gnss"], utc_s, 0))
    lost = np.maximum(contexts[:, INDOOR].sum(axis=1), silent_s > _GAP_S)
    settled = np.searchsorted(utc_s, np.maximum(utc_s, utc_s[:1] + _SETTLING_S), "right") - 1
    error_m = (1 - lost) * np.minimum(sigma_m, sigma_m[settled]) + lost * NO_GNSS_ERROR_M
    length_m = speed_mps * np.diff(utc_s, prepend=-np.inf).clip(0, _MAX_STEP_S)
    spread_m = np.sqrt(sigma_m**2 / 2 + _WIDTH_M**2)
    place = epochs["lat_deg"], epochs["lon_deg"]
    table = np.column_stack([*place, spread_m / CELL_M, contexts, error_m, length_m / CELL_M])
    usable: Mask = np.isfinite(table).all(axis=1) & (spread_m < _MAX_SIGMA_M) & (length_m > 0)
    return table[usable]


def _subdivided(track: Array) -> Array:
    """Share each pose out over the way from the one before it, so that speed leaves no holes."""
    back = -np.diff(track[:, _PLACE], axis=0, prepend=track[:1, _PLACE])
    back[np.hypot(*back.T) > 2 * track[:, _LENGTH]] = 0  # the estimate jumped
    counts = np.ceil(track[:, _LENGTH]).astype(int)
    step_of = np.repeat(np.arange(len(track)), counts)
    nth = np.arange(len(step_of)) - (counts.cumsum() - counts)[step_of]
    pieces: Array = track[step_of]
    pieces[:, _PLACE] += back[step_of] * (nth / counts[step_of])[:, None]
    pieces[:, _LENGTH] /= counts[step_of]
    return pieces


def _merged(table: Array) -> Array:
    """Return a row for each cell, with its mean values and its whole length."""
    _, cell_of = np.unique(np.floor(table[:, _PLACE]) @ [1, 1j], return_inverse=True)
    lengths = np.bincount(cell_of, table[:, _LENGTH])
    sums = [np.bincount(cell_of, column * table[:, _LENGTH]) for column in table.T[:_LENGTH]]
    return np.column_stack([*(np.array(sums) / lengths), lengths])


def _by_tile(cells: Array) -> dict[tuple[int, ...], list[int]]:
    """Return the rows that reach each tile, by the tile's first cell."""
    reach = _REACH_SIGMAS * cells[:, _SPREAD, None]
    ends = (
        np.hstack([cells[:, _PLACE] - reach, cells[:, _PLACE] + reach]) // TILE_CELLS * TILE_CELLS
    )
    near: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, (top, left, bottom, right) in enumerate(ends.astype(int).tolist()):
        for corner in itertools.product({top, bottom}, {left, right}):
            near[corner].append(index)
    return near


def _drawn(tile: Patch, cells: Array) -> Bands:
    """Spread each row as a bell, scaled so that a straight pass counts 1 on its own line."""
    spread = cells[:, _SPREAD, None]
    down, across = (
        np.exp(-0.5 * ((np.arange(first, first + count) + 0.5 - centre[:, None]) / spread) ** 2)
        for first, count, centre in zip(tile[:2], tile[2:], cells[:, _PLACE].T, strict=True)
    )
    down *= cells[:, _LENGTH, None] / (np.sqrt(2 * np.pi) * spread)
    values = cells[:, _VALUES].copy()
    values[:, CONFIDENCE] = 1
    sums = np.array([(down.T * value) @ across for value in values.T])
    passes = sums[CONFIDENCE]
    confidence = passes / (passes + _HALF_SURE_PASSES)
    known = confidence >= _MIN_CONFIDENCE
    bands = sums / np.where(known, passes, np.nan)
    bands[CONFIDENCE] *= confidence
    return np.asarray(bands, np.float32)
