"""Matches a sequence of looks to a database, each from those before it."""

from dataclasses import dataclass

import numpy as np

from ctxnav_ros.aids.places.index import NEIGHBOURHOOD_STEPS, PlaceIndex
from ctxnav_ros.aids.places.sequence import Paths
from ctxnav_ros.maps.places import Look, PlaceDatabase
from ctxnav_ros.measurements import Array, Indices, Mask

# What the best of some unrelated views reaches: this, plus a multiple of the look-alikes' overlap.
_CHANCE_OVERLAP, _CHANCE_FACTOR = 0.04, 1.2
_COMMON_SHARE = 0.6  # of the look-alikes' overlap is the road, the walls or the robot's own body
_LEAST_USUAL = 0.03
_VOTE_SOFTNESS = 0.15  # evidence for a factor of e in votes
_NEW_VIEW = 0.3  # by how much a descriptor's similarity drops once a view counts in full
_KEPT_NEWNESS = 0.7
_MIN_LEAD, _MIN_FRAMES = 0.7, 3
_CERTAIN_LEAD, _CERTAIN_FRAMES = 1.0, 6


@dataclass(frozen=True, slots=True)
class Match:
    """The best answer for one frame, which may be a poor one."""

    place: int  # one that is well liked, and near to the point below
    point_ecef_m: Array  # the mean of the places that voted for it, at zero height
    scatter_ecef_m2: Array  # their covariance
    gain: float  # this frame's own evidence for the place; 0: no more alike than by chance
    lead: float  # of the votes for it over those against, as evidence
    frames: int  # how many in a row agree

    @property
    def accepted(self) -> bool:
        """Whether this frame, the vote and the frames before all speak for the place."""
        return self.gain > 0 and self.lead >= _MIN_LEAD and self.frames >= _MIN_FRAMES

    @property
    def certain(self) -> bool:
        """Whether it is sure enough to contradict what else is known of the position."""
        return self.accepted and self.lead >= _CERTAIN_LEAD and self.frames >= _CERTAIN_FRAMES


class PlaceMatcher:
    """Knows nothing of where it is but what the looks have shown."""

    def __init__(self, database: PlaceDatabase) -> None:
        self.index = PlaceIndex(database)
        self._paths: Paths | None = None
        self._key = np.zeros(database.descriptors.shape[1], np.float32)
        self._unchanged = 0  # frames since the one that the paths end in

    def forget(self) -> None:
        """Start a new sequence."""
        self._paths = None

    def add(self, look: Look, dt: float = 1.0) -> Match:
        """Match the next look. `dt` is the time since the last one, in any one unit."""
        index, key = self.index, self.index.key(look)
        newness = float(np.clip((1 - key @ self._key) / _NEW_VIEW, 0, 1))
        places, elsewhere = index.candidates(key, self._expected(newness * dt) * index.step_m)
        points = index.points_ecef_m[places] / index.step_m
        gains = _gains(index.overlaps(look, places), elsewhere)
        if self._paths is None:
            paths = Paths.start(points, gains)
        else:
            paths = self._paths.extended(points, gains, dt, newness)
        match = self._vote(paths, places, gains)
        # Only a view that has changed is built upon, or a standstill would blur the evidence.
        if self._paths is None or newness >= _KEPT_NEWNESS:
            self._paths, self._key, self._unchanged = paths, key, 0
        else:
            self._unchanged += 1
        return match

    def _expected(self, dt: float) -> Array:
        """Return where the winner leads, and its best rival, which must get the same chance."""
        if self._paths is None:
            return np.empty((0, 3))
        evidence = self._paths.evidence
        rival = np.where(_with_winner(self._paths), -np.inf, evidence).argmax()
        return self._paths.expected(dt)[[evidence.argmax(), rival]]

    def _vote(self, paths: Paths, places: Indices, gains: Array) -> Match:
        evidence, in_favour = paths.evidence / _VOTE_SOFTNESS, _with_winner(paths)
        total = np.logaddexp.reduce(evidence[in_favour])
        against = np.logaddexp.reduce([*evidence[~in_favour], paths.unmapped / _VOTE_SOFTNESS])
        shares = np.exp(evidence[in_favour] - total)
        points_m = self.index.points_ecef_m[places[in_favour]]
        point_m = np.average(points_m, axis=0, weights=shares)
        gaps_m, winner = points_m - point_m, evidence.argmax()
        central = (shares / 2 - np.linalg.norm(gaps_m, axis=1) / self.index.step_m).argmax()
        return Match(
            place=int(places[in_favour][central]),
            point_ecef_m=point_m,
            scatter_ecef_m2=(shares * gaps_m.T) @ gaps_m,
            gain=float(gains[winner]),
            lead=float(_VOTE_SOFTNESS * (total - against)),
            frames=int(paths.frames[winner] + self._unchanged * (paths.frames[winner] > 1)),
        )


def _gains(overlaps: Array, elsewhere: Mask) -> Array:
    """Return each candidate's evidence. Where all views are alike, a likeness must be greater."""
    usual = max(np.median(overlaps[elsewhere]) if elsewhere.any() else 0.0, _LEAST_USUAL)
    common, chance = _COMMON_SHARE * usual, _CHANCE_OVERLAP + _CHANCE_FACTOR * usual
    return np.log(np.maximum((overlaps - common) / (chance - common), 0.1))


def _with_winner(paths: Paths) -> Mask:
    gaps = paths.points - paths.points[paths.evidence.argmax()]
    return np.asarray(np.linalg.norm(gaps, axis=1) <= NEIGHBOURHOOD_STEPS)
