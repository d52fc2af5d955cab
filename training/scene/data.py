"""The labelled photos that the scene network learns from."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.errors import InputError
from ctxnav_ros.results import SCENES
from ctxnav_ros.vision.images import Image, image_files, read_image
from ctxnav_ros.vision.scene import squared
from ctxnav_ros.vision.sky.segmentation import SkyClass

SIDE = 224

# Model-labelled scenes of some Stanford photos, and the photos that are also in the test set.
_LABELS = Path(__file__).with_name("labels.csv")
_TESTED = "in_scene15"
_STORED_SIDE = 256
_URBAN_BUILDING_SHARE, _FOREST_TREE_SHARE = 0.3, 0.68

Road = tuple[Image, NDArray[np.float32]]  # a view, and how much of each pixel is foreground


@dataclass(frozen=True, slots=True)
class Photo:
    """A square copy of a photo. Those of one scene from one folder are of one `source`."""

    image: Image
    scene: str
    source: Path


def public_photos(data: Path) -> list[Photo]:
    """Load the public sets, without scene15 and the copies of its photos in other sets.

    The scene sets show open country only as mountains, and forests only from within. The photos
    made for segmentation add fields, highways, the edges of woods and streets seen from a car.
    """
    with _LABELS.open(encoding="utf-8", newline="") as file:
        listed = {data / row["file"]: row["scene"] for row in csv.DictReader(file)}
    scenes = {**_by_folder(data / "scenes" / "intel"), **_by_folder(data / "scenes" / "sun_subset")}
    trees = []
    for folder in (data / "sky" / "stanford_background", data / "sky" / "camvid"):
        for path in image_files(folder / "images"):
            labels = _labels_of(path)
            if np.mean(labels == SkyClass.BUILDING) > _URBAN_BUILDING_SHARE:
                scenes[path] = "urban"
            elif listed.get(path) != _TESTED and (window := _window_of_trees(labels)):
                trees.append(
                    Photo(squared(read_image(path)[window], _STORED_SIDE), "forest", folder)
                )
    return _read({path: s for path, s in (scenes | listed).items() if s != _TESTED}) + trees


def own_photos(folder: Path) -> list[Photo]:
    """Load a folder that has a folder of images for some or all of the scenes."""
    return _read(_by_folder(folder))


def roads(data: Path) -> list[Road]:
    """Return the road and its traffic, cut out of views through a windscreen."""
    cut_outs = []
    for path in image_files(data / "sky" / "camvid" / "images"):
        backdrop = np.isin(_labels_of(path), [SkyClass.SKY, SkyClass.BUILDING, SkyClass.VEGETATION])
        cover = cv2.resize((~backdrop).astype(np.float32), (SIDE, SIDE), None, 0, 0, cv2.INTER_AREA)
        cut_outs.append((squared(read_image(path), SIDE), np.asarray(cover, np.float32)))
    return cut_outs


def _labels_of(path: Path) -> Image:
    return read_image(path.parents[1] / "masks" / f"{path.stem}.png")[..., 0]


def _window_of_trees(labels: Image) -> tuple[slice, slice] | None:
    """Return a large square in which little but trees and sky is seen, if there is one."""
    side = int(0.6 * min(labels.shape))
    worth = (labels == SkyClass.VEGETATION) - 2.0 * (labels == SkyClass.BUILDING)
    shares = cv2.blur(worth, (side, side), anchor=(0, 0))[:-side, :-side]
    _, best, _, (left, top) = cv2.minMaxLoc(shares)
    return np.s_[top : top + side, left : left + side] if best > _FOREST_TREE_SHARE else None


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
