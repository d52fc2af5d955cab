"""The sky network: a pretrained encoder at half size, and a decoder that sharpens the skyline."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.vision import enlarged, freeze_depthwise, layer, pretrained_stages, standardized


class SkyNetwork(nn.Module):
    """Gives each pixel's probabilities of other, sky, building and vegetation."""

    def __init__(self) -> None:
        super().__init__()
        stem, blocks = pretrained_stages()
        # Edges and textures carry over as they are, and these layers are slow to train.
        self.frozen = nn.ModuleList([stem, *blocks[:2]]).requires_grad_(False)
        self.encoder = nn.ModuleList(blocks[2:4])
        freeze_depthwise(self.encoder)
        self.decoder = _Decoder()

    def logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logit of sky, and coarse ones of other, building and vegetation."""
        features = [standardized(functional.avg_pool2d(images, 2))]
        for stage in [*self.frozen.eval(), *self.encoder]:
            features.append(stage(features[-1]))
        sky, kinds = self.decoder(images, features)
        return sky, kinds

    def forward(self, images: Tensor) -> Tensor:
        """Return the probabilities, in the order of SkyClass."""
        sky, kinds = self.logits(images)
        sky = sky.sigmoid()
        kinds = functional.interpolate(kinds.softmax(dim=1), scale_factor=8) * (1 - sky)
        return torch.cat([kinds[:, :1], sky, kinds[:, 1:]], dim=1)


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.top = layer(128, 64, 1)
        # Only the whole view tells a white ceiling from an overcast sky.
        self.whole_view = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(128, 64, 1), nn.ReLU(), nn.Conv2d(64, 64, 1)
        )
        self.laterals = nn.ModuleList([layer(96, 64, 1), layer(64, 48, 1), layer(32, 32, 1)])
        self.merges = nn.ModuleList([layer(64, 48, 3), layer(48, 32, 3), layer(32, 16, 3)])
        self.kinds = nn.Conv2d(16, 3, 1)
        self.fine = nn.Conv2d(32, 16, 1)
        self.colours = nn.Conv2d(3, 16, 4, stride=2, padding=1)
        self.sky = nn.Sequential(nn.ReLU(inplace=True), layer(16, 16, 1), nn.Conv2d(16, 2, 1))

    def forward(self, images: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        colours, finest, *middle, coarsest = features
        merged = self.top(coarsest) + self.whole_view(coarsest)
        for lateral, merge, skip in zip(self.laterals, self.merges, middle[::-1], strict=True):
            merged = merge(enlarged(merged, 2) + lateral(skip))
        detail = self.fine(finest) + self.colours(colours)
        level, gain = self.sky(enlarged(merged, 2) + detail).split(1, dim=1)
        # Within a cell, sky is what is bluer (or less blue) than the cell's mean, by a learned
        # gain. That finds the gaps between leaves at full size for next to nothing.
        blue, gain = 16 * images[:, 2:].contiguous(), gain.contiguous() + 1
        offset = level.contiguous() - gain * functional.avg_pool2d(blue, 4)
        return enlarged(offset, 4) + enlarged(gain, 4) * blue, self.kinds(merged)
