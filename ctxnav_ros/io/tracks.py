"""Trajectories and ground truth as arrays, for scoring and reports. Never input to the stages."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxnav_ros.io.csv_inputs import check_coordinates
from ctxnav_ros.io.csv_table import read_table
from ctxnav_ros.io.reading import Reading
from ctxnav_ros.measurements import Array


@dataclass(frozen=True, slots=True)
class Track:
    """Positions in strictly rising time. NaN: no position, or no such column."""

    utc_s: Array
    lat_deg: Array
    lon_deg: Array
    height_m: Array
    hpl_m: Array


def read_track(path: Path | str) -> Track:
    """Read a trajectory.csv, a truth.csv or any other table of stamped positions."""
    path = Path(path)
    table = read_table(path, ("utc_s", "lat_deg", "lon_deg"), ("height_m", "hpl_m"), Reading())
    check_coordinates(path, table[:, 1], table[:, 2])
    table[~((np.abs(table[:, 1]) <= 90) & (np.abs(table[:, 2]) <= 360)), 1:] = np.nan
    return Track(*table.T.copy())
