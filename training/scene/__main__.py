"""Trains the scene network."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import timm
import torch
import typer
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ctxnav_ros.cli.options import Force
from ctxnav_ros.errors import InputError
from ctxnav_ros.results import SCENES
from training import command, vision
from training.data import DEFAULT_DATA
from training.model_file import model_output
from training.scene.data import SIDE, Photo, own_photos, public_photos, roads
from training.scene.views import Views

_BATCH = 32
_CALIBRATION_EVERY = 8  # one photo in so many is kept back, to calibrate on
_CALIBRATION_VIEWS = 4
_SMOOTHING = 0.1  # some labels are arguable, such as a lake among mountains
# Photos kept back are easier than a new place, so they may not ask for much more confidence.
_TEMPERATURES = np.geomspace(0.6, 4, 40).tolist()

OwnFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help=f"Your photos, in folders called {', '.join(SCENES)}."),
]


class SceneNetwork(nn.Module):
    """A pretrained backbone with a new last layer, and a temperature for its probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(vision.BACKBONE, pretrained=True, num_classes=0)
        self.backbone.requires_grad_(False)
        self.head = nn.Linear(self.backbone.get_submodule("conv_head").weight.size(0), len(SCENES))
        self.temperature = 1.0

    def unfreeze_late_layers(self) -> nn.Module:
        """Return the layers that know objects and places rather than textures, ready to train."""
        names = ("blocks.3", "blocks.4", "conv_head", "norm_head")
        late = nn.ModuleList(map(self.backbone.get_submodule, names)).requires_grad_(True)
        vision.freeze_depthwise(late)
        return late

    def logits(self, images: Tensor, dropout: float = 0) -> Tensor:
        """Return a score for each scene."""
        features = self.backbone(vision.standardized(images))
        scores: Tensor = self.head(functional.dropout(features, dropout, training=dropout > 0))
        return scores

    def forward(self, images: Tensor) -> Tensor:
        """Return the probabilities for one image, from both it and its mirror image."""
        logits = self.logits(torch.cat([images, images.flip(3)])).mean(dim=0, keepdim=True)
        return (logits / self.temperature).softmax(dim=1)


def main(
    out: vision.OutFile,
    own: OwnFolder = None,
    data: vision.PublicData = DEFAULT_DATA,
    steps: vision.Steps = 1100,
    seed: vision.Seed = 0,
    *,
    force: Force = False,
) -> None:
    """Train the scene network on the public sets, your own photos, or both."""
    output, rng = model_output(out, force=force), vision.start(seed)
    photos, road_views = own_photos(own) if own else [], []
    if vision.uses_public(data / "scenes", own):
        photos, road_views = photos + public_photos(data), roads(data)
    if len(photos) < _CALIBRATION_EVERY:
        raise InputError(f"{own}: has {len(photos)} photos; add at least {_CALIBRATION_EVERY}")
    kept_back = photos[::_CALIBRATION_EVERY]
    del photos[::_CALIBRATION_EVERY]
    shares, views = _shares(photos), Views(photos, road_views, rng)
    # In eval mode, the batch norms keep their statistics from ImageNet, which is far more varied.
    network = SceneNetwork().eval()

    def batch(chosen: list[Photo]) -> tuple[Tensor, Tensor]:
        images = vision.as_batch([views.of(photo) for photo in chosen])
        return images, torch.tensor([SCENES.index(p.scene) for p in chosen])

    def next_loss() -> Tensor:
        images, targets = batch([photos[i] for i in rng.choice(len(photos), _BATCH, p=shares)])
        logits = network.logits(images, dropout=0.3)
        return functional.cross_entropy(logits, targets, label_smoothing=_SMOOTHING)

    # A random head would spoil the backbone, so it learns alone first.
    vision.fit([(network.head, 3e-3)], next_loss, 1 + steps // 2)
    probed = [weights.detach().clone() for weights in network.parameters()]
    vision.fit([(network.unfreeze_late_layers(), 1e-4), (network.head, 5e-4)], next_loss, steps)

    with torch.no_grad():
        # Half way back to the pretrained weights holds up better on unfamiliar images.
        for weights, before in zip(network.parameters(), probed, strict=True):
            weights.lerp_(before, 0.5)
        batches = (batch([photo] * _CALIBRATION_VIEWS) for photo in kept_back)
        scored = [(network.logits(images), targets) for images, targets in batches]
    logits, targets = map(torch.cat, zip(*scored, strict=True))
    network.temperature = min(
        _TEMPERATURES, key=lambda value: functional.cross_entropy(logits / value, targets).item()
    )
    accuracy = (logits.argmax(dim=1) == targets).float().mean()
    typer.echo(
        f"on photos kept back: accuracy {accuracy:.3f}, temperature {network.temperature:.2f}"
    )
    vision.export(network, SIDE, output)


def _shares(photos: list[Photo]) -> NDArray[np.float64]:
    """Return how often to draw each photo: scenes equally, and small sources a little more."""
    sizes = Counter((photo.scene, photo.source) for photo in photos)
    weights = np.array([sizes[photo.scene, photo.source] ** -0.5 for photo in photos])
    scenes = np.array([SCENES.index(photo.scene) for photo in photos])
    weights /= np.bincount(scenes, weights)[scenes]
    return np.asarray(weights / weights.sum())


if __name__ == "__main__":
    command.run(main)
