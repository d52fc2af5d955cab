"""Integer least squares by Teunissen's LAMBDA method: decorrelate, then search an ellipsoid.

RTKLIB's is not used: it gives no success rate, and writes to stderr when its search overflows.
"""

import math
from typing import NamedTuple

import numpy as np

from ctxnav_ros.compiled import compiled
from ctxnav_ros.measurements import Array

_MOST_STEPS = 200_000
_FAR_RATIO, _FAR_MARGIN = 2.1, 30.0  # a second best beyond these passes any test, so is not sought
_WORTH_A_SWAP = 0.999


class Integers(NamedTuple):
    """The two integer vectors nearest to a float one."""

    best: Array
    second: Array  # the best again, if it is far
    best_misfit: float  # a chi-square
    second_misfit: float
    success_rate: float  # of bootstrapping, a lower bound if the covariance is true


def nearest_integers(floats: Array, covariance: Array) -> Integers | None:
    """Return the nearest two in the covariance's metric, or None if the search does not end."""
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    whole = np.round(floats)
    lower, variances = root / root.diagonal(), root.diagonal() ** 2
    centre, back = floats - whole, np.eye(len(floats))
    _decorrelate(lower, variances, centre, back)
    found, misfits = np.zeros((2, len(floats))), np.full(2, np.inf)
    if not _search(lower, variances, centre, found, misfits, np.zeros((4, len(floats)))):
        return None
    success_rate = math.prod(math.erf((8 * each) ** -0.5) for each in variances.tolist())
    best, second = whole + found @ back.T
    if misfits[1] > (far := _FAR_RATIO * misfits.item(0) + _FAR_MARGIN):
        second, misfits[1] = best, far
    return Integers(best, second, misfits.item(0), misfits.item(1), success_rate)


@compiled()
def _decorrelate(lower: Array, variances: Array, centre: Array, back: Array) -> None:
    """Make the conditional variances of L D L' level, in place. `back` undoes the change."""
    size, k = len(variances), 1
    while k < size:
        for j in range(k - 1, -1, -1):
            multiple = np.rint(lower[k, j])
            if multiple != 0:
                centre[k] -= multiple * centre[j]
                for i in range(j + 1):
                    lower[k, i] -= multiple * lower[j, i]
                for i in range(size):
                    back[i, j] += multiple * back[i, k]
        j, slope = k - 1, lower[k, k - 1]
        first = variances[k] + slope * slope * variances[j]
        if first >= _WORTH_A_SWAP * variances[j]:
            k += 1
            continue
        new_slope, kept = slope * variances[j] / first, variances[k] / first
        variances[j], variances[k], lower[k, j] = first, variances[j] * kept, new_slope
        centre[j], centre[k] = centre[k], centre[j]
        for i in range(j):
            lower[j, i], lower[k, i] = lower[k, i], lower[j, i]
        for i in range(k + 1, size):
            one, two = lower[i, j], lower[i, k]
            lower[i, j], lower[i, k] = new_slope * one + kept * two, one - slope * two
        for i in range(size):
            back[i, j], back[i, k] = back[i, k], back[i, j]
        k = max(j, 1)


@compiled()
def _search(
    lower: Array, variances: Array, centre: Array, found: Array, misfits: Array, scratch: Array
) -> bool:
    """Go depth first, nearest integer first, within the second best so far. Tell if it ended."""
    value, mean, step, above = scratch[0], scratch[1], scratch[2], scratch[3]
    size, k, entering = len(variances), 0, True
    for _ in range(_MOST_STEPS):
        if entering:
            mean[k] = centre[k]
            for j in range(k):
                mean[k] += lower[k, j] * (value[j] - mean[j])
            value[k] = np.rint(mean[k])
            step[k] = 1.0 if mean[k] > value[k] else -1.0
        else:
            value[k] += step[k]
            step[k] = -step[k] - math.copysign(1.0, step[k])
        misfit = above[k] + (value[k] - mean[k]) ** 2 / variances[k]
        inside = misfit < min(misfits[1], _FAR_RATIO * misfits[0] + _FAR_MARGIN)
        entering = inside and k < size - 1
        if entering:
            k += 1
            above[k] = misfit
        elif inside:
            place = 0 if misfit < misfits[0] else 1
            for j in range(size):
                found[1, j] = found[0, j]
                found[place, j] = value[j]
            misfits[1] = misfits[0]
            misfits[place] = misfit
        elif k == 0:
            return True
        else:
            k -= 1
    return False
