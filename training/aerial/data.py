"""The labelled aerial photos that the land-cover network learns from, and views cut from them."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ctxnav_ros.errors import InputError
from ctxnav_ros.maps.land_cover import METRES_PER_PX, Cover
from ctxnav_ros.vision.images import Image, image_files, read_image
from training.photometry import colour_tinted, exposed, through_a_camera

SIDE = 128
NOT_ROAD = 5  # dry ground whose kind the labels do not tell
IGNORE = 255
HELD_OUT_TILES = ("tile2", "tile3")

_OUTLINES = Path(__file__).with_name("outlines.csv")
_ROAD_WIDTH_PX = 4
# Neither set states its resolution. These are judged from the sizes of houses and lanes.
_DUBAI_METRES_PER_PX, _EPFL_METRES_PER_PX = 1.1, 0.3


class Photo(NamedTuple):
    """One piece of ground at the network's resolution, on one date or several."""

    dates: tuple[Image, ...]
    labels: Image


def labelled(folder: Path, metres_per_px: float) -> dict[str, Photo]:
    """Read images/NAME.* with masks/NAME.png, by name."""
    photos = {}
    for path in image_files(folder / "images"):
        mask_path = folder / "masks" / f"{path.stem}.png"
        image, mask = read_image(path), read_image(mask_path)
        if mask.shape != image.shape or not np.isin(mask, [*Cover, IGNORE], kind="table").all():
            raise InputError(
                f"{mask_path}: not a mask for {path.name}; save it in grey at that size, with "
                "0 land, 1 building, 2 road, 3 vegetation, 4 water and 255 ignore"
            )
        size = [round(side * metres_per_px / METRES_PER_PX) for side in image.shape[1::-1]]
        photos[path.stem] = Photo(
            (np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA)),),
            np.asarray(cv2.resize(mask[..., 0], size, interpolation=cv2.INTER_NEAREST_EXACT)),
        )
    return photos


def dubai(aerial: Path, *, held_out: bool = False) -> list[Photo]:
    """Return the Dubai tiles for training, or those that are held out."""
    photos = labelled(aerial / "dubai", _DUBAI_METRES_PER_PX)
    return [photo for name, photo in photos.items() if name.startswith(HELD_OUT_TILES) == held_out]


def suburbs(aerial: Path) -> list[Photo]:
    """Return the EPFL photos, whose masks only tell roads from the rest."""
    photos = labelled(aerial / "epfl_roads", _EPFL_METRES_PER_PX).values()
    meaning = np.array([NOT_ROAD, Cover.ROAD], np.uint8)
    return [Photo(photo.dates, meaning[photo.labels]) for photo in photos]


def outlined_pairs() -> set[str]:
    """Return the names of the photo pairs that are trained on."""
    return {row["pair"] for row in _outlines()}


def _outlines() -> list[dict[str, str]]:
    return list(csv.DictReader(_OUTLINES.read_text("utf-8").splitlines()))


def countryside(aerial: Path) -> list[Photo]:
    """Return the photo pairs that have outlines. No labelled set has woods or fields."""
    photos: dict[str, Photo] = {}
    for row in _outlines():
        if (name := row["pair"]) not in photos:
            folder = aerial / "sztaki_airchange" / name
            dates = read_image(folder / "im1.jpg"), read_image(folder / "im2.jpg")
            photos[name] = Photo(dates, np.full(dates[0].shape[:2], IGNORE, np.uint8))
        points = np.array(row["points_px"].split(), np.int32).reshape(-1, 2)
        cover = Cover[row["cover"].upper()]
        if cover == Cover.ROAD:
            cv2.polylines(photos[name].labels, [points], False, (cover,), _ROAD_WIDTH_PX)
        else:
            cv2.fillPoly(photos[name].labels, [points], (cover,))
    return list(photos.values())


def two_views(photo: Photo, rng: Generator) -> tuple[Image, Image, Image]:
    """Return one turned and zoomed piece of a photo in two lights and seasons, and its labels."""
    height, width = photo.labels.shape
    centre = rng.uniform(0.1, 0.9, 2) * (width, height)
    warp = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), 1.6 ** rng.uniform(-1, 1))
    warp[:, 2] = warp[:, 2] + (SIDE / 2 - centre)

    def cut(image: Image, flags: int) -> Image:
        return np.asarray(
            cv2.warpAffine(image, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REFLECT)
        )

    labels = cut(photo.labels, cv2.INTER_NEAREST)
    first, second = (
        _on_another_day(cut(photo.dates[date], cv2.INTER_LINEAR), labels, rng) for date in (0, -1)
    )
    return first, second, labels


def patchwork(photos: Sequence[Photo], rng: Generator) -> tuple[Image, Image, Image]:
    """Return `two_views` of one photo, with blots of another, so that small woods are learnt."""
    below, above = (two_views(photo, rng) for photo in photos)
    noise = rng.random((rng.integers(2, 7),) * 2, np.float32)
    blots = cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) > rng.uniform(0.5, 1.1)
    for target, source in zip(below, above, strict=True):
        cv2.copyTo(source, blots.view(np.uint8), target)
    return below


def _on_another_day(image: Image, labels: Image, rng: Generator) -> Image:
    if rng.random() < 0.5:  # the season: leaves, crops and water each change in their own way
        for cover in (Cover.LAND, Cover.VEGETATION, Cover.WATER):
            lift = rng.uniform(0, 90) if cover == Cover.WATER else 0
            gains = rng.lognormal(0, 0.12, 3) * rng.uniform(0.6, 1.2)
            share = cv2.blur((labels == cover).astype(np.float32), (5, 5))
            changed = exposed(image, gains, 1, lift)
            image = np.asarray(cv2.blendLinear(changed, image, share, 1 - share))
    if rng.random() < 0.25:  # the shadow of a cloud
        light = cv2.resize(rng.uniform(0.55, 1.1, (3, 3)).astype(np.float32), (SIDE, SIDE))
        image = np.asarray(cv2.convertScaleAbs(image * light[..., None]))
    if rng.random() < 0.6:  # haze, and the cast of a film or a sensor
        image = colour_tinted(image, rng, strength=0.08)
        haze = rng.uniform(0, 70) * rng.random()
        image = exposed(image, rng.lognormal(0, 0.12, 3), rng.lognormal(-0.1, 0.2), haze)
    return through_a_camera(image, rng)
