"""Renders what a level, equidistant 180 degree camera sees: sky, facades, leaves or a roof."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.raycast import Skyline, Walls
from ctxnav_ros.vision.images import Image

SIZE_PX = 512

_Floats = NDArray[np.float32]

# The view is painted as a panorama, a row per elevation from the zenith down and a column per
# bearing anticlockwise from east, and then bent into the lens's circle.
_ROWS, _COLUMNS = 180, 720
_SLOPE = np.tan(np.radians(90 - (np.arange(_ROWS, dtype=np.float32) + 0.5) * 90 / _ROWS))[:, None]
_BEARING_RAD = np.arange(_COLUMNS, dtype=np.float32) * np.float32(2 * np.pi / _COLUMNS)
_RADIUS_PX = SIZE_PX / 2 - 4
_RIGHT_PX, _DOWN_PX = np.meshgrid(*[np.arange(SIZE_PX, dtype=np.float32) - (SIZE_PX - 1) / 2] * 2)
_ROW_OF_PIXEL = np.hypot(_RIGHT_PX, _DOWN_PX) * (_ROWS / _RADIUS_PX) - 0.5
# Seen from below, anticlockwise on the ground runs from the image's top to its right.
_TURNS_OF_PIXEL = np.arctan2(_RIGHT_PX, -_DOWN_PX) / np.float32(2 * np.pi) % 1
_INSIDE = (_ROW_OF_PIXEL < _ROWS - 0.5).astype(np.uint8)

# All colours are blue, green, red.
_ZENITH, _HAZE, _CLOUD = (222, 164, 112), (238, 218, 198), (246, 243, 240)
_FACADES = np.array(
    [(120, 138, 158), (148, 150, 152), (88, 102, 142), (138, 160, 176), (104, 100, 98)]
)
_GLASS, _LAMP = (72, 62, 54), (225, 245, 252)
_STOREY_M, _BAY_M = 3.2, 3.0
_HEDGE_SLOPE = 0.07
_CANOPY_M, _ROOF_M = 9.0, 4.0


def _noise(seed: int, smoothness: float) -> Image:
    """Return a tile with detail of all sizes, and all levels equally often."""
    frequency = np.hypot(np.fft.fftfreq(256)[:, None], np.fft.rfftfreq(256)) + 0.01
    white = np.fft.rfft2(np.random.default_rng(seed).standard_normal((256, 256)))
    ranks = np.fft.irfft2(white / frequency**smoothness).ravel().argsort().argsort()
    return (ranks // 256).astype(np.uint8).reshape(256, 256)


_CLOUDS, _LEAVES = _noise(0, 2.2), _noise(1, 1.4)


def render(
    walls: Walls, eye_m: Array, yaw_rad: float, context: ContextLabel = ContextLabel.OPEN_SKY
) -> Image:
    """Return the frame of a camera whose image top points `yaw_rad` anticlockwise from east."""
    if context is ContextLabel.DEEP_INDOOR:
        panorama = _roof(eye_m)
    else:
        panorama = _SKY.copy()
        _paint_facades(panorama, walls.skyline(eye_m, _COLUMNS))
    if context is ContextLabel.DENSE_FOREST:
        density = _sample(_LEAVES, 6 * _overhead_m(eye_m, _CANOPY_M))
        cv2.copyTo(_FOLIAGE, (density > 45 * np.minimum(_SLOPE, 1.0)).astype(np.uint8), panorama)
    columns = (_TURNS_OF_PIXEL + np.float32(yaw_rad / (2 * np.pi) % 1)) * _COLUMNS
    rows = np.clip(_ROW_OF_PIXEL, 0, _ROWS - 1)
    bent = cv2.remap(panorama, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return np.asarray(cv2.copyTo(bent, _INSIDE), np.uint8)


def _overhead_m(eye_m: Array, height_m: float) -> _Floats:
    """Return east and north of where each ray meets a plane above, bent down at the horizon."""
    reach_m = height_m / (_SLOPE + 0.25)
    offsets_m = np.array([reach_m * np.cos(_BEARING_RAD), reach_m * np.sin(_BEARING_RAD)])
    return np.asarray(offsets_m + eye_m[:2, None, None], np.float32)


def _sample(tile: Image, places: _Floats) -> Image:
    x, y = places % 256
    return np.asarray(cv2.remap(tile, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP), np.uint8)


def _paint_facades(panorama: Image, skyline: Skyline) -> None:
    colours = _FACADES[skyline.wall // 4 % len(_FACADES)] * (0.75 + skyline.wall % 4 / 10)[:, None]
    facades = np.tile(colours.astype(np.uint8), (_ROWS, 1, 1))
    storeys = _SLOPE * (skyline.distance_m / _STOREY_M).astype(np.float32)
    windows = (storeys - np.floor(storeys) < 0.5) & (skyline.along_m / _BAY_M % 1 > 0.35)
    facades[windows] = _GLASS
    cv2.copyTo(facades, (skyline.slope > _SLOPE).astype(np.uint8), panorama)


def _roof(eye_m: Array) -> Image:
    place_m = _overhead_m(eye_m, _ROOF_M)
    seams = (place_m % 2.0 < 0.12).any(axis=0)
    level = (105 + _sample(_LEAVES, place_m * 9) // 8 - 45 * seams).astype(np.uint8)
    panorama = np.dstack([level, level + 14, level + 26])
    panorama[(np.abs(place_m % 6.0 - 3.0) < [[[0.6]], [[0.15]]]).all(axis=0)] = _LAMP
    return panorama


def _backdrops() -> tuple[Image, Image]:
    """Return the panoramas of unbroken foliage, and of the sky above a far line of trees."""
    light = _sample(_LEAVES, _overhead_m(np.zeros(3), 420.0))[..., None] / 255
    foliage = ((16, 34, 22) + light**2 * (50, 105, 84)).astype(np.uint8)
    clear = _ZENITH + np.subtract(_HAZE, _ZENITH) / (1 + 3 * _SLOPE[..., None])
    cover = np.clip(_sample(_CLOUDS, _overhead_m(np.zeros(3), 50.0)) / 150 - 0.9, 0, 1)[..., None]
    sky = (clear + cover * (_CLOUD - clear)).astype(np.uint8)
    hedge = _HEDGE_SLOPE * (0.4 + np.resize(_LEAVES[0], _COLUMNS) / 255) > _SLOPE
    sky[hedge] = foliage[hedge]
    return foliage, sky


_FOLIAGE, _SKY = _backdrops()
