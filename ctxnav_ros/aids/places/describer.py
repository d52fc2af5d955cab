"""Runs the place network."""

import hashlib

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.config import Config
from ctxnav_ros.errors import InputError
from ctxnav_ros.maps.places import PATCH_UNIT, Look, PlaceDatabase
from ctxnav_ros.models.onnx_file import OnnxModel
from ctxnav_ros.vision.exposure import Abstention, unusable
from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.network import square_side_px
from ctxnav_ros.vision.scene import squared


class Describer:
    """Turns a frame of any size into a look."""

    def __init__(self, config: Config) -> None:
        self._network = OnnxModel("places", config.places.model, "places.model")
        self.model = hashlib.sha256(self._network.path.read_bytes()).hexdigest()
        self._side_px = square_side_px(self._network)
        outputs = self._outputs(np.full((self._side_px, self._side_px, 3), 128, np.uint8))
        self._shapes = [output.shape[1:] for output in outputs]
        if [len(shape) for shape in self._shapes] != [1, 3] or not all(
            np.allclose(np.linalg.norm(output, axis=-1), 1, atol=0.01) for output in outputs
        ):
            raise self._network.error(
                "does not give a descriptor [1, D] and patches [1, H, W, C], as unit vectors"
            )

    def describe(self, image: Image) -> tuple[Look, Abstention | None]:
        """Return a frame's look, and the reason if the frame shows too little to be trusted."""
        view = squared(image, self._side_px)
        (descriptor,), (patches,) = self._outputs(view)
        look = Look(descriptor.astype(np.float16), np.rint(PATCH_UNIT * patches).astype(np.int8))
        return look, unusable(view)

    def check(self, database: PlaceDatabase) -> None:
        """Refuse a database whose looks are not this network's."""
        shapes = [database.descriptors.shape[1:], database.patches.shape[1:]]
        if database.model != self.model or shapes != self._shapes:
            raise InputError(
                f"{database.source}: was built with another model ({database.model[:12]}) than"
                f" {self._network.path} ({self.model[:12]}); build it again, or set places.model"
                " to the model that built it"
            )

    def _outputs(self, view: Image) -> list[NDArray[np.float32]]:
        planes = np.ascontiguousarray(cv2.split(view)[::-1], np.float32)
        return self._network.outputs(planes[None] / np.float32(255))
