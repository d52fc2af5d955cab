"""Passes through a rendered corridor that runs east, as images, looks, databases and files."""

from functools import cache

import cv2
import numpy as np

from benchmarks.places.corridor import Corridor
from benchmarks.writers.tables import save_table
from ctxnav_ros.aids.places.describer import Describer
from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.maps.places import Geotag, Place, PlaceDatabase

PLANE = Plane(47.4, 8.5)
START_S = 1_700_000_000.0
FRAMES, STEP_M = 40, 0.5


@cache
def describer():
    return Describer(Config())


@cache
def images(visit=0, corridor=3):
    scene, rng = Corridor(corridor, FRAMES * STEP_M), np.random.default_rng(visit)
    return [scene.view(STEP_M * index, 0.05 * visit, rng) for index in range(FRAMES)]


@cache
def looks(visit=0, corridor=3):
    return [describer().describe(image)[0] for image in images(visit, corridor)]


def spot(index, north_m=0.0):
    return PLANE.to_geodetic(np.array([STEP_M * index, north_m]))


def database(*norths_m):
    """Return the first pass, once at each distance north."""
    places = [
        Place(str(index), Geotag(*spot(index, north_m), 400.0, 0.3), look)
        for north_m in norths_m or [0.0]
        for index, look in enumerate(looks())
    ]
    return PlaceDatabase.of("corridor.places", describer().model, places)


def save_images(folder, visit=0, count=FRAMES, corridor=3):
    folder.mkdir(parents=True)
    for index, image in enumerate(images(visit, corridor)[:count]):
        cv2.imwrite(str(folder / f"{index}.jpg"), image)
    return folder


def save_recording(folder, visit=0, count=FRAMES, corridor=3):
    """Save a pass at a metre a second, with its frames.csv and nothing else."""
    save_images(folder / "front", visit, count, corridor)
    rows = [(START_S + STEP_M * index, "front", f"front/{index}.jpg") for index in range(count)]
    save_table(folder / "frames.csv", "utc_s,camera,file", rows)
    return folder
