"""The ray caster: rays walk a level grid, and meet only the walls of the cells that they cross.

So a ray costs as much in a city as in a block. Coordinates are metres east, north and up.
"""

import math

import numpy as np

from ctxnav_ros.compiled import compiled
from ctxnav_ros.measurements import Array, Indices

SKIN_M = 1e-6  # keeps a ray from hitting the wall that it starts or ends on
_CELL_M = 24.0
_LANE_M = 0.99 * _CELL_M  # no cell fits between two lines this far apart
_DIAGONAL_M = math.sqrt(2) * _CELL_M
_FAR_M = 20.0  # a ray that clears all walls by more is reported as clearing them by this
_LEVEL = 1e-12  # a level component this small counts as none


class RayCaster:
    """Vertical walls that rise from far below."""

    def __init__(self, start_m: Array, end_m: Array, top_m: Array) -> None:
        """Index the walls, given the ends of each in plan and the height of its top."""
        ends_m = np.concatenate([start_m, end_m, np.zeros((int(not len(top_m)), 2))])
        self._corner_m = np.append(ends_m.min(axis=0) - SKIN_M, 0.0)
        columns, rows = (np.ptp(ends_m, axis=0) + 2 * SKIN_M) // _CELL_M + 1
        self._shape = int(columns), int(rows)
        self._walls = np.column_stack([start_m - self._corner_m[:2], end_m - start_m, top_m])
        self._first, self._listed = _index(self._walls, *self._shape)
        self._highest_m = float(top_m.max(initial=-np.inf))

    def first_hit_m(self, origins_m: Array, directions: Array) -> Array:
        """Return how far each ray runs before it meets a wall; infinite if it meets none.

        Directions are unit vectors. One origin may serve them all.
        """
        origins_m = np.broadcast_to(origins_m, directions.shape) - self._corner_m
        reach_m: Array = _first_hits(origins_m, np.ascontiguousarray(directions), *self._grid())
        return reach_m

    def shadow_depth_m(self, points_m: Array, directions: Array) -> Array:
        """Return how far each point would have to rise to see each direction; negative if it does.

        There is a row per direction. The points should lie close together, as they share one walk.
        """
        points_m = np.ascontiguousarray(points_m - self._corner_m)
        depth_m: Array = _shadow_depths(points_m, np.ascontiguousarray(directions), *self._grid())
        return depth_m

    def _grid(self) -> tuple[Array, Indices, Indices, int, int, float]:
        return self._walls, self._first, self._listed, *self._shape, self._highest_m


@compiled()
def cells_along(
    x: float, y: float, dx: float, dy: float, length: float, columns: int, rows: int,
    cells: Indices, bounds: Array,
) -> int:  # fmt: skip
    """Walk `(x, y) + t (dx, dy)`, for t up to `length`, through a grid of unit cells.

    Return how many cells are crossed. The i-th is `cells[i] = column * rows + row`, entered at
    `t = bounds[i]` and left at `bounds[i + 1]`. Both arrays need `columns + rows + 1` entries.
    """
    enter, leave = 0.0, length
    for at, rate, size in ((x, dx, columns), (y, dy, rows)):
        if abs(rate) > _LEVEL:
            low, high = -at / rate, (size - at) / rate
            enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
        elif not 0 <= at < size:
            return 0
    if enter > leave:
        return 0
    column = min(max(int(x + enter * dx), 0), columns - 1)
    row = min(max(int(y + enter * dy), 0), rows - 1)
    count, bounds[0] = 0, enter
    while 0 <= column < columns and 0 <= row < rows:
        across = (column + (dx > 0) - x) / dx if abs(dx) > _LEVEL else math.inf
        along = (row + (dy > 0) - y) / dy if abs(dy) > _LEVEL else math.inf
        cells[count], bounds[count + 1] = column * rows + row, min(across, along, leave)
        count += 1
        if bounds[count] >= leave:
            break
        if across < along:
            column += 1 if dx > 0 else -1
        else:
            row += 1 if dy > 0 else -1
    return count


