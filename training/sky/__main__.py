"""Trains the sky network."""

from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional

from ctxnav_ros.cli.options import Force
from ctxnav_ros.vision.images import Image
from ctxnav_ros.vision.sky.segmentation import SkyClass
from training import command, vision
from training.data import DEFAULT_DATA
from training.model_file import model_output
from training.sky.data import IGNORE, SIDE, Sources, fisheye_frames, public_sources
from training.sky.network import SkyNetwork
from training.sky.views import Views

_BATCH = 16  # below this, PyTorch picks a slower way to do 1 x 1 convolutions
_KIND_WEIGHT = 0.15  # the skyline matters more than what it is made of
# From a label to its place among the kinds of obstacle.
_KINDS = np.full(256, -1)
_KINDS[[SkyClass.OTHER, SkyClass.BUILDING, SkyClass.VEGETATION]] = 0, 1, 2

OwnFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Your fisheye frames: images/NAME.jpg and masks/NAME.png."),
]


def main(
    out: vision.OutFile,
    own: OwnFolder = None,
    data: vision.PublicData = DEFAULT_DATA,
    steps: vision.Steps = 4000,
    seed: vision.Seed = 0,
    *,
    force: Force = False,
) -> None:
    """Train the sky network on the public sets, your own frames, or both."""
    output, rng = model_output(out, force=force), vision.start(seed)
    sources = public_sources(data) if vision.uses_public(data / "sky", own) else Sources()
    if own:
        frames = fisheye_frames(own)
        # However few, the frames of the camera at hand are at least half of the fisheye views.
        sources.fisheyes += frames * (1 + len(sources.fisheyes) // len(frames))
    views, network = Views(sources, rng), SkyNetwork().train()

    def next_loss() -> Tensor:
        images, labels = zip(*(views.draw() for _ in range(_BATCH)), strict=True)
        sky, kinds = network.logits(vision.as_batch(images))
        return _loss(sky, kinds, np.stack(labels))

    vision.fit([(network.encoder, 6e-4), (network.decoder, 4e-3)], next_loss, steps)
    vision.export(network, SIDE, output)


def _loss(sky: Tensor, kinds: Tensor, labels: Image) -> Tensor:
    # Every third pixel is plenty, and meets each place within the decoder's cells of four.
    some = labels[:, ::3, ::3]
    is_sky, known = torch.from_numpy(some == SkyClass.SKY), torch.from_numpy(some != IGNORE)
    sky_loss = functional.binary_cross_entropy_with_logits(
        sky[:, 0, ::3, ::3], is_sky.float(), known.float()
    )
    targets = torch.from_numpy(_KINDS[labels[:, 4::8, 4::8]])
    kind_loss = functional.cross_entropy(kinds, targets, ignore_index=-1, reduction="none").mean()
    return sky_loss + _KIND_WEIGHT * kind_loss


if __name__ == "__main__":
    command.run(main)
