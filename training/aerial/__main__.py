"""Trains the land-cover network."""

from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor

from ctxnav_ros.cli.options import Force
from ctxnav_ros.maps.land_cover import METRES_PER_PX, Cover
from training import command, vision
from training.aerial import data as aerial_data
from training.aerial.network import AerialNetwork
from training.data import DEFAULT_DATA
from training.model_file import model_output

_PAIRS = 8  # of views in a batch
_AGREEMENT_WEIGHT = 0.5
# From a label to the classes that it allows, and to its weight. Roads are thin, and match well.
_ALLOWED = np.ones((256, len(Cover)), np.float32)
_ALLOWED[: len(Cover)] = np.eye(len(Cover))
_ALLOWED[aerial_data.NOT_ROAD, [Cover.ROAD, Cover.WATER]] = 0
_WEIGHTS = np.ones(256, np.float32)
_WEIGHTS[[Cover.LAND, Cover.ROAD]] = 0.6, 2.0

OwnFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Your aerial photos: images/NAME.jpg and masks/NAME.png."),
]
OwnResolution = Annotated[float, typer.Option(min=0.01, max=5, help="Of your photos.")]


def main(
    out: vision.OutFile,
    own: OwnFolder = None,
    metres_per_px: OwnResolution = METRES_PER_PX,
    data: vision.PublicData = DEFAULT_DATA,
    steps: vision.Steps = 9000,
    seed: vision.Seed = 0,
    *,
    force: Force = False,
) -> None:
    """Train the land-cover network on the public sets, your own photos, or both."""
    output, rng = model_output(out, force=force), vision.start(seed)
    sources = []  # equally likely, so one that is listed twice is drawn from twice as often
    if vision.uses_public(public := data / "aerial", own):
        sources += [aerial_data.dubai(public), aerial_data.countryside(public)] * 4
        sources += [aerial_data.suburbs(public)]
    if own:
        sources += [[*aerial_data.labelled(own, metres_per_px).values()]] * max(1, len(sources))
    photos = [photo for source in sources for photo in source]
    areas = [np.array([photo.labels.size for photo in source]) for source in sources]
    shares = np.concatenate([area / area.sum() for area in areas]) / len(sources)
    network = AerialNetwork().train()

    def next_loss() -> Tensor:
        drawn = rng.choice(len(photos), (_PAIRS, 2), p=shares)
        views = (aerial_data.patchwork([photos[i] for i in pair], rng) for pair in drawn)
        first, second, labels = zip(*views, strict=True)
        logits = network.logits(vision.as_batch(first + second))
        return _loss(logits, np.stack(labels)[:, ::2, ::2])

    vision.fit([(network.encoder, 1e-3), (network.decoder, 4e-3)], next_loss, steps)
    vision.export(network, aerial_data.SIDE, output, any_size=True)


def _loss(logits: Tensor, labels: np.ndarray) -> Tensor:
    """Return how far the views are from their labels, and from each other, labelled or not."""
    both = logits.contiguous().softmax(dim=1).unflatten(0, (2, -1))
    allowed = torch.from_numpy(_ALLOWED[labels]).permute(0, 3, 1, 2).contiguous()
    misses = -((both * allowed).sum(dim=2) + 1e-6).log() * torch.from_numpy(_WEIGHTS[labels])
    return misses.mean() + _AGREEMENT_WEIGHT * (both[0] - both[1]).square().sum(dim=1).mean()


if __name__ == "__main__":
    command.run(main)
