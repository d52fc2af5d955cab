"""The labelled photos that the scene network learns from, and new views made out of them."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ctxnav_ros.camera.images import Image, image_files, read_image
from ctxnav_ros.camera.scene import SCENES, squared
from ctxnav_ros.errors import InputError
from ctxnav_ros.sky.segmentation import SkyClass
from training.photometry import through_a_camera

SIDE = 192

# Model-labelled scenes of some Stanford photos, and the photos that are also in the test set.
_LABELS = Path(__file__).with_name("scene_labels.csv")
_STORED_SIDE = 256
_URBAN_BUILDING_SHARE = 0.3
_ROAD_SHARES = {"open": 0.3, "forest": 0.12, "urban": 0.12}


@dataclass(frozen=True, slots=True)
class Photo:
    """A square copy of a photo. Those of one scene from one folder are of one `source`."""

    image: Image
    scene: str
    source: Path


def public_photos(data: Path) -> list[Photo]:
    """Load the public sets, without scene15 and the copies of its photos in other sets.

    The scene sets show open country only as mountains, and streets as tourists see them. The
    photos made for segmentation add fields, highways and the view from a vehicle.
    """
    with _LABELS.open(encoding="utf-8", newline="") as file:
        listed = {data / row["file"]: row["scene"] for row in csv.DictReader(file)}
    scenes = {**_by_folder(data / "scenes" / "intel"), **_by_folder(data / "scenes" / "sun_subset")}
    for folder in (data / "sky" / "stanford_background", data / "sky" / "camvid"):
        for path in image_files(folder / "images"):
            labels = read_image(folder / "masks" / f"{path.stem}.png")
            if np.mean(labels == SkyClass.BUILDING) > _URBAN_BUILDING_SHARE:
                scenes[path] = "urban"
    return _read({path: scene for path, scene in (scenes | listed).items() if scene in SCENES})


def own_photos(folder: Path) -> list[Photo]:
    """Load a folder that has a folder of images for some or all of the scenes."""
    return _read(_by_folder(folder))


def roads(data: Path) -> list[Image]:
    """Return views through a windscreen, whose lower part is road."""
    paths = image_files(data / "sky" / "camvid" / "images")
    return [squared(read_image(path), SIDE) for path in paths]


def view(photo: Photo, road_views: list[Image], rng: Generator) -> Image:
    """Return a part of a photo as another camera might see it, now and then from a road."""
    image = _cropped(photo.image, rng)
    if road_views and rng.random() < _ROAD_SHARES.get(photo.scene, 0):
        # Otherwise every road would be in a town.
        horizon = int(SIDE * rng.uniform(0.5, 0.7))
        road = road_views[rng.integers(len(road_views))][int(SIDE * rng.uniform(0.62, 0.72)) :]
        above = cv2.resize(image[: int(SIDE * rng.uniform(0.6, 0.9))], (SIDE, horizon))
        road = np.asarray(cv2.resize(road, (SIDE, SIDE - horizon)))
        gain = np.clip(above.mean() * rng.uniform(0.6, 1.1) / (road.mean() + 1), 0.5, 3)
        image = np.vstack([above, cv2.convertScaleAbs(road, alpha=gain)])
    if rng.random() < 0.3:  # the sets differ in sharpness, which must not give the scene away
        side = int(rng.integers(96, 160))
        image = squared(squared(image, side), SIDE)
    return through_a_camera(image, rng, mono_share=0.5)


def _cropped(image: Image, rng: Generator) -> Image:
    extent = _STORED_SIDE * rng.uniform(0.65, 1, 2)
    centre = (_STORED_SIDE + (_STORED_SIDE - extent) * rng.uniform(-1, 1, 2)) / 2
    roll = rng.normal(0, 0.04)
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    linear = turn * extent * (rng.choice([-1, 1]), 1) / SIDE
    matrix = np.column_stack([linear, centre - linear @ (SIDE / 2, SIDE / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, matrix, (SIDE, SIDE), None, flags, cv2.BORDER_REFLECT))


def _by_folder(folder: Path) -> dict[Path, str]:
    names = sorted(path.name for path in folder.glob("[!.]*/"))
    if not names or not set(names) <= set(SCENES):
        found = ", ".join(names) or "no folders"
        raise InputError(f"{folder}: has {found}; sort the images into {', '.join(SCENES)}")
    return {path: name for name in names for path in image_files(folder / name)}


def _read(scenes: dict[Path, str]) -> list[Photo]:
    return [
        Photo(squared(read_image(path), _STORED_SIDE), scene, path.parent)
        for path, scene in scenes.items()
    ]
