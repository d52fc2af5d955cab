"""Tells what kind of place a forward camera looks at."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.config import Config
from ctxnav_ros.results import SCENES
from ctxnav_ros.vision.exposure import Abstention, unusable
from ctxnav_ros.vision.images import Image, halved
from ctxnav_ros.vision.network import Network


@dataclass(frozen=True, slots=True)
class Scene:
    """What one frame shows."""

    probabilities: NDArray[np.float64]  # in the order of SCENES; all equal when abstaining
    abstained: Abstention | None = None

    @property
    def label(self) -> str | None:
        """The likeliest scene, or None when abstaining."""
        return None if self.abstained else SCENES[self.probabilities.argmax()]


class SceneClassifier:
    """Judges each frame by itself."""

    def __init__(self, config: Config) -> None:
        self._network = Network("scene", config.scene.model, len(SCENES), per_pixel=False)

    def classify(self, image: Image) -> Scene:
        """Return the probability of each scene, or the reason why the frame does not tell."""
        view = squared(image, self._network.side_px)
        if abstained := unusable(view):
            return Scene(np.full(len(SCENES), 1 / len(SCENES)), abstained)
        probabilities = self._network(view).astype(float)
        return Scene(probabilities / probabilities.sum())


def squared(image: Image, side_px: int) -> Image:
    """Squeeze a whole frame into a square. A crop would lose the walls or trees at its sides."""
    image, _ = halved(image, min(image.shape[:2]) / side_px)
    shrinks = min(image.shape[:2]) > side_px
    interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (side_px, side_px), interpolation=interpolation))
