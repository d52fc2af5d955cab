"""Position and velocity from one epoch alone: a starting point, and a yardstick for residuals."""

from dataclasses import dataclass

import numpy as np

from ctxnav_ros.gnss.geometry import ranges_and_directions
from ctxnav_ros.measurements import Array, Signals

_EARTH_RADII_M = (6.3e6, 6.5e6)
_MAX_STEPS = 12
_CONVERGED_M = 50.0  # after a step this small, the linearisation error is under a millimetre


@dataclass(frozen=True, slots=True)
class SinglePoint:
    """A least-squares position, with one receiver clock per satellite system."""

    position_ecef_m: Array
    residuals_m: Array  # one per signal
    spare: int  # signals beyond the unknowns


def solve_position(
    signals: Signals, sigma_m: Array | None = None, near_ecef_m: Array | None = None
) -> SinglePoint | None:
    """Return the weighted least-squares position, or None if the signals do not determine one."""
    systems = np.array([sat[0].replace("J", "G") for sat in signals.sats])  # QZSS keeps GPS time
    clocks = (systems[:, None] == np.unique(systems)).astype(float)
    unknowns = 3 + clocks.shape[1]
    if len(set(signals.sats)) < unknowns:
        return None
    scale = np.ones(len(systems)) if sigma_m is None else 1 / sigma_m
    position_m = np.zeros(3) if near_ecef_m is None else near_ecef_m
    for _ in range(_MAX_STEPS):
        ranges_m, directions = ranges_and_directions(signals, position_m)
        design = np.hstack([-directions, clocks])
        misfit_m = signals.pseudorange_m - ranges_m
        step, _, rank, _ = np.linalg.lstsq(design * scale[:, None], misfit_m * scale, rcond=1e-9)
        position_m = position_m + step[:3]
        if rank < unknowns:
            return None
        if np.abs(step[:3]).max() < _CONVERGED_M:
            if not _EARTH_RADII_M[0] < np.linalg.norm(position_m) < _EARTH_RADII_M[1]:
                return None
            return SinglePoint(position_m, misfit_m - design @ step, len(systems) - unknowns)
    return None
