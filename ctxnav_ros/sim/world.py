"""What surrounds the route: a place on Earth, the canyon's buildings and the satellites."""

import math

import numpy as np
import pymap3d
import shapely

from ctxnav_ros import geodesy
from ctxnav_ros.config.section import Vector
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.raycast import Walls
from ctxnav_ros.sim.route import LAP

_EARTH_GM_M3PS2 = 3.986004418e14
_ORBITS = {  # radius in metres, inclination in degrees, planes, satellites per plane
    "G": (26_560e3, 55.0, 6, 5),
    "E": (29_600e3, 56.0, 3, 8),
    "C": (27_906e3, 55.0, 3, 8),
    "R": (25_508e3, 64.8, 3, 8),
}
_BUILDING_DEPTH_M = 22.0
_CLEARANCE_M = 7.0


class Site:
    """The local ENU frame in which the route lies."""

    def __init__(self, origin: Vector) -> None:
        self.origin_ecef_m = geodesy.to_ecef(*origin)
        self.enu_from_ecef = geodesy.enu_from_ecef(*origin[:2])
        self.earth_rate_enu_radps = self.enu_from_ecef[:, 2] * geodesy.EARTH_RATE_RADPS
        sin2 = math.sin(math.radians(origin[0])) ** 2
        self.gravity_mps2 = 9.780327 * (1 + 0.0052792 * sin2) - 3.086e-6 * origin[2]

    def geodetic(self, position_enu_m: Array) -> Vector:
        """Return the latitude, longitude and height of a local position."""
        return geodesy.to_geodetic(self.origin_ecef_m + position_enu_m @ self.enu_from_ecef)

    def geodetics(self, positions_enu_m: Array) -> tuple[Array, Array, Array]:
        """Return the same of many positions, which lie along the last axis."""
        ecef_m = self.origin_ecef_m + positions_enu_m @ self.enu_from_ecef
        lat_deg, lon_deg, height_m = pymap3d.ecef2geodetic(*np.moveaxis(ecef_m, -1, 0))
        return lat_deg, lon_deg, height_m

    def sight_lines(self, position_enu_m: Array, targets_ecef_m: Array) -> tuple[Array, Array]:
        """Return the distance to each target and the ENU unit vector towards it."""
        offsets_m = (targets_ecef_m - self.origin_ecef_m) @ self.enu_from_ecef.T - position_enu_m
        ranges_m = np.linalg.norm(offsets_m, axis=1)
        return ranges_m, offsets_m / ranges_m[:, None]


class Sky:
    """Satellites on circular orbits, spaced as the real systems are."""

    def __init__(self, systems: str, rng: np.random.Generator) -> None:
        sats, orbits = [], []
        for system in systems:
            radius_m, inclination_deg, planes, slots = _ORBITS[system]
            node, phase = rng.uniform(size=2)
            for index in range(planes * slots):
                sats.append(f"{system}{index + 1:02}")
                turns = node + index % planes / planes, phase + index / (planes * slots)
                orbits.append((radius_m, inclination_deg / 360, *turns))
        self.sats = np.array(sats)
        self._radius_m = np.array(orbits)[:, :1]
        self._inclination, self._node, self._phase = np.array(orbits).T[1:] * 2 * np.pi
        self._rate_radps = np.sqrt(_EARTH_GM_M3PS2 / self._radius_m**3)

    def states_ecef(self, time_s: float) -> tuple[Array, Array]:
        """Return every satellite's position and velocity."""
        node = self._node - geodesy.EARTH_RATE_RADPS * time_s
        tilt = np.cos(self._inclination)
        to_node = np.column_stack([np.cos(node), np.sin(node), np.zeros_like(node)])
        to_apex = np.column_stack(
            [-to_node[:, 1] * tilt, to_node[:, 0] * tilt, np.sin(self._inclination)]
        )
        angle = self._phase[:, None] + self._rate_radps * time_s
        position_m = self._radius_m * (np.cos(angle) * to_node + np.sin(angle) * to_apex)
        onward = np.cos(angle) * to_apex - np.sin(angle) * to_node
        spin_mps = position_m[:, [1, 0, 2]] * [1.0, -1.0, 0.0] * geodesy.EARTH_RATE_RADPS
        return position_m, self._radius_m * self._rate_radps * onward + spin_mps


class Blocks(Walls):
    """Buildings of four walls each, which stand on the level of the route."""

    def __init__(self, corners_m: Array, heights_m: Array) -> None:
        """Take each building's corners in anticlockwise order, and its height."""
        ends_m = np.roll(corners_m, -1, axis=1)
        super().__init__(corners_m.reshape(-1, 2), ends_m.reshape(-1, 2), np.repeat(heights_m, 4))
        self._corners_m, self._heights_m = corners_m, heights_m

    def building_map(self, site: Site) -> BuildingMap:
        """Return them as a map that is exactly right."""
        lat_deg, lon_deg, _ = site.geodetics(np.pad(self._corners_m, ((0, 0), (0, 0), (0, 1))))
        footprints = shapely.polygons(np.stack([lon_deg, lat_deg], axis=-1))
        absolute = np.zeros(len(footprints), bool)
        return BuildingMap("the simulated buildings", footprints, self._heights_m, absolute)


def canyon_walls(rng: np.random.Generator) -> Blocks:
    """Return the walls of tall blocks, with gaps between them, on both sides of the canyon."""
    from_m, to_m = LAP.zone_m(ContextLabel.URBAN_CANYON)
    street_m = LAP.path_at(np.arange(from_m, to_m))[0][:, :2]
    outlines, tops_m = [], []
    for side in (1.0, -1.0):
        at_m = from_m
        while at_m + (width_m := rng.uniform(22.0, 45.0)) < to_m:
            centre_m, yaw_rad, _ = LAP.path_at(np.array([at_m + width_m / 2]))
            cos, sin = math.cos(yaw_rad[0]), math.sin(yaw_rad[0])
            axes = np.array([[cos, sin], [-sin, cos]])
            half_m = np.array([width_m, _BUILDING_DEPTH_M]) / 2
            middle_m = centre_m[0, :2] + side * (rng.uniform(9.0, 18.0) + half_m[1]) * axes[1]
            outside_m = np.abs((street_m - middle_m) @ axes.T) - half_m
            if outside_m.max(axis=1).min() > _CLEARANCE_M:
                outlines.append(middle_m + half_m * [[-1, -1], [1, -1], [1, 1], [-1, 1]] @ axes)
                tops_m.append(rng.uniform(20.0, 70.0))
            at_m += width_m + rng.uniform(2.0, 10.0)
    return Blocks(np.array(outlines), np.array(tops_m))
