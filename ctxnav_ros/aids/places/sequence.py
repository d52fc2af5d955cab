"""Follows the candidates from frame to frame, so that a route counts for more than one view."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ctxnav_ros.measurements import Array, Indices

# Evidence is a sum of logarithms of overlaps over chance. Lengths are in steps of the database.
_MEMORY = 0.9  # share of the evidence that outlasts a new view
_SWERVE_COST = 0.06  # of missing the expected position by one tolerance
_LEAST_NEWNESS = 0.1
_JUMP_COST = 1.2  # of starting anywhere else
_TOLERANCE_STEPS, _TOLERANCE_SHARE = 1.0, 0.3  # the share is of the way since the last frame
_AGREEING_TOLERANCES = 3.0
_FIRST_STRIDE_STEPS = 12.0  # the longest that a path may begin with
_VELOCITY_GAIN = 0.3


@dataclass(frozen=True, slots=True)
class Paths:
    """For each candidate of one frame, the likeliest way to it through the frames before."""

    points: Array
    velocities: Array
    evidence: Array
    frames: Indices  # how many in a row agree with each other
    unmapped: float  # the evidence for being at none of the places

    @classmethod
    def start(cls, points: Array, gains: Array) -> Self:
        """Return the paths of a first frame."""
        return cls(points, np.zeros_like(points), gains, np.ones(len(points), int), 0.0)

    def expected(self, dt: float) -> Array:
        """Return where each path leads."""
        return self.points + dt * self.velocities

    def extended(self, points: Array, gains: Array, dt: float, newness: float) -> "Paths":
        """Return the paths to a new frame's candidates.

        A view with no `newness` adds no evidence, and says that the camera has not moved.
        """
        strides = newness * dt * np.linalg.norm(self.velocities, axis=1)
        tolerances = _TOLERANCE_STEPS + _TOLERANCE_SHARE * strides
        tolerances[self.frames == 1] = _FIRST_STRIDE_STEPS / _AGREEING_TOLERANCES
        misses = points[:, None] - self.expected(newness * dt)
        swerves = np.linalg.norm(misses, axis=2) / tolerances
        kept = _MEMORY**newness
        carried = kept * self.evidence - _SWERVE_COST * swerves**2 / max(newness, _LEAST_NEWNESS)
        carried[swerves > _AGREEING_TOLERANCES] = -np.inf
        link = np.arange(len(points)), carried.argmax(axis=1)
        afresh = kept * max(self.evidence.max(), self.unmapped) - _JUMP_COST
        linked = carried[link] > afresh

        frames = self.frames[link[1]]
        gain = np.maximum(1 / frames, _VELOCITY_GAIN)[:, None]
        velocities = self.velocities[link[1]] + gain * misses[link] / dt
        return Paths(
            points,
            velocities * linked[:, None],
            np.maximum(carried[link], afresh) + newness * gains,
            1 + frames * linked,
            max(kept * self.unmapped, afresh),
        )
