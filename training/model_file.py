"""The ONNX file that a training command writes."""

import os
from pathlib import Path

import onnx

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.replacing import Kind, Outputs, one_output

TRAINED_ON, HALF = "Trained on ", ".half"


def model_output(path: Path, *, force: bool = False) -> Outputs:
    """Return where to save a model, or refuse now rather than after the training."""
    if path.suffix != ".onnx" or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: name an .onnx file in a folder that exists and is writable")
    output = one_output(path, Kind("a model", _is_trained_here), force=force)
    output.check()
    return output


def _is_trained_here(path: Path) -> bool:
    model = onnx.load(path, load_external_data=False)
    inputs = [each.name for each in model.graph.input]
    if inputs == ["features"]:
        return model.graph.name == "classifier" and model.doc_string.startswith(TRAINED_ON)
    return inputs == ["image"] and any(w.name.endswith(HALF) for w in model.graph.initializer)
