"""Soft line-of-sight labels: how each pseudorange errs at the true position."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pymap3d
from scipy.special import expit
from scipy.stats import t as student

from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.measurements import Array, GnssEpoch

_TRUTH_NEAR_S = 0.6
_STRONG_DB = 5.0  # signals that have dropped less show the clock, the system biases and the noise
_LEAST_SIGMA_M = 1.4  # what the atmosphere, the orbits and the truth leave
_REFLECTION_M = 25.0
_DOUBT = 0.01  # the truth or the clock may be wrong
_PASSES = 3


def likelihoods(
    epochs: Sequence[GnssEpoch], indicators: Sequence[GnssIndicators], truth_path: Path
) -> dict[tuple[float, str], tuple[float, float]]:
    """Return how well reflected and direct each explain the error, by time and satellite."""
    keys, excess_m, drop_db, elevation_deg = _excess_ranges(epochs, indicators, truth_path)
    if not keys:
        return {}
    error_m, noise_m = _without_clocks(keys, excess_m, drop_db, elevation_deg)
    sigma_m = noise_m * 10 ** (np.maximum(drop_db, 0.0) / 40)
    direct = student.pdf(error_m, 6, scale=sigma_m)
    late = expit(2 * error_m / sigma_m) * np.exp(-np.maximum(error_m, 0.0) / _REFLECTION_M)
    reflected = 0.9 * late / _REFLECTION_M + 0.1 * student.pdf(error_m, 2, scale=_REFLECTION_M)
    share = _DOUBT + (1 - 2 * _DOUBT) * direct / (direct + reflected)
    return {key: (1 - p, p) for key, p in zip(keys, share.tolist(), strict=True)}


def _excess_ranges(
    epochs: Sequence[GnssEpoch], indicators: Sequence[GnssIndicators], truth_path: Path
) -> tuple[list[tuple[float, str]], Array, Array, Array]:
    """Return each primary pseudorange less the true distance, with its drop and elevation."""
    truth = read_track(truth_path)
    track_ecef_m = pymap3d.geodetic2ecef(truth.lat_deg, truth.lon_deg, truth.height_m)
    signals_at = {epoch.utc_s: epoch.signals for epoch in epochs}
    keys, rows = [], []
    for epoch in indicators:
        signals = signals_at.get(epoch.utc_s)
        if signals is None or np.abs(truth.utc_s - epoch.utc_s).min() > _TRUTH_NEAR_S:
            continue
        at_ecef_m = [np.interp(epoch.utc_s, truth.utc_s, axis) for axis in track_ecef_m]
        distance_m = np.linalg.norm(signals.sat_position_ecef_m - at_ecef_m, axis=1)
        excess_m = signals.pseudorange_m - distance_m
        primary = {signals.sats[row]: excess_m[row] for row in np.flatnonzero(signals.bands == 1)}
        for sat, *row in zip(epoch.sats, epoch.cn0_drop_db, epoch.elevation_deg, strict=True):
            if sat in primary and np.isfinite(primary[sat] + sum(row)):
                keys.append((epoch.utc_s, sat))
                rows.append((primary[sat], *row))
    excess_m, drop_db, elevation_deg = np.reshape(rows, (-1, 3)).T
    return keys, excess_m, drop_db, elevation_deg


def _without_clocks(
    keys: list[tuple[float, str]], excess_m: Array, drop_db: Array, elevation_deg: Array
) -> tuple[Array, float]:
    """Return the errors and a direct signal's noise. The clock is where strong signals agree."""
    epochs = defaultdict(list)
    for row, (utc_s, _) in enumerate(keys):
        epochs[utc_s].append(row)
    systems = np.array([sat[0] for _, sat in keys])
    trust = 10 ** (-np.maximum(drop_db, 0.0) / 8) * np.sin(np.radians(elevation_deg)) ** 2
    strong = drop_db < _STRONG_DB
    error_m, noise_m = excess_m.copy(), _LEAST_SIGMA_M
    for _ in range(_PASSES):
        for rows in epochs.values():
            values_m = error_m[rows]
            agreement = np.exp(-(((values_m[:, None] - values_m) / noise_m) ** 2) / 6) * trust[rows]
            error_m[rows] -= np.average(values_m, weights=agreement[agreement.sum(1).argmax()])
        for system in set(systems[strong]):
            error_m[systems == system] -= np.median(error_m[strong & (systems == system)])
        noise_m = max(1.5 * float(np.median(np.abs(error_m[strong]))), _LEAST_SIGMA_M)
    return error_m, noise_m
