"""A tile's occupied voxels as flat-roofed buildings, in GeoJSON."""

from typing import Any

import numpy as np
import shapely
from rasterio.features import rasterize, shapes, sieve

from ctxnav_ros.maps.build.propagation import Singles
from ctxnav_ros.maps.build.tiles import MARGIN, VOXEL_M, Tile
from ctxnav_ros.measurements import Array

Feature = dict[str, Any]

_BUILT = 0.45  # a column is part of a building from this probability; unseen ground has 0.4
_ROOF = 0.6  # the probability that such a column reaches its roof; rays seldom bound it from above
_BANDS = (2, 4, 6, 8, 10, 12, 14, 16, 18, 21, 24, 28, 32, 37, 43)  # the first level of each roof
_MIN_COLUMNS = 5
_TOLERANCE = 0.4  # voxels
_DECIMALS = 7  # a centimetre


def buildings_of(tile: Tile, probability: Singles) -> list[Feature]:
    """Return a polygon for each patch of about one height, cut off where the margin begins."""
    probability = probability.transpose(1, 0, 2)
    built = probability[..., :1]
    levels = ((probability > _ROOF * built) & (built > _BUILT)).sum(axis=2)
    bands = sieve(np.digitize(levels, _BANDS).astype(np.uint8), _MIN_COLUMNS)
    core = slice(MARGIN, -MARGIN), slice(MARGIN, -MARGIN)
    bands, levels, probability = bands[core], levels[core], probability[core]
    patches = [patch for patch, _ in shapes(bands, bands > 0)]
    if not patches:
        return []
    numbered = rasterize(zip(patches, range(1, len(patches) + 1), strict=True), bands.shape)
    features = []
    for number, patch in enumerate(patches, 1):
        within = numbered == number
        level = float(levels[within].mean())
        outline = _smoothed(patch["coordinates"])
        outline = shapely.transform(outline, lambda at: tile.degrees(at + MARGIN).round(_DECIMALS))
        if level >= 1 and outline.is_valid:
            confidence = probability[within][:, : round(level)].mean(dtype=float)
            properties = {"height": round(level * VOXEL_M, 1), "confidence": round(confidence, 2)}
            geometry = shapely.geometry.polygon.orient(outline).__geo_interface__
            features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return features


def _smoothed(rings: list[Array]) -> shapely.Polygon:
    """Join the middles of the voxels' sides, which turns a staircase into the wall that made it."""
    middles = []
    for ring in rings:
        corners = shapely.get_coordinates(shapely.segmentize(shapely.LinearRing(ring), 1.001))
        middles.append((corners[1:] + corners[:-1]) / 2)
    return shapely.Polygon(middles[0], middles[1:]).simplify(_TOLERANCE)
