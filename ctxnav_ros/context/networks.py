"""A trained model from rows of features to rows of class probabilities."""

import numpy as np

from ctxnav_ros.measurements import Array
from ctxnav_ros.models.onnx_file import OnnxModel

_LARGEST_FEATURE = 1e3


class Classifier(OnnxModel):
    """Must take any number of rows, and NaN for any feature."""

    def __init__(self, name: str, own_file: str, key: str, features: int, classes: int) -> None:
        super().__init__(name, own_file, key)
        self.check(np.full((3, features), [[0.0], [1.0], [np.nan]], np.float32), (3, classes))

    def probabilities(self, rows: Array) -> Array:
        """Return one row per row."""
        bounded = np.minimum(np.maximum(rows, -_LARGEST_FEATURE), _LARGEST_FEATURE)
        return self.run(bounded.astype(np.float32)).astype(np.float64)
