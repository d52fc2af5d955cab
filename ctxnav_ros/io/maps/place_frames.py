"""The frames that a place database is built from: a table's, or a recording's along its track."""

import itertools
import logging
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctxnav_ros.config.places import PlacesConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import DEGREE_M, to_ecef, to_geodetic
from ctxnav_ros.io.checks.limits import MAX_HEIGHT_M, MAX_SIGMA_M
from ctxnav_ros.io.checks.units import check_coordinates
from ctxnav_ros.io.formats.csv.rows import Row, find_header, read_rows
from ctxnav_ros.io.reading import name_paths, read_head, split_lines
from ctxnav_ros.io.tracks import Track
from ctxnav_ros.localizer.output import protection_level_m
from ctxnav_ros.maps.places import MAX_PLACES, Geotag
from ctxnav_ros.measurements import Array, Camera, Frame, Measurement
from ctxnav_ros.vision.frames import pixels
from ctxnav_ros.vision.images import Image, read_image

_LOG = logging.getLogger(__name__)

_LIMITS = {"lat_deg": 90.0, "lon_deg": 360.0, "height_m": MAX_HEIGHT_M, "sigma_m": MAX_SIGMA_M}
_MAX_STEP_S = 2.1  # a track is not interpolated across more than this


class Geotagged(NamedTuple):
    """A frame that is not yet read. A corrupt one raises FrameError when it is."""

    name: str
    geotag: Geotag
    image: Callable[[], Image]


def is_geotag_table(path: Path) -> bool:
    """Return whether a lone input is meant as a table. No CSV file is a whole recording."""
    return ".csv" in map(str.lower, path.suffixes) or (
        path.is_file() and find_header(split_lines([read_head(path)]), "lat_deg") is not None
    )


def listed_frames(path: Path, config: PlacesConfig) -> tuple[list[Geotagged], list[Path]]:
    """Return a table's frames that have a position, and their files, all of which exist."""
    table = read_rows(path, ("file", "lat_deg", "lon_deg"), ("height_m", "sigma_m", "camera"))
    forward = (row for row in table if row.cells["camera"].lower() not in (Camera.SKY, Camera.DOWN))
    rows = list(itertools.islice(forward, MAX_PLACES + 1))
    if len(rows) > MAX_PLACES:
        raise InputError(f"{path}: lists more than {MAX_PLACES:,} frames; split it, or keep fewer")
    rows, geotags = _located(path, rows)
    geotags[:, 3] = np.hypot(
        np.where(geotags[:, 3] > 0, geotags[:, 3], config.geotag_sigma_m),
        _rounding_m(path, geotags[:, :2]) / math.sqrt(12),
    )
    files = _files(path, rows)
    frames = [
        Geotagged(row.cells["file"], Geotag(*geotag), partial(read_image, file))
        for row, geotag, file in zip(rows, geotags.tolist(), files, strict=True)
    ]
    return frames, files


def _located(path: Path, rows: list[Row]) -> tuple[list[Row], Array]:
    geotags = np.array([[*map(row.number, Geotag._fields)] for row in rows]).reshape(-1, 4)
    check_coordinates(path, geotags[:, 0], geotags[:, 1])
    for index, column in np.argwhere(np.abs(geotags) > [_LIMITS[n] for n in Geotag._fields]):
        row, name = rows[index], Geotag._fields[column]
        raise InputError(
            f"{path}: line {row.line_number} has {row.cells[name][:40]} as {name}, which is"
            " impossible; correct it"
        )
    # Cameras without a fix write zeros.
    known = np.isfinite(geotags[:, :2]).all(axis=1) & geotags[:, :2].any(axis=1)
    if not known.any():
        raise InputError(f"{path}: has no frame with a position; fill in lat_deg and lon_deg")
    if lacking := [Path(row.cells["file"]) for row in itertools.compress(rows, ~known)]:
        _LOG.warning("%s: without a position in %s, so left out", name_paths(lacking), path)
    return list(itertools.compress(rows, known)), geotags[known]


def _rounding_m(path: Path, spots_deg: Array) -> float:
    """Return the grid onto which the frames have fallen together, as a spreadsheet rounds them."""
    distinct = len(np.unique(spots_deg, axis=0))
    if distinct == 1 < len(spots_deg):
        _LOG.warning("%s: all its frames have one position, so every match will give that", path)
    if distinct < len(spots_deg):
        for decimals in range(5):
            if np.array_equal(spots_deg.round(decimals), spots_deg):
                grid_m = DEGREE_M / 10**decimals
                _LOG.warning(
                    "%s: its positions are rounded to %.0f m, and no match will be better; save"
                    " them with 7 decimals",
                    *(path, grid_m),
                )
                return float(grid_m)
    return 0.0


def _files(path: Path, rows: list[Row]) -> list[Path]:
    files = [path.parent / row.cells["file"].replace("\\", "/") for row in rows]
    if missing := [i for i, file in enumerate(files) if not os.path.isfile(file)]:  # noqa: PTH113
        row, file = rows[missing[0]], files[missing[0]]
        what = f"lists {file}, which is no file" if row.cells["file"] else "names no file"
        more = f", and {len(missing) - 1} more are missing" if len(missing) > 1 else ""
        raise InputError(
            f"{path}: line {row.line_number} {what}{more}; give each path from the table's folder,"
            " or remove the row"
        )
    return files


def tight_frames(
    measurements: Iterable[Measurement], track: Track, config: PlacesConfig, skipped: Counter[str]
) -> Iterator[Geotagged]:
    """Yield the forward frames from moments when the bound was tight, one every `spacing_m`."""
    kept_ecef_m, sigmas = np.zeros(3), protection_level_m(np.eye(3))
    for frame in measurements:
        if not (isinstance(frame, Frame) and frame.camera is Camera.FRONT):
            continue
        ecef_m, height_m, hpl_m = _at(track, frame.utc_s)
        if np.isnan(ecef_m).any():
            skipped["Without a position"] += 1
        elif hpl_m > config.max_hpl_m:
            skipped[f"Bound over places.max_hpl_m ({config.max_hpl_m:g} m)"] += 1
        elif math.dist(ecef_m, kept_ecef_m) < config.spacing_m:
            skipped[f"Within places.spacing_m ({config.spacing_m:g} m) of the last"] += 1
        else:
            kept_ecef_m = ecef_m
            sigma_m = hpl_m / sigmas if hpl_m >= 0 else config.geotag_sigma_m
            geotag = Geotag(*to_geodetic(ecef_m)[:2], height_m, sigma_m)
            yield Geotagged(f"{frame.utc_s:.3f}", geotag, partial(pixels, frame))


def _at(track: Track, utc_s: float) -> tuple[Array, float, float]:
    """Return the position at zero height, the height and the bound. NaN: not known."""
    before = int(track.utc_s.searchsorted(utc_s, "right")) - 1
    after = int(track.utc_s.searchsorted(utc_s, "left"))
    if before < 0 or after == len(track.utc_s):
        return np.full(3, np.nan), math.nan, math.nan
    rows, span_s = [before, after], track.utc_s[after] - track.utc_s[before]
    share = (utc_s - track.utc_s[before]) / (span_s or 1.0) if span_s <= _MAX_STEP_S else math.nan
    shares = np.array([1 - share, share])
    ecef_m = shares @ [to_ecef(track.lat_deg[row], track.lon_deg[row], 0.0) for row in rows]
    return ecef_m, float(shares @ track.height_m[rows]), float(track.hpl_m[rows].max())
