"""The place network: a frozen MobileNetV3, a learned whitening, and a NetVLAD layer."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from training import vision

SIDE, GRID = 256, 16

_BACKBONE = "mobilenetv3_large_100.ra_in1k"
_STAGES = 5  # later ones know what a thing is, but no longer which one or where
_CHANNELS = 112
_LUMA = (0.299, 0.587, 0.114)
_FEATURES, _PATCH_FEATURES, _CLUSTERS = 64, 32, 16
_SHRINKAGE = 0.1  # real visits differ in more ways than the made ones
_SHARPNESS = 20.0
_K_MEANS_ROUNDS, _K_MEANS_VIEWS = 10, 400


class NetVlad(nn.Module):
    """Sums the residuals of the features that fall to each cluster."""

    def __init__(self) -> None:
        super().__init__()
        self.assign = nn.Linear(_FEATURES, _CLUSTERS, bias=False)
        self.centres = nn.Parameter(torch.zeros(_CLUSTERS, _FEATURES))

    def start_from(self, features: Tensor) -> None:
        """Place the clusters by k-means, which makes the layer a plain VLAD."""
        points = features[torch.randperm(len(features))[:_K_MEANS_VIEWS]].flatten(0, 1)
        means = points[torch.randperm(len(points))[:_CLUSTERS]]
        for _ in range(_K_MEANS_ROUNDS):
            nearest = (points @ functional.normalize(means).T).argmax(dim=1)
            members = functional.one_hot(nearest, len(means)).float()
            means = members.T @ points / members.sum(dim=0)[:, None].clamp(min=1)
        self.assign.weight.data.copy_(functional.normalize(means))
        self.centres.data.copy_(means)

    def forward(self, features: Tensor) -> Tensor:
        """Return a unit descriptor for each view's unit features."""
        shares = (_SHARPNESS * self.assign(features)).softmax(dim=2)
        residuals = shares.transpose(1, 2) @ features - shares.sum(dim=1)[..., None] * self.centres
        return functional.normalize(functional.normalize(residuals, dim=2).flatten(1))


class PlaceNetwork(nn.Module):
    """Gives a descriptor to find a place by, and a grid of patches to check it with."""

    def __init__(self) -> None:
        super().__init__()
        whole = timm.create_model(_BACKBONE, pretrained=True)
        stem = map(whole.get_submodule, ("conv_stem", "bn1"))
        stages = list(whole.get_submodule("blocks").children())[:_STAGES]
        self.backbone = nn.Sequential(*stem, *stages).requires_grad_(False)
        # A mean for each cell: padding and the usual sky and floor would make any two views alike.
        self.mean = torch.zeros(_CHANNELS, GRID, GRID)
        self.whitening = torch.zeros(_CHANNELS, _FEATURES)
        self.vlad = NetVlad()

    def maps(self, images: Tensor) -> Tensor:
        """Return the backbone's output. It sees grey, since colour does not survive the night."""
        grey = (images * images.new_tensor(_LUMA).view(1, 3, 1, 1)).sum(dim=1, keepdim=True)
        maps: Tensor = self.backbone(vision.standardized(grey))
        return maps

    def whiten_by(self, first: Tensor, second: Tensor) -> None:
        """Keep the directions that vary between spots, but not between two views of one spot."""
        change = (first - second).T.cov()
        change += _SHRINKAGE * change.diagonal().mean() * torch.eye(_CHANNELS)
        variances, axes = torch.linalg.eigh(change)
        steadied = axes / variances.sqrt()
        variances, axes = torch.linalg.eigh(steadied.T @ first.T.cov() @ steadied)
        self.whitening = (steadied @ axes / variances.sqrt()).flip(1)[:, :_FEATURES]

    def features(self, maps: Tensor) -> Tensor:
        """Return a unit vector for each cell, with the steadiest directions first."""
        cells = (maps - self.mean).flatten(2).transpose(1, 2)
        return functional.normalize(cells @ self.whitening, dim=2)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the descriptors, and the patches by row and column."""
        features = self.features(self.maps(images))
        patches = functional.normalize(features[..., :_PATCH_FEATURES], dim=2)
        return self.vlad(features), patches.reshape(-1, GRID, GRID, _PATCH_FEATURES)
