"""The ray caster against shapely, which knows nothing of grids."""

import numpy as np
import pytest
import shapely

from ctxnav_ros.geodesy import direction_enu
from ctxnav_ros.maps.raycast import RayCaster, cells_along


def crossings_m(start_m, end_m, origin_m, direction):
    """Return the length of ray at which each wall is crossed in plan; NaN if it is not."""
    ray = shapely.linestrings([origin_m[:2], origin_m[:2] + 1e5 * direction[:2]])
    points = shapely.intersection(ray, shapely.linestrings(np.stack([start_m, end_m], axis=1)))
    return shapely.distance(shapely.points(origin_m[:2]), points) / np.hypot(*direction[:2])


@pytest.mark.parametrize("seed", range(4))
def test_hits_and_shadows_are_those_of_plain_geometry(seed):
    rng = np.random.default_rng(seed)
    start_m = rng.uniform(-200, 200, (150, 2))
    end_m, top_m = start_m + rng.normal(0, 20, (150, 2)), rng.uniform(5, 90, 150)
    caster = RayCaster(start_m, end_m, top_m)
    # Some clouds lie outside the grid, and some rays run along its lines.
    points_m = np.append(rng.uniform(-300, 300, 2), 2.0) + rng.normal(0, [25, 25, 1], (10, 3))
    azimuth_deg = np.append(rng.uniform(0, 360, 8), [0, 90, 180, 270])
    directions = direction_enu(rng.uniform(1, 60, 12), azimuth_deg)

    depths_m = caster.shadow_depth_m(points_m, directions)
    for point_m, depth_m in zip(points_m, depths_m.T, strict=True):
        reach_m = np.array([crossings_m(start_m, end_m, point_m, each) for each in directions])
        below_top_m = top_m - point_m[2] - reach_m * directions[:, 2:]
        first_m = np.min(reach_m, axis=1, where=below_top_m >= 0, initial=np.inf)
        assert caster.first_hit_m(point_m, directions) == pytest.approx(first_m)
        assert depth_m == pytest.approx(np.fmax.reduce(below_top_m, axis=1, initial=-20))
    assert 0 < (depths_m > 0).mean() < 1


def test_nothing_hides_the_zenith_or_an_empty_map():
    up, point_m = np.array([[0.0, 0.0, 1.0]]), np.array([[0.5, 0.5, 0.0]])
    wall = RayCaster(np.array([[0.0, 1.0]]), np.array([[9.0, 1.0]]), np.array([500.0]))
    empty = RayCaster(np.empty((0, 2)), np.empty((0, 2)), np.empty(0))
    for caster, directions in ((wall, up), (empty, direction_enu(np.ones(1), np.ones(1)))):
        assert np.isinf(caster.first_hit_m(point_m, directions)).all()
        assert (caster.shadow_depth_m(point_m, directions) < 0).all()


def test_a_walk_lists_each_cell_with_where_it_is_entered():
    cells, bounds = np.empty(8, np.intp), np.empty(8)
    count = cells_along(-1.0, 0.25, 1.0, 0.5, 3.75, 4, 3, cells, bounds)
    assert [divmod(cell, 3) for cell in cells[:count]] == [(0, 0), (0, 1), (1, 1), (2, 1), (2, 2)]
    assert bounds[: count + 1].tolist() == [1.0, 1.5, 2.0, 3.0, 3.5, 3.75]
