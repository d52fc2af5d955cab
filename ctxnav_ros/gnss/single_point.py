"""Position and velocity from one epoch alone: a starting point, and a yardstick for residuals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.measurements import Array, Mask, Signals

_EARTH_RADII_M = (6.3e6, 6.5e6)
_MAX_STEPS = 12
_CONVERGED_M = 50.0  # after a step this small, the linearisation error is under a millimetre


@dataclass(frozen=True, slots=True)
class SinglePoint:
    """A least-squares position.

    Each system and band has its own receiver clock: on a phone they are kilometres apart.
    """

    position_ecef_m: Array
    residuals_m: Array  # one per signal; NaN: left out
    spare: int  # signals beyond the unknowns


def solve_position(
    signals: Signals, sigma_m: Array | None = None, near_ecef_m: Array | None = None
) -> SinglePoint | None:
    """Return the weighted least-squares position, or None if the signals do not determine one.

    An infinite sigma leaves a signal out.
    """
    scale = np.ones(len(signals.sats)) if sigma_m is None else 1 / sigma_m
    used = (scale > 0).tolist()
    if spare_satellites(compress(signals.sats, used)) < 0:
        return None
    clocks = clock_design(signals, used)
    design = np.empty((len(used), 3 + clocks.shape[1]))
    design[:, 3:] = clocks
    position_m = np.zeros(3) if near_ecef_m is None else near_ecef_m
    for _ in range(_MAX_STEPS):
        ranges_m, directions = ranges_and_directions(signals, position_m)
        design[:, :3] = -directions
        misfit_m = signals.pseudorange_m - ranges_m
        step, _, rank, _ = np.linalg.lstsq(design * scale[:, None], misfit_m * scale, rcond=1e-7)
        position_m = position_m + step[:3]
        if rank < len(step):
            return None
        if max(map(abs, step[:3].tolist())) < _CONVERGED_M:
            if not _EARTH_RADII_M[0] < math.hypot(*position_m.tolist()) < _EARTH_RADII_M[1]:
                return None
            residuals_m = np.where(used, misfit_m - design @ step, np.nan)
            return SinglePoint(position_m, residuals_m, sum(used) - len(step))
    return None


def spare_satellites(sats: Iterable[str]) -> int:
    """Return how many more there are than a position and each system's clock need."""
    distinct = set(sats)
    return len(distinct) - 3 - len(set(map(_system, distinct)))


def clock_design(signals: Signals, used: list[bool] | None = None) -> Mask:
    """Return a row per signal, and a column for each clock that the used ones need."""
    clock_of = list(zip(map(_system, signals.sats), signals.bands.tolist(), strict=True))
    clocks = sorted(set(compress(clock_of, used) if used else clock_of))
    return np.array([[own == clock for clock in clocks] for own in clock_of])


def _system(sat: str) -> str:
    return sat[0].replace("J", "G")  # QZSS keeps GPS time