@compiled()
def _walk(
    x_m: float, y_m: float, dx: float, dy: float, length: float, columns: int, rows: int,
    cells: Indices, bounds: Array,
) -> int:  # fmt: skip
    scale = 1 / _CELL_M
    count: int = cells_along(
        x_m * scale, y_m * scale, dx * scale, dy * scale, length, columns, rows, cells, bounds
    )
    return count


@compiled()
def _index(walls: Array, columns: int, rows: int) -> tuple[Indices, Indices]:
    """Return the walls cell by cell: those of cell i are `listed[first[i] : first[i + 1]]`."""
    cells, bounds = np.empty(columns + rows + 1, np.intp), np.empty(columns + rows + 1)
    first = np.zeros(columns * rows + 1, np.intp)
    for x_m, y_m, dx_m, dy_m, _ in walls:
        for i in range(_walk(x_m, y_m, dx_m, dy_m, 1.0, columns, rows, cells, bounds)):
            first[cells[i]] += 1
    for cell in range(columns * rows):
        first[cell + 1] += first[cell]
    listed = np.empty(first[-1], np.intp)
    for wall, (x_m, y_m, dx_m, dy_m, _) in enumerate(walls):
        for i in range(_walk(x_m, y_m, dx_m, dy_m, 1.0, columns, rows, cells, bounds)):
            first[cells[i]] -= 1
            listed[first[cells[i]]] = wall
    return first, listed


@compiled(inline="always")
def _crossing(walls: Array, wall: int, x_m: float, y_m: float, dx: float, dy: float) -> float:
    """Return how far ahead a ray crosses a wall in plan; negative if it does not."""
    closing = dx * walls[wall, 3] - dy * walls[wall, 2]
    to_x_m, to_y_m = walls[wall, 0] - x_m, walls[wall, 1] - y_m
    aside = to_x_m * dy - to_y_m * dx
    if closing == 0 or not min(closing, 0.0) <= aside <= max(closing, 0.0):
        return -1.0
    return float((to_x_m * walls[wall, 3] - to_y_m * walls[wall, 2]) / closing)


@compiled(inline="always")
def _reach_m(height_m: float, dz: float, highest_m: float) -> float:
    """Return after what length a ray is above every wall."""
    return (highest_m - height_m) / dz if dz > 0 else 1e9


@compiled()
def _first_hits(
    origins_m: Array, directions: Array,
    walls: Array, first: Indices, listed: Indices, columns: int, rows: int, highest_m: float,
) -> Array:  # fmt: skip
    cells, bounds = np.empty(columns + rows + 1, np.intp), np.empty(columns + rows + 1)
    hits_m = np.full(len(directions), np.inf)
    for ray in range(len(directions)):
        (x_m, y_m, z_m), (dx, dy, dz) = origins_m[ray], directions[ray]
        length_m = _reach_m(z_m, dz, highest_m)
        for i in range(_walk(x_m, y_m, dx, dy, length_m, columns, rows, cells, bounds)):
            if hits_m[ray] < bounds[i]:
                break
            for wall in listed[first[cells[i]] : first[cells[i] + 1]]:
                reach_m = _crossing(walls, wall, x_m, y_m, dx, dy)
                if SKIN_M < reach_m < hits_m[ray] and z_m + reach_m * dz <= walls[wall, 4]:
                    hits_m[ray] = reach_m
    return hits_m


