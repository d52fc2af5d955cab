"""Opens a model from an ONNX file: a shipped one, or the user's own in its place."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ctxnav_ros.errors import ConfigError

_FATAL_ONLY = 4  # onnxruntime would print each error as well as raise it


class OnnxModel:
    """Takes one float32 tensor and gives probabilities along its second axis, on one thread.

    `name` is the shipped file's, and `key` that of the parameter that names `own_file`.
    """

    def __init__(self, name: str, own_file: str, key: str) -> None:
        shipped = Path(__file__).with_name(f"{name}.onnx")
        self.path = Path(own_file).expanduser() if own_file else shipped
        self._remedy = (
            f"correct {key} (see docs/training.md), or leave it out for the shipped model"
            if own_file
            else "reinstall ctxnav"
        )
        self._session = self._open()
        self.inputs = self._session.get_inputs()

    def run(self, tensor: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the first output."""
        return np.asarray(self._session.run(None, {self.inputs[0].name: tensor})[0], np.float32)

    def outputs(self, tensor: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return every output, or raise an error that names the file."""
        try:
            outputs = self._session.run(None, {self.inputs[0].name: tensor})
            return [np.asarray(output, np.float32) for output in outputs]
        except Exception as error:
            raise self.error(f"fails on an input of {[*tensor.shape]} ({_cause(error)})") from error

    def check(self, trial: NDArray[np.float32], shape: tuple[int, ...]) -> None:
        """Raise unless this input gives probabilities of this shape."""
        output = self.outputs(trial)[0]
        if output.shape != shape:
            raise self.error(f"gives {[*output.shape]}, not {[*shape]}")
        if np.isnan(output).any():
            raise self.error("gives NaN, not probabilities")
        if not (output.min() >= 0 and np.allclose(output.sum(axis=1), 1, atol=0.01)):
            raise self.error("gives scores, not probabilities, so it lacks a final softmax")

    def error(self, cause: str) -> ConfigError:
        """Return an error that names the file and the remedy."""
        return ConfigError(f"{self.path}: {cause}; {self._remedy}")

    def _open(self) -> onnxruntime.InferenceSession:
        if not self.path.is_file():
            raise self.error("no such model file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        try:
            return onnxruntime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise self.error(f"not a usable ONNX model ({_cause(error)})") from error


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition("failed:")[2].split()).rstrip(".")
