"""Changes of light and of camera that leave an image's labels as they are."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ctxnav_ros.vision.images import Image

_LEVELS = np.linspace(0, 1, 256)[None, :, None]
_GREY = np.tile([0.114, 0.587, 0.299], (3, 1))
_NOISE = np.random.default_rng(0).normal(0, 16, (768, 768, 3)).round().astype(np.int16)


def exposed(image: Image, gains: NDArray[np.float64], gamma: float, lift: float = 0) -> Image:
    """Apply a tone curve, with a gain for each of blue, green and red."""
    curves = lift + (255 - lift) * _LEVELS**gamma * gains
    return np.asarray(cv2.LUT(image, curves.clip(0, 255).round().astype(np.uint8)))


def colour_tinted(image: Image, rng: Generator, strength: float) -> Image:
    """Change the saturation, and mix the channels."""
    saturation = rng.uniform(0.4, 1.9)
    mixing = rng.normal(0, strength, (3, 3))
    mixing -= 0.5 * mixing.mean(axis=1, keepdims=True)
    matrix = saturation * np.eye(3) + (1 - saturation) * _GREY + mixing
    return np.asarray(cv2.transform(image, matrix))


def through_a_camera(image: Image, rng: Generator, mono_share: float = 0.12) -> Image:
    """Return the image as another camera might have taken it, at another time of day."""
    if rng.random() < 0.6:
        image = colour_tinted(image, rng, strength=0.03)
    if rng.random() < 0.8:
        gain = rng.uniform(0.3, 0.7) if rng.random() < 0.15 else rng.uniform(0.75, 1.25)
        lift = rng.uniform(0, 40) if rng.random() < 0.2 else 0
        image = exposed(image, gain * rng.lognormal(0, 0.05, 3), rng.lognormal(0.05, 0.25), lift)
    if rng.random() < 0.15:
        image = np.asarray(cv2.GaussianBlur(image, (5, 5), rng.uniform(0.6, 1.6)))
    elif rng.random() < 0.15:
        image = np.asarray(cv2.addWeighted(image, 1.8, cv2.blur(image, (3, 3)), -0.8, 0))
    if rng.random() < 0.25:
        top, left = rng.integers(0, 256, 2)
        noise = _NOISE[top : top + image.shape[0], left : left + image.shape[1]]
        weight = rng.uniform(0.1, 0.5)
        image = np.asarray(cv2.addWeighted(image, 1, noise, weight, 0, dtype=cv2.CV_8U))
    if rng.random() < mono_share:
        image = np.asarray(cv2.transform(image, _GREY))
    return image
