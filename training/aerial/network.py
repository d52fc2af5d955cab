"""The land-cover network: a U-Net on the first stages of a pretrained encoder."""

from torch import Tensor, nn

from ctxnav_ros.maps.land_cover import Cover
from training.vision import enlarged, freeze_depthwise, layer, pretrained_stages, standardized


class AerialNetwork(nn.Module):
    """Gives each pixel's probabilities, in the order of Cover. Sides are multiples of 16."""

    def __init__(self) -> None:
        super().__init__()
        stem, blocks = pretrained_stages()
        self.frozen = nn.ModuleList([stem, blocks[0]]).requires_grad_(False)
        # With more blocks it would see further than a training view, and fail on larger images.
        self.encoder = nn.ModuleList([blocks[1], next(blocks[2].children())])
        freeze_depthwise(self.encoder)
        self.decoder = _Decoder()

    def logits(self, images: Tensor) -> Tensor:
        """Return the logits, at half the size of the images."""
        features = [standardized(images)]
        for stage in [*self.frozen.eval(), *self.encoder]:
            features.append(stage(features[-1]))
        logits: Tensor = self.decoder(features[1:])
        return logits

    def forward(self, images: Tensor) -> Tensor:
        """Return the probabilities."""
        return enlarged(self.logits(images).softmax(dim=1), 2)


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.top = layer(96, 48, 1)
        self.laterals = nn.ModuleList([layer(64, 48, 1), layer(32, 32, 1)])
        self.merges = nn.ModuleList([layer(48, 32, 3), layer(32, 16, 3)])
        self.fine = nn.Conv2d(32, 16, 1)
        self.classes = nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(16, len(Cover), 1))

    def forward(self, features: list[Tensor]) -> Tensor:
        finest, *middle, coarsest = features
        merged = self.top(coarsest)
        for lateral, merge, skip in zip(self.laterals, self.merges, middle[::-1], strict=True):
            merged = merge(enlarged(merged, 2) + lateral(skip))
        logits: Tensor = self.classes(enlarged(merged, 2) + self.fine(finest))
        return logits
