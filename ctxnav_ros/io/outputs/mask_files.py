"""Sky masks as PNG files, which carry a mark so that only they are ever replaced."""

from collections.abc import Sequence
from pathlib import Path

import PIL.Image
from PIL.PngImagePlugin import PngInfo

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.replacing import starting_with
from ctxnav_ros.vision.images import Image

_KEY, _MARK = "Software", "ctxnav sky"

MASK_FILE = starting_with("a sky mask", f"(?s).PNG.{{,80}}tEXt{_KEY}\0{_MARK}")


def mask_names(images: Sequence[Path]) -> list[str]:
    """Return the name of each image's mask."""
    owners: dict[str, Path] = {}
    for image in images:
        name = f"{image.stem}.png"
        if (owner := owners.setdefault(name, image)) != image:
            raise InputError(f"{owner} and {image}: both masks would be {name}; rename one image")
    return list(owners)


def write_mask(path: Path, mask: Image) -> None:
    """Write an 8-bit grey PNG."""
    text = PngInfo()
    text.add_text(_KEY, _MARK)
    PIL.Image.fromarray(mask).save(path, pnginfo=text, compress_level=1)
