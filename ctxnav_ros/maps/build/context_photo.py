"""A context map from an orthophoto: land cover, and how dense it is around each cell."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from ctxnav_ros.context.belief import LABELS, distribution
from ctxnav_ros.errors import InputError
from ctxnav_ros.maps.context_map import BANDS, Bands, Grid, Patch
from ctxnav_ros.maps.land_cover import CONTEXT_PX, METRES_PER_PX, Cover, LandCover
from ctxnav_ros.maps.orthophoto import Orthophoto, Window
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel

CELL_M = 8.0
MAX_AREA_KM2 = 1000.0

_C = ContextLabel

# What each kind of ground suggests. A photo shows no heights, so a canyon is never the likeliest.
# fmt: off
_KINDS = np.array([
    distribution({_C.OPEN_SKY: 0.9, _C.SUBURBAN: 0.05, _C.LIGHT_FOREST: 0.05}),          # open
    distribution({_C.SUBURBAN: 0.7, _C.OPEN_SKY: 0.2, _C.DENSE_URBAN: 0.1}),             # houses
    distribution({_C.DENSE_URBAN: 0.45, _C.SUBURBAN: 0.35, _C.URBAN_CANYON: 0.2}),       # city
    distribution({_C.LIGHT_FOREST: 0.6, _C.OPEN_SKY: 0.3, _C.DENSE_FOREST: 0.1}),        # trees
    distribution({_C.DENSE_FOREST: 0.65, _C.LIGHT_FOREST: 0.35}),                        # forest
    distribution({_C.WATER: 0.9, _C.OPEN_SKY: 0.1}),                                     # water
])
_TYPICAL_ERROR_M = {
    _C.OPEN_SKY: 1.5, _C.WATER: 1.5, _C.SUBURBAN: 2.5, _C.DENSE_URBAN: 5.0, _C.URBAN_CANYON: 10.0,
    _C.LIGHT_FOREST: 3.0, _C.DENSE_FOREST: 5.0,
}
# fmt: on
_ERRORS_M = np.array([_TYPICAL_ERROR_M.get(label, 0.0) for label in LABELS])
_CONFIDENCE = 0.5  # less than that of one run, which has measured the place
_NEAR_M, _AROUND_M = 6.0, 20.0
_MARGIN_PX = 2 * CONTEXT_PX
_SHRINK = 4  # pixels of the photo to one of the densities


def map_photo(photo: Orthophoto, cover: LandCover) -> tuple[Grid, Iterator[tuple[Patch, Bands]]]:
    """Return the grid and its tiles, each of which reads only its own window of the photo."""
    west_m, south_m, east_m, north_m = photo.bounds_m
    if (area_km2 := (east_m - west_m) * (north_m - south_m) / 1e6) > MAX_AREA_KM2:
        raise InputError(
            f"{photo.name}: covers {area_km2:,.0f} square km, over the limit of"
            f" {MAX_AREA_KM2:,.0f}; cut out the area you need"
        )
    rim_m = np.array([(x, y) for x in (west_m, 0.0, east_m) for y in (south_m, north_m)])
    lat_deg, lon_deg = np.transpose([photo.plane.to_geodetic(point_m) for point_m in rim_m])
    grid = Grid.around(lat_deg, lon_deg, CELL_M, 0.0)

    def on_photo(row: float, column: float) -> Array:
        return photo.plane.from_geodetic(*grid.place(row, column))

    tiles = Patch(0, 0, grid.rows, grid.columns).tiles()
    return grid, ((tile, _bands(photo, cover, tile.centres(on_photo))) for tile in tiles)


def _bands(photo: Orthophoto, cover: LandCover, centres_m: Array) -> Bands:
    east_m, north_m = centres_m
    margin_m, step_m = _MARGIN_PX * METRES_PER_PX, _SHRINK * METRES_PER_PX
    size = [math.ceil((np.ptp(axis_m) + 2 * margin_m) / step_m) for axis_m in centres_m]
    corner_m = east_m.min() - margin_m, north_m.max() + margin_m
    image, present = photo.read(
        Window(*corner_m, _SHRINK * size[0], _SHRINK * size[1], METRES_PER_PX)
    )
    if not present.any():
        return np.full((len(BANDS), *east_m.shape), np.nan, np.float32)
    # Black beyond the photo's edge would pass for water or forest.
    image[~present] = image[present].mean(axis=0)
    planes = [cv2.resize(p * present, size, interpolation=cv2.INTER_AREA) for p in cover(image)]
    at = (np.array([east_m - corner_m[0], corner_m[1] - north_m]) / step_m - 0.5).astype(np.float32)

    def density(sigma_m: float) -> Array:
        blurred = (cv2.GaussianBlur(plane, (0, 0), sigma_m / step_m) for plane in planes)
        return np.array([cv2.remap(plane, at[0], at[1], cv2.INTER_LINEAR) for plane in blurred])

    near, around = density(_NEAR_M), density(_AROUND_M)
    seen = np.where(near.sum(axis=0) > 0.3, 1.0, np.nan)
    contexts = _contexts(near / (seen * near.sum(axis=0)), around / (seen * around.sum(axis=0)))
    error_m = np.tensordot(_ERRORS_M, contexts, 1)
    return np.array([*contexts, error_m, _CONFIDENCE * seen], np.float32)


def _contexts(near: Array, around: Array) -> Array:
    """Return the probabilities from the shares of each cover. What is overhead decides first."""
    water = _ramp(near[Cover.WATER], 0.4, 0.8)
    wooded = (1 - water) * _ramp(near[Cover.VEGETATION], 0.25, 0.65)
    built = (1 - water - wooded) * _ramp(around[Cover.BUILDING], 0.1, 0.4)
    forest = _ramp(around[Cover.VEGETATION], 0.55, 0.9)
    city = _ramp(around[Cover.BUILDING] + around[Cover.ROAD], 0.7, 0.95)
    open_ground = (1 - water - wooded - built).clip(0)
    kinds = [
        open_ground,
        built * (1 - city),
        built * city,
        wooded * (1 - forest),
        wooded * forest,
        water,
    ]
    return np.tensordot(_KINDS, kinds, (0, 0))


def _ramp(share: Array, low: float, high: float) -> Array:
    return np.clip((share - low) / (high - low), 0, 1)
