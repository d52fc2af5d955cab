"""Horizontal error of a trajectory against the truth, at the truth's epochs."""

import math
from dataclasses import asdict, astuple, dataclass

import numpy as np
import pymap3d

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.tracks import Track
from ctxnav_ros.measurements import Array

WARM_UP_S = 5.0  # the start of the truth is not scored
_MAX_GAP_S = 2.1  # a trajectory is not interpolated across more than this
_SAME_TIME_S = 0.05

_COLUMNS = {  # figure: title, format
    "epochs": ("Epochs", "d"),
    "available": ("Available", ".1%"),
    "rms_m": ("RMS (m)", ".2f"),
    "median_m": ("Median (m)", ".2f"),
    "p95_m": ("95 % (m)", ".2f"),
    "max_m": ("Largest (m)", ".2f"),
    "over_hpl": ("Beyond bound", ".1%"),
    "median_hpl_m": ("Median bound (m)", ".2f"),
}
FIGURE_TITLES = tuple(title for title, _ in _COLUMNS.values())


@dataclass(frozen=True, slots=True)
class Score:
    """How well a trajectory did. None: it has no position, or no bound, to score."""

    epochs: int
    available: float  # share of the epochs at which the trajectory has a position
    rms_m: float | None = None
    median_m: float | None = None
    p95_m: float | None = None
    max_m: float | None = None
    over_hpl: float | None = None  # share of the errors that exceed the trajectory's own bound
    median_hpl_m: float | None = None

    def figures(self) -> dict[str, float]:
        """Return the figures that exist, rounded for JSON."""
        return {name: round(value, 3) for name, value in asdict(self).items() if value is not None}

    def cells(self) -> list[str]:
        """Return the figures as text, in the order of FIGURE_TITLES."""
        return [
            "-" if (value := getattr(self, name)) is None else format(value, spec)
            for name, (_, spec) in _COLUMNS.items()
        ]


def score(track: Track, truth: Track) -> Score:
    """Return the availability, the error statistics and how the bound held."""
    truth = _with_position(truth)
    errors_m, bounds_m = errors_and_bounds_m(track, truth)
    scored = truth.utc_s >= truth.utc_s.min(initial=math.inf) + WARM_UP_S
    found = scored & np.isfinite(errors_m)
    epochs, errors_m, bounds_m = int(scored.sum()), errors_m[found], bounds_m[found]
    if not found.any():
        return Score(epochs, 0.0)
    bounded = np.isfinite(bounds_m).all()
    return Score(
        epochs,
        available=len(errors_m) / epochs,
        rms_m=math.sqrt(np.mean(errors_m**2)),
        median_m=_nearest_rank(errors_m, 0.5),
        p95_m=_nearest_rank(errors_m, 0.95),
        max_m=float(errors_m.max()),
        over_hpl=float(np.mean(errors_m > bounds_m)) if bounded else None,
        median_hpl_m=_nearest_rank(bounds_m, 0.5) if bounded else None,
    )


def checked_score(track: Track, truth: Track, track_name: object, truth_name: object) -> Score:
    """Return the score, or refuse a pair that leaves nothing to score."""
    result = score(track, truth)
    if not result.epochs:
        raise InputError(
            f"{truth_name}: its first {WARM_UP_S:g} s are not scored; give a longer truth"
        )
    if not result.available:
        raise InputError(
            f"{track_name}: no position at any time in {truth_name}; "
            "check that both are of the same drive, with utc_s in Unix seconds"
        )
    return result


def errors_and_bounds_m(track: Track, truth: Track) -> tuple[Array, Array]:
    """Return the track's error and its bound at each epoch of the truth; NaN where it has none."""
    track = _with_position(track)
    if not len(track.utc_s):
        return np.full(len(truth.utc_s), np.nan), np.full(len(truth.utc_s), np.nan)
    following = np.searchsorted(track.utc_s, truth.utc_s)
    before, after = np.clip([following - 1, following], 0, len(track.utc_s) - 1)
    since_s, until_s = truth.utc_s - track.utc_s[before], track.utc_s[after] - truth.utc_s
    gap_s = track.utc_s[after] - track.utc_s[before]
    share = np.select(
        [(gap_s > 0) & (gap_s <= _MAX_GAP_S), *(np.abs([since_s, until_s]) <= _SAME_TIME_S)],
        [since_s / np.where(gap_s > 0, gap_s, 1.0), 0.0, 1.0],
        np.nan,
    )

    def at_truth(values: Array) -> Array:
        blended: Array = values[before] + share * (values[after] - values[before])
        return blended

    lon_deg = np.unwrap(track.lon_deg, period=360)
    offsets_m = pymap3d.geodetic2enu(
        at_truth(track.lat_deg), at_truth(lon_deg), 0.0, truth.lat_deg, truth.lon_deg, 0.0
    )
    return np.linalg.norm(offsets_m, axis=0), at_truth(track.hpl_m)


def _with_position(track: Track) -> Track:
    rows = np.isfinite(track.lat_deg)
    return Track(*(column[rows] for column in astuple(track)))


def _nearest_rank(values: Array, share: float) -> float:
    return float(np.quantile(values, share, method="inverted_cdf"))
