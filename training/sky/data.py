"""The labelled images that the sky network learns from."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.vision.images import Image, image_files, read_image
from ctxnav_ros.vision.sky.circle import CircleTracker
from ctxnav_ros.vision.sky.segmentation import Grid, SkyClass

SIDE = 384
PHOTO_SIZE = (384, 288)
NOT_SKY = 4  # an obstacle whose kind the labels do not tell
IGNORE = int(SkyClass.OUTSIDE)

# Kept out of training for the benchmark: the fisheye split, a CamVid drive and a webcam.
_HELD_OUT = {("split", "val"), ("group", "Seq05VD"), ("group", "684")}

Pair = tuple[Image, Image]  # an image and its labels


@dataclass
class Sources:
    """Training images by kind. Fisheye frames are on the grid, and photos have PHOTO_SIZE."""

    fisheyes: list[Pair] = field(default_factory=list)
    streets: list[Pair] = field(default_factory=list)
    webcams: list[Pair] = field(default_factory=list)
    rooms: list[Pair] = field(default_factory=list)
    forests: list[Pair] = field(default_factory=list)


def public_sources(data: Path) -> Sources:
    """Load the training part of the public sets."""
    sky, scenes = data / "sky", data / "scenes"
    streets = labelled(sky / "camvid") + labelled(sky / "stanford_background")
    rooms = image_files(scenes / "sun_subset" / "indoor")
    forests = image_files(scenes / "intel" / "forest")
    return Sources(
        fisheyes=fisheye_frames(sky / "beijing_fisheye"),
        streets=[_without_doubtful(as_photo(*pair)) for pair in streets],
        webcams=[_without_doubtful(as_photo(*pair)) for pair in labelled(sky / "skyfinder")],
        rooms=[filled(path, SkyClass.BUILDING) for path in rooms],
        forests=[_without_doubtful(filled(path, SkyClass.VEGETATION)) for path in forests],
    )


def labelled(folder: Path, *, held_out: bool = False) -> list[Pair]:
    """Read images/NAME.* with masks/NAME.png: the training part, or the part that is held out."""
    kept_out = set()
    if (index := folder / "index.csv").exists():
        with index.open(encoding="utf-8-sig", newline="") as file:
            kept_out = {row.get("id") for row in csv.DictReader(file) if _HELD_OUT & {*row.items()}}
    paths = [p for p in image_files(folder / "images") if (p.stem in kept_out) == held_out]
    if not paths:
        raise InputError(f"{index}: leaves no images for this use; check its split column")
    return [_pair(path, folder / "masks" / f"{path.stem}.png") for path in paths]


def fisheye_frames(folder: Path) -> list[Pair]:
    """Read labelled fisheye frames onto the grid, as the segmenter would see them."""
    frames, pairs = labelled(folder), []
    if not any((labels == SkyClass.SKY).any() for _, labels in frames):
        raise InputError(
            f"{folder / 'masks'}: no mask has sky, which is 1; in masks of only 0 and 255, "
            "as `ctxnav sky` writes them, change 255 to 1"
        )
    for image, labels in frames:
        grid = Grid(CircleTracker().update(image), (image.shape[1], image.shape[0]), SIDE)
        cells = grid.sample(labels, cv2.INTER_NEAREST)
        cells[grid.inside() == 0] = IGNORE
        pairs.append((grid.sample(image), cells))
    return pairs


def as_photo(image: Image, labels: Image) -> Pair:
    """Return a labelled photo at PHOTO_SIZE."""
    return (
        np.asarray(cv2.resize(image, PHOTO_SIZE)),
        np.asarray(cv2.resize(labels, PHOTO_SIZE, interpolation=cv2.INTER_NEAREST_EXACT)),
    )


def filled(path: Path, label: SkyClass) -> Pair:
    """Return a photo that shows one class throughout."""
    image = read_image(path)
    return as_photo(image, np.full(image.shape[:2], label, np.uint8))


def _without_doubtful(photo: Pair) -> Pair:
    """Ignore what coarse outlines get wrong: a margin beside the sky, and the gaps in trees."""
    image, labels = photo
    is_sky = labels == SkyClass.SKY
    margin = cv2.morphologyEx(is_sky.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    blue, green = image[..., 0], image[..., 1]
    gap_level = 0.65 * np.median(blue[is_sky]) if is_sky.any() else 130
    gaps = (labels == SkyClass.VEGETATION) & (blue > gap_level) & (blue > 0.85 * green)
    labels[gaps | (margin > 0)] = IGNORE
    return image, labels


def _pair(image_path: Path, mask_path: Path) -> Pair:
    image, mask = read_image(image_path), read_image(mask_path)
    labels = mask[..., 0].copy()
    if mask.shape != image.shape:
        raise InputError(f"{mask_path}: its size differs from that of {image_path}; redraw it")
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist())
    if not values <= set(SkyClass) or (mask != labels[..., None]).any():
        raise InputError(
            f"{mask_path}: not a mask; save it in grey, with 0 other, 1 sky, 2 building, "
            "3 vegetation and 255 ignore"
        )
    if not values & {SkyClass.BUILDING, SkyClass.VEGETATION}:
        labels[labels == SkyClass.OTHER] = NOT_SKY
    return image, labels
