"""A learned building map from above: colour for height, paleness for doubt, and the tracks."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ctxnav_ros.io.outputs.replacing import Kind
from ctxnav_ros.maps.build.buildings import Mapped
from ctxnav_ros.maps.build.tiles import CORE, MARGIN, VOXEL_M, Tile
from ctxnav_ros.measurements import Array

_SIDE_PX, _BORDER_PX, _LEGEND_PX, _SWATCH_PX = 1200, 20, 44, 56
_NEAR_M = 10_000.0
_HEIGHTS_M = (0, 20, 40, 60, 90, 140)
_COLOURS = np.array(
    [(250, 215, 90), (110, 195, 100), (30, 150, 140), (50, 95, 160), (75, 40, 130), (30, 10, 50)]
)
_TRACK = "#d1382f"


def draw(path: Path, tiles: Sequence[Tile], read: Callable[[Tile], Mapped]) -> None:
    """Write a PNG of the area around the tile with the most track, north up."""
    centre = max(tiles, key=lambda tile: len(read(tile).track))

    def points(degrees: Sequence[Sequence[float]] | Array) -> Array:
        return centre.points(*np.reshape(degrees, (-1, 2)).T[::-1]) * (1, -1)

    middle = np.full((1, 2), MARGIN + CORE / 2)
    away = points(np.vstack([tile.degrees(middle) for tile in tiles])) - middle * (1, -1)
    near = [tile for tile, by in zip(tiles, away, strict=True) if abs(by).max() < _NEAR_M / VOXEL_M]
    low, high = np.full(2, np.inf), np.full(2, -np.inf)
    for mapped in map(read, near):
        rings = [building["geometry"]["coordinates"][0] for building in mapped.buildings]
        shown = points(mapped.track + [corner for ring in rings for corner in ring])
        low, high = np.vstack([low, shown]).min(axis=0), np.vstack([high, shown]).max(axis=0)
    scale = (_SIDE_PX - 2 * _BORDER_PX) / max(*(high - low), CORE / 2)
    bottom_px = round((high - low)[1] * scale) + 2 * _BORDER_PX

    def pixels(degrees: Sequence[Sequence[float]]) -> list[float]:
        return list(((points(degrees) - low) * scale + _BORDER_PX).ravel().tolist())

    image = Image.new("RGB", (_SIDE_PX, bottom_px + _LEGEND_PX), "white")
    pen = ImageDraw.Draw(image)
    for mapped in map(read, near):
        # What stands in a courtyard is drawn after the building around it.
        rings = [(b["geometry"]["coordinates"], b["properties"]) for b in mapped.buildings]
        for (outer, *holes), known in sorted(rings, key=lambda each: min(each[0][0])):
            pen.polygon(pixels(outer), _colour(known["height"], known["confidence"]))
            for hole in holes:
                pen.polygon(pixels(hole), "white")
        for x, y in np.reshape(pixels(mapped.track), (-1, 2)).tolist():
            pen.rectangle((x - 0.5, y - 0.5, x + 0.5, y + 0.5), _TRACK)
    _legend(pen, bottom_px, VOXEL_M / scale)
    image.save(path, "PNG")


def _has_legend(path: Path) -> bool:
    """Return whether a PNG ends in the swatches of `_legend`, which serve as its mark."""
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
        lefts_px = _BORDER_PX + 1 + _SWATCH_PX * np.arange(len(_COLOURS))
        return image.width == _SIDE_PX and np.array_equal(
            np.asarray(image)[-_LEGEND_PX, lefts_px], _COLOURS
        )


PICTURE_FILE = Kind("a building map's picture", _has_legend)


def _colour(height_m: float, confidence: float) -> tuple[int, ...]:
    full = (np.interp(height_m, _HEIGHTS_M, channel) for channel in _COLOURS.T)
    return tuple(round(255 - confidence * (255 - value)) for value in full)


def _legend(pen: ImageDraw.ImageDraw, top_px: int, pixel_m: float) -> None:
    left_px, bar, text_px = _BORDER_PX, (top_px, top_px + 12), top_px + 16
    for height_m in _HEIGHTS_M:
        pen.rectangle((left_px, bar[0], left_px + _SWATCH_PX, bar[1]), _colour(height_m, 1.0))
        pen.text((left_px, text_px), f"{height_m} m", "black")
        left_px += _SWATCH_PX
    pen.text((left_px + _BORDER_PX, top_px), "Height. Paler: less sure. Red: tracks.", "black")
    length_m = 10 ** int(np.log10(pixel_m * _SIDE_PX / 3))
    from_px = _SIDE_PX - _BORDER_PX - length_m / pixel_m
    pen.rectangle((from_px, top_px + 8, _SIDE_PX - _BORDER_PX, bar[1]), "black")
    pen.text((from_px, text_px), f"{length_m} m", "black")
