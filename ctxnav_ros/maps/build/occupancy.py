"""The occupancy of one tile's voxels, by loopy belief propagation over its columns and poses."""

from typing import NamedTuple

import numpy as np

from ctxnav_ros.geodesy import direction_enu
from ctxnav_ros.maps.build import propagation
from ctxnav_ros.maps.build.heights import COMMON, Footprints, clear_beyond, column_priors
from ctxnav_ros.maps.build.propagation import Paths, Singles
from ctxnav_ros.maps.build.satellite_rays import SatelliteRays
from ctxnav_ros.maps.build.tiles import LEVELS, SIDE, VOXEL_M, Tile
from ctxnav_ros.measurements import Array, Indices, Mask

_REACH_M = 150.0
_STEEPEST_DEG = 89.9  # a ray needs a direction in plan
# Were one voxel enough to stop a ray, a few thin pillars would explain every shadow.
_OPACITY = 0.35
_LIKENESS = 0.8
_DRIVEN = 4.0  # log odds against a voxel, for each pose in it
_ASTRAY, _ASTRAY_PER_M = 0.04, 0.015  # share of rays that tell of another path, by pose sigma
_ROUNDS, _SWEEPS, _FOLDS = 3, 4, 4
_POSE_SAY = 0.3  # the rays of a stretch are far from independent
_UNSTATED_M = 2.5  # of error beyond the covariance, such as reflections that last a whole street
_SHIFT = 2  # how many voxels a stretch may move in a round
_SHIFTS = np.mgrid[-_SHIFT : _SHIFT + 1, -_SHIFT : _SHIFT + 1].reshape(2, -1).T
_ALL_COLUMNS = np.arange(SIDE * SIDE)


class Occupancy(NamedTuple):
    """The voxels are indexed east, north and up."""

    probability: Singles
    crossed: Mask  # by a ray
    places: Array  # of the poses, as the map has corrected them


class _Fold(NamedTuple):
    """The rays of some stretches. They send their messages together."""

    paths: Paths
    gain: Array
    stretch: Indices
    sent: Singles


def solve(tile: Tile, seen: SatelliteRays, given: Footprints) -> Occupancy:
    """Settle the map, move each stretch of track to where the others' map puts it, and repeat."""
    track = _Track(tile, seen)
    columns = _Columns(column_priors(tile, given, track.places(), seen.poses["ground_m"]))
    for _ in range(_ROUNDS - 1):
        track.believe(columns.fit_of_shifts(columns.settle(track), track.stretches))
    columns.settle(track)
    shape = SIDE, SIDE, LEVELS
    return Occupancy(
        columns.probability().reshape(shape), columns.crossed.reshape(shape), track.places()
    )


