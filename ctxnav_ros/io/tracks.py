"""Trajectories and ground truth as arrays, to score, show and export. Never input to the stages."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxnav_ros.io.checks.limits import MAX_HEIGHT_M
from ctxnav_ros.io.checks.units import check_coordinates
from ctxnav_ros.io.formats.csv.rows import open_table, parse_stamp, split_cells
from ctxnav_ros.io.formats.csv.table import read_table
from ctxnav_ros.io.reading import ReadPass
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel

_LABELS = {label.value: label for label in ContextLabel}


@dataclass(frozen=True, slots=True)
class Track:
    """Positions in strictly rising time. NaN: no position, or no such column."""

    utc_s: Array
    lat_deg: Array
    lon_deg: Array
    height_m: Array
    hpl_m: Array


@dataclass(frozen=True, slots=True)
class Poses(Track):
    """A track with all that an export can carry."""

    heading_deg: Array
    contexts: list[ContextLabel | None]


def read_track(path: Path | str) -> Track:
    """Read a trajectory.csv, a truth.csv or any other table of stamped positions."""
    return Track(*_columns(Path(path), ("height_m", "hpl_m")))


def read_poses(path: Path) -> Poses:
    """Read such a table with its headings and contexts, where it has them."""
    utc_s, lat_deg, lon_deg, height_m, hpl_m, heading_deg = _columns(
        path, ("height_m", "hpl_m", "heading_deg")
    )
    header, lines = open_table(path, ("utc_s",), ("context",), ReadPass())
    labels = {}
    if "context" in header.names:
        stamp, context = header.names.index("utc_s"), header.names.index("context")
        for cells in (split_cells(line, header.delimiter) for line in lines):
            if len(cells) > max(stamp, context):
                labels[parse_stamp(cells[stamp])] = _LABELS.get(cells[context].strip().lower())
    contexts = [labels.get(time_s) for time_s in utc_s.tolist()]
    return Poses(utc_s, lat_deg, lon_deg, height_m, hpl_m, heading_deg, contexts)


def _columns(path: Path, optional: tuple[str, ...]) -> Array:
    table = read_table(path, ("utc_s", "lat_deg", "lon_deg"), optional, ReadPass())
    lat_deg, lon_deg, height_m = table[:, 1:4].T
    check_coordinates(path, lat_deg, lon_deg)
    possible = (np.abs(lat_deg) <= 90) & (np.abs(lon_deg) <= 360)
    table[~possible, 1:] = np.nan
    height_m[np.abs(height_m) > MAX_HEIGHT_M] = np.nan
    return table.T.copy()
