"""What training the image networks has in common: the loop, and the way to an ONNX file."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import onnx
import timm
import torch
import typer
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.replacing import Outputs
from ctxnav_ros.io.outputs.staging import staged_file
from ctxnav_ros.vision.images import Image
from training.model_file import HALF

OutFile = Annotated[
    Path, typer.Option("--out", metavar="FILE", dir_okay=False, help="The ONNX file to write.")
]
PublicData = Annotated[
    Path, typer.Option("--data", metavar="DIR", help="Folder with the public image sets.")
]
Steps = Annotated[int, typer.Option(min=1, help="Number of batches to train on.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of every random choice.")]

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"

_WARM_UP_SHARE = 0.05
_OPSET = 17


def start(seed: int) -> np.random.Generator:
    """Make the run repeatable, and return the generator for its data."""
    torch.set_num_threads(1)  # sums come out differently on another number of threads
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


def uses_public(folder: Path, own: Path | None) -> bool:
    """Return whether the public sets are there. Only the user's own images can stand in."""
    if not folder.is_dir():
        if not own:
            raise InputError(f"{folder}: not found; name the public sets with --data, or use --own")
        typer.echo(f"warning: {folder}: not found, so the model learns from {own} alone", err=True)
    return folder.is_dir()


def as_batch(images: Sequence[Image]) -> Tensor:
    """Return BGR images as the networks take them: RGB in 0..1, channels second."""
    pixels = torch.from_numpy(np.stack([cv2.cvtColor(i, cv2.COLOR_BGR2RGB) for i in images]))
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def standardized(images: Tensor) -> Tensor:
    """Return a batch scaled as in the backbones' training on ImageNet."""
    mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return (images - mean.view(1, 3, 1, 1)) / deviation.view(1, 3, 1, 1)


def layer(inputs: int, outputs: int, kernel: int) -> nn.Module:
    """Return a convolution with its normalization and activation."""
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def enlarged(features: Tensor, factor: int) -> Tensor:
    """Return feature maps with `factor` times as many cells a side."""
    return functional.interpolate(features, scale_factor=factor, mode="bilinear")


def pretrained_stages() -> tuple[nn.Module, list[nn.Module]]:
    """Return the backbone's stem and its blocks."""
    backbone = timm.create_model(BACKBONE, pretrained=True)
    stem = nn.Sequential(backbone.get_submodule("conv_stem"), backbone.get_submodule("bn1"))
    return stem, list(backbone.get_submodule("blocks").children())


def freeze_depthwise(part: nn.Module) -> None:
    """Keep the depthwise convolutions as they are: few weights, and most of a CPU's time."""
    for module in part.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1:
            module.requires_grad_(False)


def fit(
    rates: Sequence[tuple[nn.Module, float]], next_loss: Callable[[], Tensor], steps: int
) -> None:
    """Train each part at its own learning rate, which falls to zero. The last weights stand."""
    groups = [
        {"params": [p for p in part.parameters() if p.requires_grad], "lr": rate}
        for part, rate in rates
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: (
            min(1, (step + 1) / (_WARM_UP_SHARE * steps))
            * (1 + math.cos(math.pi * step / steps))
            / 2
        ),
    )
    losses = []
    for step in range(1, steps + 1):
        loss = next_loss()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % 100 == 0 or step == steps:
            typer.echo(f"step {step} of {steps}: loss {np.mean(losses[-100:]):.4f}")


def export(
    network: nn.Module,
    side_px: int,
    file: Outputs,
    outputs: Sequence[str] = ("probabilities",),
    *,
    any_size: bool = False,
) -> None:
    """Write an ONNX file. Its weights take 16 bits each, and onnxruntime widens them on loading."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the newer exporter writes source paths into the file
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, side_px, side_px),),
            buffer,
            input_names=["image"],
            output_names=list(outputs),
            dynamic_axes={"image": {2: "height", 3: "width"}} if any_size else None,
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) > 1:
            name, halves = weights.name, numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(numpy_helper.from_array(halves, f"{name}{HALF}"))
            widen = onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    with staged_file(file, checked=True) as scratch:
        onnx.save(model, scratch)
    path = file.folder / scratch.name
    typer.echo(f"wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
