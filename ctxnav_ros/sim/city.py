"""A simulated city of any size: a grid of streets, blocks of buildings, and tours through it."""

import itertools
import math

import numpy as np

from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.route import Route
from ctxnav_ros.sim.world import Blocks

PITCH_M = 100.0  # from one street's centreline to the next

_YAW_RAD = math.radians(25.0)  # streets along the axes would suit a map's voxels too well
_AXES = np.array(
    [[math.cos(_YAW_RAD), math.sin(_YAW_RAD)], [-math.sin(_YAW_RAD), math.cos(_YAW_RAD)]]
)
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
_SETBACK_M = (9.0, 16.0)
_GAP_M = (1.0, 5.0)
_HEIGHT_M = (12.0, 70.0)
_VACANT_SHARE = 0.1
_LANES_M = 4.0  # how far from the centreline a robot may drive
_LONGEST_TOUR_BLOCKS = 6


class City:
    """A square of `size` by `size` blocks around the origin, and a ring of blocks that faces it."""

    def __init__(self, size: int) -> None:
        self.size = size
        rng = np.random.default_rng(0)
        blocks = np.array(list(itertools.product(range(-1, size + 1), repeat=2)))
        # A block has four lots. Each reaches from one of its corners towards its middle.
        corners_m = ((blocks[:, None] + _SQUARE) * PITCH_M).reshape(-1, 2)
        inward = np.tile(1 - 2 * _SQUARE, (len(blocks), 1))
        near_m = corners_m + inward * rng.uniform(*_SETBACK_M, corners_m.shape)
        far_m = corners_m + inward * (PITCH_M / 2 - rng.uniform(*_GAP_M, corners_m.shape))
        outlines_m = np.minimum(near_m, far_m)[:, None] + np.abs(far_m - near_m)[:, None] * _SQUARE
        built = rng.random(len(outlines_m)) > _VACANT_SHARE
        self.blocks = Blocks(self._placed(outlines_m[built]), rng.uniform(*_HEIGHT_M, built.sum()))

    def tour(self, rng: np.random.Generator) -> Route:
        """Return a lap around a random rectangle of blocks, in either sense and in any lane."""
        extent = rng.integers(1, min(self.size, _LONGEST_TOUR_BLOCKS) + 1, 2)
        low, high = rng.uniform(-_LANES_M, _LANES_M, (2, 2)) / PITCH_M
        corner = rng.integers(0, self.size - extent + 1)
        corners_m = (corner + low + (extent + high - low) * _SQUARE) * PITCH_M
        in_order_m = np.roll(corners_m[:: rng.choice([-1, 1])], rng.integers(4), axis=0)
        return Route.around(self._placed(in_order_m), ContextLabel.URBAN_CANYON)

    def _placed(self, points_m: Array) -> Array:
        placed_m: Array = (points_m - self.size * PITCH_M / 2) @ _AXES
        return placed_m
