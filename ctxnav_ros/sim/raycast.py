"""Blockage and single specular reflections among vertical walls."""

from dataclasses import dataclass

import numpy as np

from ctxnav_ros.maps.raycast import SKIN_M, RayCaster
from ctxnav_ros.measurements import Array, Indices, Mask


@dataclass(frozen=True, slots=True)
class Paths:
    """How each satellite's signal reaches the antenna."""

    direct: Mask
    wall: Indices  # the wall of the shortest clear reflection; -1: there is none
    extra_m: Array  # how much longer that reflection is than the direct path; 0 without one
    arrival: Array  # unit vector from the antenna to the reflection, or else to the satellite


@dataclass(frozen=True, slots=True)
class Skyline:
    """The wall that reaches highest in each of equal sectors, anticlockwise from east."""

    slope: Array  # tangent of its top's elevation; 0: there is none
    wall: Indices
    distance_m: Array
    along_m: Array  # from the wall's start


class Walls(RayCaster):
    """Walls that also reflect, and can be drawn. Each faces to the right of start-to-end."""

    def __init__(self, start_m: Array, end_m: Array, top_m: Array) -> None:
        super().__init__(start_m, end_m, top_m)
        along_m = np.pad(end_m - start_m, ((0, 0), (0, 1)))
        self._length_m = np.linalg.norm(along_m, axis=1)
        self._along = along_m / self._length_m[:, None]
        self._normal = np.cross(self._along, [0.0, 0.0, 1.0])
        self._normal_offset_m = np.einsum("ij,ij->i", self._normal[:, :2], start_m)
        self._along_offset_m = np.einsum("ij,ij->i", self._along[:, :2], start_m)
        self._ends_m = np.array([start_m, end_m])
        self._top_m = top_m

    def trace(self, antenna_m: Array, directions: Array) -> Paths:
        """Return the paths from far satellites, given a unit vector towards each."""
        direct = np.isinf(self.first_hit_m(antenna_m[None], directions))

        # Off a wall, a satellite is seen in its own direction mirrored in that wall.
        depth_m = self._normal @ antenna_m - self._normal_offset_m
        facing = directions @ self._normal.T
        with np.errstate(divide="ignore", invalid="ignore"):
            reach_m = np.where(facing > 0, depth_m / facing, -1.0)
        sat, wall = np.nonzero(self._on_wall(antenna_m[None], directions, reach_m))
        reach_m, facing = reach_m[sat, wall], facing[sat, wall]
        mirrored = directions[sat] - 2 * facing[:, None] * self._normal[wall]
        clear = self.first_hit_m(antenna_m[None], mirrored) > reach_m - SKIN_M
        bounce_m = antenna_m + reach_m[:, None] * mirrored
        clear &= np.isinf(self.first_hit_m(bounce_m, directions[sat]))

        extra_m = 2 * depth_m[wall] * facing
        by_length = np.flatnonzero(clear)[np.argsort(extra_m[clear])]
        reflected, first = np.unique(sat[by_length], return_index=True)
        best = by_length[first]
        count = len(directions)
        paths = Paths(direct, np.full(count, -1), np.zeros(count), directions.copy())
        paths.wall[reflected] = wall[best]
        paths.extra_m[reflected] = extra_m[best]
        paths.arrival[reflected] = mirrored[best]
        return paths

    def skyline(self, eye_m: Array, sectors: int) -> Skyline:
        """Return what hides the sky. Only the sectors that a wall spans are cast against it."""
        east_m, north_m = np.moveaxis(self._ends_m - eye_m[:2], 2, 0)
        start, end = np.arctan2(north_m, east_m) * sectors / (2 * np.pi)
        span = (end - start + sectors / 2) % sectors - sectors / 2
        first, last = np.ceil(np.sort([start, start + span], axis=0)).astype(np.intp)
        wall = np.repeat(np.arange(len(first)), last - first)
        sector = (np.arange(len(wall)) + (last - np.cumsum(last - first))[wall]) % sectors

        angle_rad = 2 * np.pi * sector / sectors
        rays = np.column_stack([np.cos(angle_rad), np.sin(angle_rad)])
        gap_m = np.abs(self._normal_offset_m - self._normal @ eye_m)[wall]
        closing = np.abs(np.einsum("ij,ij->i", rays, self._normal[wall, :2]))
        distance_m = (gap_m + SKIN_M) / (closing + SKIN_M)
        slope = (self._top_m[wall] - eye_m[2]) / distance_m

        skyline = Skyline(np.zeros(sectors), np.zeros(sectors, np.intp), *np.zeros((2, sectors)))
        np.maximum.at(skyline.slope, sector, slope)
        best = slope == skyline.slope[sector]
        sector, wall, distance_m = sector[best], wall[best], distance_m[best]
        hit_m = eye_m[:2] + distance_m[:, None] * rays[best]
        skyline.wall[sector], skyline.distance_m[sector] = wall, distance_m
        skyline.along_m[sector] = np.linalg.norm(hit_m - self._ends_m[0, wall], axis=1)
        return skyline

    def _on_wall(self, origins_m: Array, directions: Array, reach_m: Array) -> Mask:
        """Tell, per ray and wall, whether the point `reach_m` ahead is within the wall's edges."""
        along_m = origins_m @ self._along.T + reach_m * (directions @ self._along.T)
        along_m -= self._along_offset_m
        height_m = origins_m[:, 2:] + reach_m * directions[:, 2:]
        within = (along_m >= 0) & (along_m <= self._length_m) & (height_m <= self._top_m)
        hit: Mask = within & (reach_m > SKIN_M)
        return hit
