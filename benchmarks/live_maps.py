"""Map files for the live nodes, which take a map only by its path."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from benchmarks.aerial_flights import PLANE
from ctxnav_ros.aids.places.describer import Describer
from ctxnav_ros.camera.images import read_image
from ctxnav_ros.config import Config
from ctxnav_ros.io.place_file import write_places
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.maps.places import Geotag, Look, Place, PlaceDatabase

_SPACING_M, _LANE_M = 2.0, 50.0


def save_buildings(path: Path, buildings: BuildingMap) -> Path:
    """Write buildings whose heights are above the ground as GeoJSON."""
    outlines = map(shapely.geometry.mapping, buildings.footprints)
    features = [
        {"type": "Feature", "properties": {"height": height_m}, "geometry": outline}
        for outline, height_m in zip(outlines, buildings.roof_m.tolist(), strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def save_places(path: Path, photos: Sequence[Path], lanes: int = 1) -> Path:
    """Write photos as a route to the east. Further lanes look unlike it, and only add size."""
    describer = Describer(Config())
    looks = [describer.describe(read_image(photo))[0] for photo in photos]
    places = []
    for lane in range(lanes):
        for index, (descriptor, patches) in enumerate(looks):
            lat_deg, lon_deg = PLANE.to_geodetic(np.array([index * _SPACING_M, lane * _LANE_M]))
            look = Look(np.roll(descriptor, lane), np.roll(patches, lane, axis=-1))
            places.append(Place(f"{lane}/{index}", Geotag(lat_deg, lon_deg, math.nan, 1.0), look))
    write_places(path, PlaceDatabase.of(path.name, describer.model, places))
    return path
