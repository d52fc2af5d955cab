"""Makes new views out of the scene photos, so that nothing but the place gives a scene away."""

import cv2
import numpy as np
from numpy.random import Generator

from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.scene import squared
from training.photometry import through_a_camera
from training.scene.data import SIDE, Photo, Road

_ROAD_SHARES = {"open": 0.3, "forest": 0.12, "urban": 0.12}
_WIDE_SCENES = ("open", "water")


class Views:
    """Shows photos as other cameras might see them."""

    def __init__(self, photos: list[Photo], roads: list[Road], rng: Generator) -> None:
        self._skies = [photo.image for photo in photos if photo.scene in _WIDE_SCENES]
        self._roads, self._rng = roads, rng

    def of(self, photo: Photo) -> Image:
        """Return one view of a photo."""
        rng, wide = self._rng, photo.scene in _WIDE_SCENES
        # Mirrored at its lower edge, a landscape would seem to lie beside a lake.
        image = self._cropped(photo.image, 1.6 if not wide and rng.random() < 0.3 else 1.0)
        if wide and self._skies and rng.random() < 0.3:
            image = self._under_another_sky(image)
        if self._roads and rng.random() < _ROAD_SHARES.get(photo.scene, 0):
            image = self._behind_a_road(image)
        if rng.random() < 0.3:  # the sets differ in sharpness
            image = squared(squared(image, int(rng.integers(112, 192))), SIDE)
        return through_a_camera(image, rng, mono_share=0.5)

    def _cropped(self, image: Image, zoom_out: float) -> Image:
        rng, side = self._rng, len(image)
        extent = side * zoom_out * rng.uniform(0.65, 1, 2)
        centre = (side + (side - extent) * rng.uniform(-1, 1, 2)) / 2
        roll = rng.normal(0, 0.04)
        turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
        linear = turn * extent * (rng.choice([-1, 1]), 1) / SIDE
        matrix = np.column_stack([linear, centre - linear @ (SIDE / 2, SIDE / 2)])
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (SIDE, SIDE)
        return np.asarray(cv2.warpAffine(image, matrix, size, None, flags, cv2.BORDER_REFLECT))

    def _under_another_sky(self, image: Image) -> Image:
        """Keep only the ground. Otherwise nearly every flat horizon would be the sea's."""
        rng = self._rng
        sky = self._skies[rng.integers(len(self._skies))]
        horizon = int(SIDE * rng.uniform(0.3, 0.6))
        above = cv2.resize(sky[: int(len(sky) * rng.uniform(0.15, 0.35))], (SIDE, horizon))
        below = cv2.resize(image[int(SIDE * rng.uniform(0.5, 0.65)) :], (SIDE, SIDE - horizon))
        return np.vstack([above, below])

    def _behind_a_road(self, image: Image) -> Image:
        """Put a road and its traffic in front. Otherwise every road would be in a town."""
        rng = self._rng
        road, cover = self._roads[rng.integers(len(self._roads))]
        horizon = int(SIDE * rng.uniform(0.6, 0.8))
        image[:horizon] = cv2.resize(image[: int(SIDE * rng.uniform(0.6, 1))], (SIDE, horizon))
        gain = image.mean() * rng.uniform(0.6, 1.1) / (road[horizon:].mean() + 1)
        road = np.asarray(cv2.convertScaleAbs(road, alpha=np.clip(gain, 0.5, 3)))
        return np.asarray(cv2.blendLinear(road, image, cover, 1 - cover))
