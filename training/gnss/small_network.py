"""A classifier with one hidden layer, fitted to labels that may be partial or uncertain."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from scipy.optimize import minimize
from scipy.special import softmax

from ctxnav_ros.measurements import Array
from training.model_file import TRAINED_ON

_ITERATIONS = 150
_OPSET, _IR_VERSION = 17, 8


class Examples(NamedTuple):
    """One row per example. A feature may be NaN."""

    features: Array
    likelihood: Array  # of its label under each class: 1 for every class that a plain label allows
    weight: Array


class Network(NamedTuple):
    """The first layer takes the features, with `typical` for NaN, and a flag for each NaN."""

    typical: Array
    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array


def joined(parts: Sequence[Examples]) -> Examples:
    """Return the examples of all parts."""
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def fit(examples: Examples, units: int, decay: float, seed: int) -> Network:
    """Maximise the likelihood of the labels, with a penalty of `decay` on squared weights."""
    masked = np.ma.masked_invalid(examples.features)
    typical, spread = masked.mean(0).filled(0.0), masked.std(0).filled(0.0)
    inputs = np.hstack([masked.filled(typical), np.isnan(examples.features)])
    centre, scale = inputs.mean(0), np.concatenate([spread, np.ones(len(spread))])
    scale[inputs.std(0) < 1e-6] = np.inf  # what never varied can have taught nothing
    features = ((inputs - centre) / scale).astype(np.float32)
    likelihood = examples.likelihood.astype(np.float32)
    weight = (examples.weight / examples.weight.sum()).astype(np.float32)
    shapes = (len(centre), units), (units,), (units, likelihood.shape[1]), (likelihood.shape[1],)
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def unpacked(vector: Array) -> Network:
        parts: list[Any] = np.split(vector.astype(np.float32), ends[:-1])  # single, for speed
        return Network(typical, *map(np.reshape, parts, shapes))

    def cost(vector: Array) -> tuple[float, Array]:
        network = unpacked(vector)
        values = np.tanh(features @ network.hidden + network.hidden_bias)
        probability = softmax(values @ network.output + network.output_bias, axis=1)
        joint = probability * likelihood + 1e-12
        total = joint.sum(1, keepdims=True)
        at_output = (probability - joint / total) * weight[:, None]
        at_hidden = at_output @ network.output.T * (1 - values**2)
        slopes = features.T @ at_hidden, at_hidden.sum(0), values.T @ at_output, at_output.sum(0)
        misfit = -float(weight @ np.log(total[:, 0]))
        gradient = np.concatenate([slope.ravel() for slope in slopes])
        return misfit + decay * float(vector @ vector), gradient + 2 * decay * vector

    start = np.random.default_rng(seed).normal(0.0, 0.15, ends[-1])
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    network = unpacked(found.x)
    hidden = network.hidden / scale[:, None]
    return network._replace(hidden=hidden, hidden_bias=network.hidden_bias - centre @ hidden)


def save(network: Network, path: Path, trained_on: Collection[str]) -> None:
    """Write the network as ONNX, from rows of features to rows of probabilities."""
    nodes = [
        helper.make_node("IsNaN", ["features"], ["unknown"]),
        helper.make_node("Where", ["unknown", "typical", "features"], ["filled"]),
        helper.make_node("Cast", ["unknown"], ["flags"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Concat", ["filled", "flags"], ["inputs"], axis=1),
        helper.make_node("Gemm", ["inputs", "hidden", "hidden_bias"], ["sums"]),
        helper.make_node("Tanh", ["sums"], ["values"]),
        helper.make_node("Gemm", ["values", "output", "output_bias"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    widths = {"features": len(network.typical), "probabilities": len(network.output_bias)}
    features, probabilities = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])
        for name, width in widths.items()
    )
    weights = [
        numpy_helper.from_array(values.astype(np.float32), name)
        for name, values in network._asdict().items()
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "classifier", [features], [probabilities], weights),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        doc_string=TRAINED_ON + ", ".join(trained_on),
    )
    onnx.save(model, path)