@compiled()
def _shadow_depths(
    points_m: Array, directions: Array,
    walls: Array, first: Indices, listed: Indices, columns: int, rows: int, highest_m: float,
) -> Array:  # fmt: skip
    cells, bounds = np.empty(columns + rows + 1, np.intp), np.empty(columns + rows + 1)
    depths_m = np.full((len(directions), len(points_m)), -_FAR_M)
    met = np.full(len(walls), -1)
    for ray, (dx, dy, dz) in enumerate(directions):
        level = math.hypot(dx, dy)
        if level < _LEVEL:
            continue
        east, north, slope = dx / level, dy / level, dz / level
        bundle, order, starts, (left_m, right_m, rear_m, lowest_m) = _bundle(
            points_m, east, north, slope
        )
        from_m = rear_m - _DIAGONAL_M
        length_m = _reach_m(lowest_m + slope * from_m - _FAR_M, slope, highest_m) + _DIAGONAL_M
        # A cell that touches the bundle is crossed by one of its edges or by a lane between them.
        for lane in range(int((right_m - left_m) / _LANE_M) + 2):
            aside_m = min(left_m + lane * _LANE_M, right_m)
            x_m, y_m = aside_m * north + from_m * east, from_m * north - aside_m * east
            for i in range(_walk(x_m, y_m, east, north, length_m, columns, rows, cells, bounds)):
                for wall in listed[first[cells[i]] : first[cells[i] + 1]]:
                    if met[wall] != ray:
                        met[wall] = ray
                        _shade(walls, wall, bundle, starts, east, north, slope, left_m, lowest_m)
        for i in range(len(order)):
            depths_m[ray, order[i]] = bundle[3, i]
    return depths_m


@compiled()
def _bundle(
    points_m: Array, east: float, north: float, slope: float
) -> tuple[Array, Indices, Indices, tuple[float, float, float, float]]:
    """Sort parallel rays into strips a metre wide, from left to right.

    Return for each ray how far it starts to the right and ahead of the origin, its height abreast
    of the origin, and its depth so far; then the rays' order, where each strip starts, and the
    bundle's extent to the left, right, rear and bottom.
    """
    count = len(points_m)
    left_m = rear_m = lowest_m = math.inf
    right_m, aside_m = -math.inf, np.empty(count)
    for i in range(count):
        aside_m[i] = points_m[i, 0] * north - points_m[i, 1] * east
        left_m, right_m = min(left_m, aside_m[i]), max(right_m, aside_m[i])
    starts = np.zeros(int(right_m - left_m) + 2, np.intp)
    for i in range(count):
        starts[int(aside_m[i] - left_m)] += 1
    for strip in range(1, len(starts)):
        starts[strip] += starts[strip - 1]
    bundle, order = np.empty((4, count)), np.empty(count, np.intp)
    for i in range(count):
        strip = int(aside_m[i] - left_m)
        starts[strip] -= 1
        at, ahead_m = starts[strip], points_m[i, 0] * east + points_m[i, 1] * north
        order[at], bundle[0, at], bundle[1, at] = i, aside_m[i], ahead_m
        bundle[2, at], bundle[3, at] = points_m[i, 2] - slope * ahead_m, -_FAR_M
        rear_m, lowest_m = min(rear_m, ahead_m), min(lowest_m, bundle[2, at])
    return bundle, order, starts, (left_m, right_m, rear_m, lowest_m)


@compiled(inline="always")
def _shade(
    walls: Array, wall: int, bundle: Array, starts: Indices,
    east: float, north: float, slope: float, left_m: float, lowest_m: float,
) -> None:  # fmt: skip
    """Deepen the shadow of those rays of a bundle that a wall lies across."""
    x_m, y_m, dx_m, dy_m = walls[wall, 0], walls[wall, 1], walls[wall, 2], walls[wall, 3]
    aside_m, width_m = x_m * north - y_m * east, dx_m * north - dy_m * east
    ahead_m, length_m, top_m = x_m * east + y_m * north, dx_m * east + dy_m * north, walls[wall, 4]
    if width_m == 0 or top_m - slope * (ahead_m + min(length_m, 0.0)) - lowest_m < -_FAR_M:
        return
    low_m, high_m, last = aside_m + min(width_m, 0.0), aside_m + max(width_m, 0.0), len(starts) - 1
    begin = starts[int(min(max(low_m - left_m, 0), last))]
    end = starts[int(min(max(high_m - left_m + 1, 0), last))]
    skew = length_m / width_m
    for i in range(np.uintp(begin), np.uintp(end)):  # unsigned, which lets the loop be vectorised
        wall_m = ahead_m + skew * (bundle[0, i] - aside_m)
        across = (low_m <= bundle[0, i]) & (bundle[0, i] <= high_m) & (wall_m > bundle[1, i])
        depth_m = top_m - slope * wall_m - bundle[2, i] if across else -_FAR_M
        bundle[3, i] = max(bundle[3, i], depth_m)
