"""Turns a hypothesis into a fix from one frame alone: sub-pixel alignment, and its uncertainty."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from ctxnav_ros.aids.aerial.cues import Field, Look, as_field, as_parts, orientations
from ctxnav_ros.aids.aerial.hypothesis import Hypothesis, untilted
from ctxnav_ros.aids.aerial.view import Pose
from ctxnav_ros.measurements import Array

_STEPS = 3
_SMOOTH_PX = 0.8  # widens the peak, so that Newton's method reaches it
_BLOCK_PX = 16  # errors within a block are taken as one
_MAX_SHIFT_PX = 4.0  # of a typical cell; any further and it is another peak


class Alignment(NamedTuple):
    """The camera's pose, with the tilt that was still in the view taken out."""

    pose: Pose
    tilt: complex
    cov_m2: Array  # of east and north
    log_height_sigma: float
    yaw_sigma_rad: float
    tilt_variance: float  # per axis


def align(look: Look, hypothesis: Hypothesis, tilt_sigma_rad: float) -> Alignment | None:
    """Maximize the agreement of orientations over shift, scale, yaw and tilt, if it has a peak.

    The curvature comes from products of the view's gradients with the map's, so that detail which
    only one of them has adds nothing. The scatter of the blocks' pulls gives the covariance.
    """
    view, patch, pose, tilt = look.view, hypothesis.patch, hypothesis.pose, hypothesis.tilt
    rows, columns = np.indices(view.seen.shape, np.float32)
    points = view.points(columns, rows).astype(np.complex64)
    seen = _smooth(look.field(hypothesis.map_px(view)))
    # How a cell moves with each unknown: shift right and forward, scale, yaw and the two tilts.
    p = points[::2, ::2].ravel()
    one = np.ones_like(p)
    moves = np.array([one, 1j * one, p, 1j * p, -p * p.real, -p * p.imag]) / np.float32(view.step)
    blocks = (rows // _BLOCK_PX * 64 + columns // _BLOCK_PX)[::2, ::2].ravel().astype(np.intp)
    seen_slopes = _slopes(seen, moves)
    prior = np.diag([0, 0, 0, 0, 1, 1]) / tilt_sigma_rad**2
    total = np.zeros(6)
    for _ in range(_STEPS):
        factor = np.complex64(cmath.exp(pose.shape) / patch.window.metres_per_px)
        pixels = factor * untilted(points, tilt) + np.complex64(patch.pixel(pose.position_m))
        x, y = pixels.real - 0.5, -pixels.imag - 0.5
        present = cv2.remap(patch.present.view(np.uint8), x, y, cv2.INTER_NEAREST) > 0
        grey = np.asarray(cv2.remap(patch.grey, x, y, cv2.INTER_LINEAR))
        mapped = _smooth(orientations(grey, present & view.seen))
        slopes = _slopes(mapped, moves)
        pulls = ((slopes + seen_slopes) * (seen - mapped)[::2, ::2].ravel().conj()).real / 2
        by_block = np.array([np.bincount(blocks, pull) for pull in pulls])
        curvature = (slopes.view(np.float32) @ seen_slopes.view(np.float32).T).astype(float)
        curvature, scatter = (curvature + curvature.T) / 2, by_block @ by_block.T
        if np.linalg.eigvalsh(curvature[:4, :4])[0] <= 0:
            return None
        noise = np.trace(np.linalg.solve(curvature[:4, :4], scatter[:4, :4])) / 4
        if np.linalg.eigvalsh(curvature + noise * prior)[0] <= 0:
            return None
        inverse = np.linalg.inv(curvature + noise * prior)
        leaning = noise * prior[:, 4:] @ (tilt.real, tilt.imag)
        step = inverse @ (by_block.sum(axis=1) - leaning)
        total += step
        shift, change, lean = step.view(complex).tolist()
        pose = Pose(pose.position_m + cmath.exp(pose.shape) * shift, pose.shape + change)
        tilt += lean
        if np.abs(total @ moves).mean() > _MAX_SHIFT_PX:
            return None
    cov = inverse @ (scatter + noise**2 * prior) @ inverse
    factor_m = cmath.exp(pose.shape)
    turn = np.array([[factor_m.real, -factor_m.imag], [factor_m.imag, factor_m.real]])
    to_position = np.hstack([turn, np.zeros((2, 2)), turn])
    return Alignment(
        Pose(pose.position_m + factor_m * tilt, pose.shape),
        tilt,
        to_position @ cov @ to_position.T,
        math.sqrt(cov[2, 2]),
        math.sqrt(cov[3, 3]),
        (cov[4, 4] + cov[5, 5]) / 2,
    )


def _smooth(field: Field) -> Field:
    return as_field(cv2.GaussianBlur(as_parts(field), (0, 0), _SMOOTH_PX))


def _slopes(field: Field, moves: np.ndarray) -> Field:
    """Return how every other cell of a field changes with each unknown."""
    right = as_field(cv2.Sobel(as_parts(field), cv2.CV_32F, 1, 0, ksize=1, scale=0.5))
    up = as_field(cv2.Sobel(as_parts(field), cv2.CV_32F, 0, 1, ksize=1, scale=-0.5))
    return np.asarray(moves.real * right[::2, ::2].ravel() + moves.imag * up[::2, ::2].ravel())
