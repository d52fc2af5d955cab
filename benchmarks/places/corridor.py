"""A rendered corridor: alike from end to end, but for its doors and a few pictures."""

import cv2
import numpy as np

from ctxnav_ros.vision.images import Image

_SIZE_PX, _FOCAL_PX = (320, 240), 240.0
_HALF_WIDTH_M, _HEIGHT_M, _EYE_M = 1.2, 2.6, 1.2
_PX_PER_M = 40
_BEYOND_M = 30.0  # of the route's end, which the last frames look into
_LAMPS_APART_M = 3.0


class Corridor:
    """Corridors of different seeds belong to one building: the same floor, lamps and doors."""

    def __init__(self, seed: int, length_m: float) -> None:
        rng, columns = np.random.default_rng(seed), _px(length_m + _BEYOND_M)
        floor = np.full((_px(_HEIGHT_M), columns, 3), 110, np.uint8)
        floor[:: _px(0.6)] = floor[:, :: _px(0.6)] = 85
        ceiling = np.full_like(floor, 205)
        for column in range(0, columns, _px(_LAMPS_APART_M)):
            ceiling[_px(0.9) : _px(1.5), column : column + _px(1.0)] = 255
        surfaces = [_wall(columns, rng), _wall(columns, rng), ceiling, floor]
        self._texture = cv2.GaussianBlur(np.vstack(surfaces), (0, 0), 0.7)

    def view(self, along_m: float, right_m: float, rng: np.random.Generator) -> Image:
        """Return a frame from a camera that sways a little and sets its own exposure."""
        width, height = _SIZE_PX
        pixels = np.meshgrid(np.arange(width) - width / 2, np.arange(height) - height / 2)
        rays = np.dstack([*pixels, np.full((height, width), _FOCAL_PX)])
        turn, _ = cv2.Rodrigues(rng.normal(0, [0.015, 0.05, 0.015]))
        right, down, ahead = np.moveaxis(rays @ turn.T, 2, 0)
        to_wall = (np.copysign(_HALF_WIDTH_M, right) - right_m) / right
        to_level = np.where(down > 0, _EYE_M, _EYE_M - _HEIGHT_M) / down
        reach, on_wall = np.minimum(to_wall, to_level), to_wall < to_level
        across_m = np.where(
            on_wall, _HEIGHT_M - _EYE_M + reach * down, _HALF_WIDTH_M + right_m + reach * right
        )
        surface = np.where(on_wall, right > 0, 2 + (down > 0))
        spots = np.dstack([along_m + reach * ahead, across_m + _HEIGHT_M * surface]) * _PX_PER_M
        view = cv2.remap(self._texture, spots.astype(np.float32), None, cv2.INTER_LINEAR)
        light = rng.uniform(0.75, 1.1) * np.exp(-reach * ahead / _BEYOND_M)
        noisy = light[..., None] * view + rng.normal(0, 3, (height, width, 1))
        return np.asarray(noisy.clip(0, 255), np.uint8)


def _wall(columns: int, rng: np.random.Generator) -> Image:
    wall = np.full((_px(_HEIGHT_M), columns, 3), (175, 190, 200), np.uint8)
    wall[-_px(0.12) :] = 70
    left = 0
    while (left := left + _px(rng.uniform(1.5, 4.5))) < columns - _px(1.5):
        if rng.random() < 0.55:
            corners = (left, _px(0.55)), (left + _px(0.95), len(wall))
            cv2.rectangle(wall, *corners, (60, 100, 140), cv2.FILLED)
            cv2.rectangle(wall, *corners, (40, 40, 40), 2)
            cv2.circle(wall, (left + _px(0.15), _px(1.6)), 2, (220, 220, 220), cv2.FILLED)
        else:
            top, width, height = map(_px, rng.uniform([0.5, 0.4, 0.4], [1.1, 1.4, 1.2]))
            picture = rng.integers(20, 255, (*rng.integers(1, 7, 2), 3), np.uint8)
            wall[top : top + height, left : left + width] = cv2.resize(
                picture, (width, height), interpolation=cv2.INTER_NEAREST
            )
    return wall


def _px(metres: float) -> int:
    return round(metres * _PX_PER_M)
