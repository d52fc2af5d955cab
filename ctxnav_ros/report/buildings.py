"""The buildings that the report's map shows."""

import numpy as np
import shapely

from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.measurements import Array, Indices

MAX_CORNERS = 60_000

_REACH_DEG = 0.003  # of latitude: about 330 m
_SHADES_FROM_M = (15.0, 40.0)
_TRACK_POINTS = 4_000


def outlines_near(buildings: BuildingMap, track_deg: Array, ground_m: float) -> list[Array]:
    """Return the outlines of the low, middling and tall buildings that are nearest to a track.

    Rows are longitude and latitude, and a row of NaN ends each ring. Courtyards wind the other way.
    """
    track_deg = track_deg[np.isfinite(track_deg[:, 0])]
    track_deg = track_deg[:: 1 + len(track_deg) // _TRACK_POINTS]
    stretch = np.array([np.cos(np.radians(track_deg[0, 1])), 1.0])  # makes degrees isotropic
    boxes = shapely.box(
        *(track_deg - _REACH_DEG / stretch).T, *(track_deg + _REACH_DEG / stretch).T
    )
    near = np.unique(shapely.STRtree(buildings.footprints).query(boxes)[1])
    centres = shapely.get_coordinates(shapely.centroid(buildings.footprints[near]))
    (found, _), apart = shapely.STRtree(shapely.points(track_deg * stretch)).query_nearest(
        shapely.points(centres * stretch), return_distance=True, all_matches=False
    )
    near = near[found[np.argsort(apart)]]
    near = near[shapely.get_num_coordinates(buildings.footprints[near]).cumsum() <= MAX_CORNERS]
    height_m = buildings.roof_m[near] - ground_m * buildings.absolute[near]
    shades = np.digitize(height_m, _SHADES_FROM_M)
    return [_lines(near[shades == shade], buildings) for shade in range(len(_SHADES_FROM_M) + 1)]


def _lines(rows: Indices, buildings: BuildingMap) -> Array:
    rings = shapely.get_rings(shapely.get_parts(shapely.normalize(buildings.footprints[rows])))
    ends = shapely.get_num_coordinates(rings).cumsum()
    lines: Array = np.insert(shapely.get_coordinates(rings), ends, np.nan, axis=0)
    return lines
