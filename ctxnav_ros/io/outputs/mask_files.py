"""Sky masks as PNG files, which carry a mark so that only they are ever replaced."""

from collections.abc import Sequence
from pathlib import Path

import PIL.Image
from PIL.PngImagePlugin import PngInfo

from ctxnav_ros.errors import CtxnavError, InputError
from ctxnav_ros.vision.images import Image

_KEY, _MARK = "Software", "ctxnav sky"
_HEADER_BYTES = 100


def mask_names(images: Sequence[Path], folder: Path) -> list[str]:
    """Return the name of each image's mask, if writing them into `folder` would lose nothing."""
    owners: dict[str, Path] = {}
    for image in images:
        name = f"{image.stem}.png"
        if (owner := owners.setdefault(name, image)) != image:
            raise InputError(f"{owner} and {image}: both masks would be {name}; rename one image")
        # The names of masks are also those of the images, and of their labels.
        if (target := folder / name).exists() and not _is_own(target):
            raise CtxnavError(f"{target}: ctxnav did not write it; move it or choose another --out")
    return list(owners)


def write_mask(path: Path, mask: Image) -> None:
    """Write an 8-bit grey PNG."""
    text = PngInfo()
    text.add_text(_KEY, _MARK)
    PIL.Image.fromarray(mask).save(path, pnginfo=text, compress_level=1)


def _is_own(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return f"{_KEY}\0{_MARK}".encode() in file.read(_HEADER_BYTES)
