"""The shadow matcher's buildings and particles for RViz, built only while someone subscribes."""

import math
from typing import Any

import numpy as np
from sensor_msgs.msg import NavSatFix
from visualization_msgs.msg import Marker, MarkerArray

from ctxnav_ros.aids.shadow.matcher import ShadowMatcher
from ctxnav_ros.maps.buildings import ANTENNA_M
from ctxnav_ros.maps.neighbourhood import Neighbourhood, wall_ends
from ctxnav_ros.measurements import Array
from ctxnav_ros.nodes.publishers.markers import colour, drawing, points
from ctxnav_ros.nodes.stage import StageNode
from ctxnav_ros.results import Whereabouts
from ctxnav_ros.ros.frames.map_frame import MapFrame
from ctxnav_ros.ros.messages import DATUM_TOPIC

_PARTICLES_PERIOD_S, _WALLS_PERIOD_S = 0.5, 5.0
_MAX_WALLS = 2000  # each point costs microseconds that matching needs
_LOWEST_WALL_M = 3.0
_TWO_TRIANGLES = [0, 1, 2, 2, 1, 3]  # of a wall's two feet and two tops


class ShadowMarkers:
    """Draws in the map frame, once that has an origin."""

    def __init__(self, node: StageNode) -> None:
        self._node, self._config = node, node.config.ros
        self._output = node.publisher(MarkerArray, "shadow/markers", depth=5)
        self._frame: MapFrame | None = None
        self._particles_s = self._walls_s = -math.inf
        node.listen(NavSatFix, DATUM_TOPIC, self._on_datum, latched=True)

    def show(self, matcher: ShadowMatcher, where: Whereabouts) -> None:
        """Update the markers, each at its own rate."""
        near, frame, utc_s = matcher.neighbourhood, self._frame, where.utc_s
        is_due = abs(utc_s - self._particles_s) >= _PARTICLES_PERIOD_S
        if not (is_due and near and frame and self._output.get_subscription_count()):
            return
        self._particles_s = utc_s
        here_m = np.append(near.plane.from_geodetic(where.lat_deg, where.lon_deg), where.height_m)
        robot_m = frame.to_map(where.lat_deg, where.lon_deg, where.height_m)
        robot_m[2] *= not self._config.two_d_mode
        map_from_plane = frame.map_from_enu(where.lat_deg, where.lon_deg)

        def marker(name: str, kind: int, size_m: float, tint: Any, rows_m: Array) -> Any:
            made = drawing(name, kind, size_m)
            made.header = self._node.encoder.header(utc_s, self._config.map_frame)
            made.points, made.color = points((rows_m - here_m) @ map_from_plane.T + robot_m), tint
            made.action = Marker.ADD if len(rows_m) else Marker.DELETE
            return made

        cloud_m = matcher.particles()
        markers = [marker("particles", Marker.POINTS, 0.3, colour(0.3, 0.9, 1.0), cloud_m)]
        if abs(utc_s - self._walls_s) >= _WALLS_PERIOD_S:
            self._walls_s, grey = utc_s, colour(0.7, 0.72, 0.76, 0.45)
            walls_m = _triangles_m(near, here_m)
            markers.append(marker("buildings", Marker.TRIANGLE_LIST, 1.0, grey, walls_m))
        self._output.publish(MarkerArray(markers=markers))

    def _on_datum(self, message: Any) -> None:
        if datum := self._node.decoder.datum(message):
            self._frame, self._walls_s = MapFrame(datum), -math.inf


def _triangles_m(near: Neighbourhood, here_m: Array) -> Array:
    """Return the nearest walls. A model gives no ground, so they stand just below the robot."""
    start_m, end_m, building = wall_ends(near.footprints)
    nearest = np.linalg.norm((start_m + end_m) / 2 - here_m[:2], axis=1).argsort()[:_MAX_WALLS]
    top_m = near.roof_m[building[nearest]]
    foot_m = np.minimum(here_m[2] - ANTENNA_M, top_m - _LOWEST_WALL_M)
    corners_m = [
        np.column_stack([side_m[nearest], height_m])
        for height_m in (foot_m, top_m)
        for side_m in (start_m, end_m)
    ]
    return np.stack(corners_m, axis=1)[:, _TWO_TRIANGLES].reshape(-1, 3)