class _Track:
    """The poses. Each stretch of them has an unknown offset, whose prior is their covariance."""

    def __init__(self, tile: Tile, seen: SatelliteRays) -> None:
        poses, self._rays = seen
        self._voxel_m, self._pose = tile.voxel_m(), seen.owners()
        self._stated = tile.points(poses["lat_deg"], poses["lon_deg"])
        self._levels = poses["up_m"] / VOXEL_M
        _, self._stretch, counts = np.unique(
            poses["stretch"], return_inverse=True, return_counts=True
        )
        self.stretches = len(counts)
        sigma_m = poses["sigma_en_m"].astype(float)
        each_m2 = sigma_m[:, :, None] * sigma_m[:, None]
        each_m2[:, [0, 1], [1, 0]] *= poses["correlation_en"][:, None]
        cov_m2 = np.zeros((self.stretches, 2, 2))
        np.add.at(cov_m2, self._stretch, each_m2 / counts[self._stretch, None, None])
        self._information = np.linalg.inv(cov_m2 + np.eye(2) * _UNSTATED_M**2)
        self._offset_m = np.zeros((self.stretches, 2))
        self._sigma_m = np.sqrt(cov_m2.trace(axis1=1, axis2=2) / 2)

    def places(self) -> Array:
        """Return where each pose is believed to be."""
        return np.asarray(self._stated + self._offset_m[self._stretch] / self._voxel_m)

    def driven(self) -> Indices:
        """Return the voxel of each antenna that is within the tile."""
        voxels = np.floor(np.column_stack([self.places(), self._levels])).astype(np.intp)
        within = ((voxels >= 0) & (voxels < (SIDE, SIDE, LEVELS))).all(axis=1)
        return np.asarray(voxels[within] @ (SIDE * LEVELS, LEVELS, 1))

    def fold(self, number: int) -> _Fold:
        """Cast one fold's rays from where their poses are believed to be."""
        chosen = (self._stretch % _FOLDS == number)[self._pose]
        rays, pose = self._rays[chosen], self._pose[chosen]
        elevation_deg = rays["elevation_deg"].astype(float).clip(max=_STEEPEST_DEG)
        directions = direction_enu(elevation_deg, rays["azimuth_deg"].astype(float))
        directions /= (*self._voxel_m, VOXEL_M)
        directions /= np.hypot(*directions.T[:2])[:, None]
        origins = np.column_stack([self.places(), self._levels])[pose]
        paths = propagation.cast(origins, directions, _REACH_M / VOXEL_M, SIDE, LEVELS)

        astray = _ASTRAY + _ASTRAY_PER_M * self._sigma_m[self._stretch[pose]]
        direct = astray + (1 - 2 * astray) / (1 + np.exp(rays["blocked"].astype(float)))
        gain = (direct / (1 - direct) - 1) * clear_beyond(paths.last_level)
        return _Fold(paths, gain, self._stretch[pose], np.ones(len(paths.voxels), np.float32))

    def believe(self, fit: Array) -> None:
        """Take in the log likelihood of each stretch at each of `_SHIFTS` from where it is."""
        offsets_m = self._offset_m[:, None] + _SHIFTS * self._voxel_m
        logs = _POSE_SAY * fit - 0.5 * (offsets_m @ self._information * offsets_m).sum(axis=2)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))[..., None]
        weights /= weights.sum(axis=1, keepdims=True)
        self._offset_m = (weights * offsets_m).sum(axis=1)
        spread_m2 = (weights * (offsets_m - self._offset_m[:, None]) ** 2).sum(axis=1)
        self._sigma_m = np.sqrt(spread_m2.mean(axis=1))


class _Columns:
    """The beliefs about the map, and the messages between neighbours."""

    def __init__(self, prior: Singles) -> None:
        self._prior, self._weights, self._support = prior, prior.copy(), np.ones_like(prior)
        self._heard = np.ones((len(prior), 4, LEVELS + 1), np.float32)
        self._evidence, self._odds = np.zeros((2, len(prior), LEVELS), np.float32)
        self.crossed = np.zeros(self._odds.shape, bool)
        self._active = _ALL_COLUMNS
        propagation.set_odds(self._weights, self._support, _ALL_COLUMNS, self._odds)

    def probability(self) -> Singles:
        """Return that of each voxel being occupied."""
        return self._odds / (1 + self._odds)

    def settle(self, track: _Track) -> list[_Fold]:
        """Hear the rays afresh, a fold at a time. Return them with their messages."""
        folds = [track.fold(number) for number in range(_FOLDS)]
        odds, evidence = self._odds.ravel(), self._evidence.ravel()
        evidence[:] = 0
        np.subtract.at(evidence, track.driven(), _DRIVEN)
        self._update(self._evidence)
        self.crossed[:] = False
        for fold in folds:
            self.crossed.ravel()[fold.paths.voxels] = True
        self._active = np.flatnonzero(self.crossed.any(axis=1))
        for _ in range(_SWEEPS):
            for number, (paths, gain, _, sent) in enumerate(folds):
                propagation.send_from_rays(paths, gain, _OPACITY, odds, sent, evidence)
                self._update(self._evidence, between=number % 2 == 1)
        return folds

    def fit_of_shifts(self, folds: list[_Fold], stretches: int) -> Array:
        """Judge each stretch at each of `_SHIFTS` by a map that lacks its fold's rays."""
        logs = np.zeros((stretches, len(_SHIFTS)))
        shifts = _SHIFTS @ (SIDE * LEVELS, LEVELS)
        for paths, gain, stretch, sent in folds:
            evidence = self._evidence.copy()
            propagation.take_back(paths, sent, evidence.ravel())
            self._update(evidence)
            passes = np.pad(1 - _OPACITY * self.probability().ravel(), shifts.max(), mode="maximum")
            propagation.send_to_poses(paths, gain, stretch, passes, shifts + shifts.max(), logs)
        return logs

    def _update(self, evidence: Singles, *, between: bool = False) -> None:
        propagation.weigh_heights(self._prior, evidence, self._active, self._weights)
        if between:
            propagation.send_between_columns(
                self._weights, COMMON, _LIKENESS, SIDE, self._active, self._heard, self._support
            )
        propagation.set_odds(self._weights, self._support, self._active, self._odds)
