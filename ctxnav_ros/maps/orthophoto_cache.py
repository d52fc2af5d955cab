"""Keeps the pieces of an orthophoto that were read last, so that windows near them cost little."""

import math
from functools import lru_cache

import cv2
import numpy as np

from ctxnav_ros.maps.orthophoto import Orthophoto, Window
from ctxnav_ros.measurements import Mask
from ctxnav_ros.vision.images import Image

_TILE_PX = 256
_KEPT_TILES = 256  # 67 MB
_OPAQUE = 240


class OrthophotoCache:
    """Tiles at the photo's resolution and at its halves, each read when it is first needed."""

    def __init__(self, photo: Orthophoto) -> None:
        self.photo = photo
        self.reads = 0  # of tiles from the file, which take most of the time
        self._tile = lru_cache(_KEPT_TILES)(self._read_tile)

    def read(self, window: Window) -> tuple[Image, Mask]:
        """Return a window as `Orthophoto.read` does."""
        west_m, _, _, north_m = self.photo.bounds_m
        level = max(0, math.floor(math.log2(window.metres_per_px / self.photo.metres_per_px) + 0.3))
        size_m = self.photo.metres_per_px * 2**level
        zoom = window.metres_per_px / size_m
        left, top = (window.west_m - west_m) / size_m, (north_m - window.north_m) / size_m
        columns, rows = _tiles(left, zoom * window.width_px), _tiles(top, zoom * window.height_px)
        mosaic = cv2.vconcat(
            [cv2.hconcat([self._tile(level, c, r) for c in columns]) for r in rows]
        )
        left, top = left - columns[0] * _TILE_PX, top - rows[0] * _TILE_PX
        to_mosaic = np.array([[zoom, 0, left + (zoom - 1) / 2], [0, zoom, top + (zoom - 1) / 2]])
        size, flags = (window.width_px, window.height_px), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        bgra = cv2.warpAffine(mosaic, to_mosaic, size, flags=flags)
        return np.asarray(cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)), bgra[..., 3] > _OPAQUE

    def _read_tile(self, level: int, column: int, row: int) -> Image:
        west_m, south_m, east_m, north_m = self.photo.bounds_m
        size_m = self.photo.metres_per_px * 2**level
        left_m, top_m = west_m + column * _TILE_PX * size_m, north_m - row * _TILE_PX * size_m
        if min(column, row) < 0 or left_m >= east_m or top_m <= south_m:
            return np.zeros((_TILE_PX, _TILE_PX, 4), np.uint8)
        self.reads += 1
        pixels, present = self.photo.read(Window(left_m, top_m, _TILE_PX, _TILE_PX, size_m))
        return np.dstack([pixels, present * np.uint8(255)])


def _tiles(start_px: float, span_px: float) -> range:
    return range(int((start_px - 1) // _TILE_PX), int((start_px + span_px + 1) // _TILE_PX) + 1)
