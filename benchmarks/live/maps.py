"""Map files for the live nodes, which take a map only by its path."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from benchmarks.aerial.flights import PLANE
from ctxnav_ros.aids.places.describer import Describer
from ctxnav_ros.config import Config
from ctxnav_ros.io.maps.context_map import write_context_map
from ctxnav_ros.io.maps.place_file import write_places
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.maps.context_map import BANDS, CONFIDENCE, ERROR, Grid, Patch
from ctxnav_ros.maps.places import Geotag, Look, Place, PlaceDatabase
from ctxnav_ros.measurements import Array
from ctxnav_ros.vision.images import read_image

_ROUTES_APART_M = 1000.0


def save_buildings(path: Path, buildings: BuildingMap) -> Path:
    """Write buildings whose heights are above the ground as GeoJSON."""
    outlines = map(shapely.geometry.mapping, buildings.footprints)
    features = [
        {"type": "Feature", "properties": {"height": height_m}, "geometry": outline}
        for outline, height_m in zip(outlines, buildings.roof_m.tolist(), strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def save_places(path: Path, photos: Sequence[Path], points_m: Array, routes: int = 1) -> Path:
    """Write photos taken at these points of `PLANE`. Further routes look unlike the first."""
    describer = Describer(Config())
    looks = [describer.describe(read_image(photo))[0] for photo in photos]
    places = []
    for route in range(routes):
        for photo, point_m, (descriptor, patches) in zip(photos, points_m, looks, strict=True):
            place_deg = PLANE.to_geodetic(point_m + np.array([0.0, route * _ROUTES_APART_M]))
            look = Look(np.roll(descriptor, route), np.roll(patches, route, axis=-1))
            places.append(Place(photo.name, Geotag(*place_deg, math.nan, 1.0), look))
    write_places(path, PlaceDatabase.of(path.name, describer.model, places))
    return path


def save_context_map(path: Path, grid: Grid, known: Patch, context: str, error_m: float) -> Path:
    """Write a map that is sure of one context in one patch."""
    bands = np.zeros((len(BANDS), known.height, known.width), np.float32)
    bands[BANDS.index(context)] = bands[CONFIDENCE] = 1.0
    bands[ERROR] = error_m
    write_context_map(path, grid, [(known, bands)])
    return path
