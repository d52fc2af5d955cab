"""The buildings around a place, in metres. Only these are ever cast against."""

import numpy as np
import shapely

from ctxnav_ros import geodesy
from ctxnav_ros.maps.buildings import BuildingMap, Shapes
from ctxnav_ros.maps.raycast import RayCaster
from ctxnav_ros.measurements import Array, Indices, Mask

RADIUS_M = 700.0  # at this distance a roof must be 120 m high to reach 10 degrees
_METRES_PER_DEGREE = 110_500.0  # of latitude, at the least


class City:
    """A building model, indexed so that a neighbourhood costs the same in any size of it."""

    def __init__(self, buildings: BuildingMap) -> None:
        self.buildings = buildings
        self._footprints = shapely.STRtree(buildings.footprints)
        self._roads = shapely.STRtree(buildings.roads)

    def covers(self, lat_deg: float, lon_deg: float) -> bool:
        """Tell whether any building is near enough to matter."""
        return bool(self._footprints.query(_boxes(lat_deg, lon_deg)).size)

    def around(self, lat_deg: float, lon_deg: float, ground_m: float) -> "Neighbourhood":
        """Return the buildings near a place, where the ground has this ellipsoid height."""
        boxes, buildings = _boxes(lat_deg, lon_deg), self.buildings
        near = np.unique(self._footprints.query(boxes)[1])
        absolute = buildings.absolute[near]
        return Neighbourhood(
            geodesy.Plane(lat_deg, lon_deg),
            buildings.footprints[near],
            buildings.roof_m[near] + np.where(absolute, 0.0, ground_m),
            buildings.roads[np.unique(self._roads.query(boxes)[1])],
            absolute=2 * absolute.sum() > len(near),
        )


class Neighbourhood:
    """Points are east and north on `plane`, and height over the ellipsoid."""

    def __init__(
        self, plane: geodesy.Plane, footprints: Shapes, roof_m: Array, roads: Shapes, absolute: bool
    ) -> None:
        """`absolute` tells that most roofs were stated as altitudes, and not over the ground."""
        self.plane, self.roof_m, self.absolute = plane, roof_m, absolute
        self.footprints, self._roads = (
            shapely.transform(shapes, lambda points: plane.from_geodetic(*points.T[::-1]))
            for shapes in (footprints, roads)
        )
        self._bounds_m = shapely.bounds(self.footprints)
        start_m, end_m, building = wall_ends(self.footprints)
        self.caster = RayCaster(start_m, end_m, roof_m[building])

    def inside(self, points_m: Array) -> Mask:
        """Tell which points are within a building."""
        low_m, high_m = points_m[:, :2].min(axis=0), points_m[:, :2].max(axis=0)
        near = ((self._bounds_m[:, :2] < high_m) & (self._bounds_m[:, 2:] > low_m)).all(axis=1)
        footprints = self.footprints[near]
        shapely.prepare(footprints)
        within = shapely.contains_xy(footprints[:, None], points_m[:, 0], points_m[:, 1])
        inside: Mask = (within & (points_m[:, 2] < self.roof_m[near, None])).any(axis=0)
        return inside

    def road_distance_m(self, points_m: Array, reach_m: float) -> Array:
        """Return how far each point is from a road's centreline, or `reach_m` if that is less."""
        box = *points_m[:, :2].min(axis=0) - reach_m, *points_m[:, :2].max(axis=0) + reach_m
        near = shapely.get_parts(shapely.clip_by_rect(self._roads, *box))
        if not len(near):
            return np.full(len(points_m), reach_m)
        distance_m = shapely.distance(shapely.multilinestrings(near), shapely.points(points_m))
        return np.asarray(np.minimum(distance_m, reach_m), float)


def wall_ends(footprints: Shapes) -> tuple[Array, Array, Indices]:
    """Return the start and the end of every wall, and which footprint it belongs to."""
    rings, footprint = shapely.get_rings(footprints, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    joined = (ring[1:] == ring[:-1]) & (corners[1:] != corners[:-1]).any(axis=1)
    return corners[:-1][joined], corners[1:][joined], footprint[ring[1:][joined]]


def _boxes(lat_deg: float, lon_deg: float) -> Shapes:
    """Return the square around a place, and its copies across the 180th meridian."""
    tall_deg = RADIUS_M / _METRES_PER_DEGREE
    wide_deg = tall_deg / max(np.cos(np.radians(lat_deg)), 1e-3)
    middle_deg = lon_deg + np.array([-360.0, 0.0, 360.0])
    boxes: Shapes = shapely.box(
        middle_deg - wide_deg, lat_deg - tall_deg, middle_deg + wide_deg, lat_deg + tall_deg
    )
    return boxes
