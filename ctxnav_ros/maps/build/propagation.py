"""The messages of belief propagation on one tile.

Buildings stand on the ground, so a column of voxels has one variable: how many are occupied.
Column `x * side + y` owns the voxels from `column * levels` on. Three kinds of factor meet there:
its prior, its likeness to each neighbour, and every ray that crosses it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.compiled import compiled
from ctxnav_ros.maps.raycast import cells_along
from ctxnav_ros.measurements import Array, Indices

Singles = NDArray[np.float32]

_DAMPING = 0.5  # undamped, all rays blame a voxel at once, and then all excuse it
_SETTLED = 0.002  # a message that would change by a smaller share stays
_MAX_ODDS = 1e4
_FAINT = 30.0  # log odds past which a height is as good as impossible

# Without the GIL, a worker can answer its scheduler meanwhile.
_kernel = compiled(nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})


class Paths(NamedTuple):
    """Ray i crosses `voxels[first[i] : first[i + 1]]`: the lowest that it meets in each column."""

    first: Indices
    voxels: NDArray[np.int32]
    last_level: Array  # where it is followed no further


@_kernel
def cast(origins: Array, directions: Array, reach: float, side: int, levels: int) -> Paths:
    """Follow rising rays for `reach` voxels in plan. Each direction is of unit length in plan."""
    cells, bounds = np.empty(2 * side + 1, np.intp), np.empty(2 * side + 1)
    first, last_level = np.zeros(len(origins) + 1, np.intp), np.empty(len(origins))
    voxels = np.empty(len(origins) * int(1.5 * reach + 3), np.int32)  # only paged in as it fills
    count = 0
    for ray in range(len(origins)):
        x, y, z, dz = origins[ray, 0], origins[ray, 1], origins[ray, 2], directions[ray, 2]
        length = min(reach, (levels - z) / dz)
        crossed = cells_along(
            x, y, directions[ray, 0], directions[ray, 1], length, side, side, cells, bounds
        )
        for i in range(crossed):
            voxels[count] = cells[i] * levels + min(int(z + bounds[i] * dz), levels - 1)
            count += 1
        first[ray + 1], last_level[ray] = count, z + dz * (bounds[crossed] if crossed else 0.0)
    return Paths(first, voxels[:count], last_level)


@_kernel
def send_from_rays(
    paths: Paths, gain: Array, opacity: float, odds: Singles, sent: Singles, evidence: Singles
) -> None:
    """Renew the rays' messages, and add the log of each change to its voxel's `evidence`.

    A ray's reception is `1 + gain` times as likely if it gets through as if it does not, and each
    occupied voxel stops it with probability `opacity`. A message in `sent` is a factor on the
    `odds` of a voxel being occupied.
    """
    passes = np.empty(len(sent))  # only paged in as it fills
    for ray in range(len(gain)):
        first, count = paths.first[ray], paths.first[ray + 1] - paths.first[ray]
        through = gain[ray]
        for i in range(count):
            occupied = odds[paths.voxels[first + i]]
            passes[i] = 1 - opacity * occupied / (occupied + sent[first + i])
            through *= passes[i]
        for i in range(count):
            message = (passes[i] + through * (1 - opacity)) / (passes[i] + through)
            change = message / sent[first + i] - 1
            if abs(change) > _SETTLED:
                evidence[paths.voxels[first + i]] += math.log(1 + _DAMPING * change)
                sent[first + i] *= 1 + _DAMPING * change


@_kernel
def take_back(paths: Paths, sent: Singles, evidence: Singles) -> None:
    """Remove these rays' messages from `evidence`."""
    for i in range(len(sent)):
        evidence[paths.voxels[i]] -= math.log(sent[i])


@_kernel
def weigh_heights(prior: Singles, evidence: Singles, columns: Indices, weights: Singles) -> None:
    """Set the weight of each height of some columns, from their prior and the rays alone."""
    logs = np.zeros(prior.shape[1], np.float32)
    for column in columns:
        best = 0.0
        for level in range(evidence.shape[1]):
            logs[level + 1] = logs[level] + evidence[column, level]
            best = max(best, logs[level + 1])
        factor = 0.0
        for height in range(len(logs)):
            if height == 0 or logs[height] != logs[height - 1]:
                factor = math.exp(max(logs[height] - best, -_FAINT))
            weights[column, height] = prior[column, height] * factor


@_kernel
def send_between_columns(
    weights: Singles, common: Singles, likeness: float, side: int, columns: Indices,
    heard: Singles, support: Singles,
) -> None:  # fmt: skip
    """Pass messages across the tile and back, and keep their product in `support`.

    A neighbour has the same height with probability `likeness`, and else one drawn from `common`.
    Each message counts by its square root, as in tree-reweighted propagation on a grid: at full
    weight the loops would freeze unseen ground into whichever height reached it first.
    """
    cavity, steps = np.empty(len(common), np.float32), (1, -1, side, -side)
    for back in range(2):
        for column in columns[:: 1 - 2 * back]:
            own = heard[column]
            for h in range(len(common)):
                support[column, h] = math.sqrt(own[0, h] * own[1, h] * own[2, h] * own[3, h])
            for way in (back, back + 2):
                other = column + steps[way]
                if 0 <= other < side * side and (way > 1 or other // side == column // side):
                    total = np.float32(0)
                    for h in range(len(common)):
                        cavity[h] = weights[column, h] * support[column, h] / own[way ^ 1, h]
                        total += cavity[h]
                    scale, rest = np.float32(likeness / total), np.float32(1 - likeness)
                    for h in range(len(common)):
                        heard[other, way, h] = rest + scale * cavity[h] / common[h]


@_kernel
def set_odds(weights: Singles, support: Singles, columns: Indices, odds: Singles) -> None:
    """Set the odds of each voxel of some columns being occupied."""
    for column in columns:
        above = below = 0.0
        for level in range(odds.shape[1] - 1, -1, -1):
            above += weights[column, level + 1] * support[column, level + 1]
            odds[column, level] = above
        for level in range(odds.shape[1]):
            below += weights[column, level] * support[column, level]
            odds[column, level] = min(odds[column, level] / below, _MAX_ODDS)


@_kernel
def send_to_poses(
    paths: Paths, gain: Array, stretch: Indices, passes: Singles, shifts: Indices, logs: Array
) -> None:
    """Add to `logs[stretch, i]` how well its rays fit the map when moved by `shifts[i]` voxels."""
    through = np.empty(len(shifts))
    for ray in range(len(gain)):
        through[:] = gain[ray]
        for voxel in paths.voxels[paths.first[ray] : paths.first[ray + 1]]:
            for i in range(len(shifts)):
                through[i] *= passes[np.uintp(voxel + shifts[i])]
            if abs(through[len(shifts) // 2]) < _SETTLED and np.abs(through).max() < _SETTLED:
                break
        for i in range(len(shifts)):
            logs[stretch[ray], i] += math.log(1 + through[i])
