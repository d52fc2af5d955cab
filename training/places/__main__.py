"""Trains the place network, from photos without labels or positions."""

from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ctxnav_ros.cli.options import Force
from ctxnav_ros.errors import InputError
from ctxnav_ros.vision.images import image_files, read_image
from ctxnav_ros.vision.scene import squared
from training import command, vision
from training.data import DEFAULT_DATA
from training.model_file import model_output
from training.places.network import GRID, SIDE, PlaceNetwork
from training.places.views import visit

_PUBLIC = ("sky/stanford_background/images", "sky/camvid/images", "scenes/sun_subset/*")
_PHOTO_SIDE = 300  # a view is cut from it at about its own scale
_BATCH = 64
_TEMPERATURE = 0.07

OwnFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Your photos, each of a different spot.")
]


def main(
    out: vision.OutFile,
    own: OwnFolder = None,
    data: vision.PublicData = DEFAULT_DATA,
    steps: vision.Steps = 300,
    seed: vision.Seed = 0,
    *,
    force: Force = False,
) -> None:
    """Train the place network on the public sets, your own photos, or both."""
    output, rng = model_output(out, force=force), vision.start(seed)
    folders = [own] if own else []
    if vision.uses_public(data / "scenes", own):
        folders += [folder for pattern in _PUBLIC for folder in sorted(data.glob(pattern))]
    photos = [path for folder in folders for path in image_files(folder)]
    if len(photos) < _BATCH:
        raise InputError(f"{own or data}: has {len(photos)} photos; give at least {_BATCH}")
    network = PlaceNetwork().eval()

    with torch.no_grad():
        visits = [_two_visits(network, photo, rng) for photo in photos]
        first, second, spots = map(torch.stack, zip(*visits, strict=True))
        network.mean = (first.mean(dim=0) + second.mean(dim=0)) / 2
        network.whiten_by(*_same_spots(first - network.mean, second - network.mean, spots))
        first, second = network.features(first), network.features(second)
    network.vlad.start_from(first)

    def next_loss() -> Tensor:
        chosen = rng.choice(len(photos), _BATCH, replace=False)
        similarity = network.vlad(first[chosen]) @ network.vlad(second[chosen]).T
        return functional.cross_entropy(similarity / _TEMPERATURE, torch.arange(_BATCH))

    vision.fit([(network.vlad, 2e-3)], next_loss, steps)
    vision.export(network, SIDE, output, outputs=("descriptor", "patches"))


def _two_visits(network: PlaceNetwork, path: Path, rng: Generator) -> tuple[Tensor, ...]:
    """Return two views' maps, and where each cell of the first lies in the second, from -1 to 1."""
    photo = squared(read_image(path), _PHOTO_SIDE)
    views, warps = zip(*(visit(photo, SIDE, rng) for _ in range(2)), strict=True)
    centres = (np.arange(GRID) + 0.5) / GRID
    cells = np.stack([*np.meshgrid(centres, centres), np.ones((GRID, GRID))], axis=2)
    spots = cells @ np.linalg.solve(warps[1], warps[0]).T
    spots = 2 * spots[..., :2] / spots[..., 2:] - 1
    return *network.maps(vision.as_batch(views)), torch.from_numpy(spots).float()


def _same_spots(first: Tensor, second: Tensor, spots: Tensor) -> tuple[Tensor, Tensor]:
    """Return what the two views make of each spot that both show."""
    shown = (spots.abs() < 1 - 1 / GRID).all(dim=3)
    aligned = functional.grid_sample(second, spots, align_corners=False)
    return first.permute(0, 2, 3, 1)[shown], aligned.permute(0, 2, 3, 1)[shown]


if __name__ == "__main__":
    command.run(main)
