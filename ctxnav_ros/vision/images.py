"""Turns whatever a camera or a file gives into 8-bit BGR, the one form that the stages take."""

import io
import operator
import re
import struct
import warnings
from decimal import Decimal
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import TiffImagePlugin as Tiff

from ctxnav_ros.errors import InputError

Image = NDArray[np.uint8]  # rows, columns, and blue, green, red

MIN_SIDE_PX = 32
MAX_PIXELS = 50_000_000
MAX_FILE_BYTES = 400_000_000  # the largest image, with four 16-bit channels, uncompressed
SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")

_FORMATS = ("BMP", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_TIFF_FLOAT = 3  # as a sample format
_MAX_UNIT_LEVEL = 2.0  # floats up to here run from 0 to 1, with some overshoot
# By the channels of the array and the start of its ROS encoding. OpenCV names a Bayer pattern
# after its second row and column, ROS after its first.
_CONVERSIONS = {
    (1, ""): cv2.COLOR_GRAY2BGR,
    (1, "mono"): cv2.COLOR_GRAY2BGR,
    (1, "bayer_rggb"): cv2.COLOR_BayerBG2BGR,
    (1, "bayer_bggr"): cv2.COLOR_BayerRG2BGR,
    (1, "bayer_gbrg"): cv2.COLOR_BayerGR2BGR,
    (1, "bayer_grbg"): cv2.COLOR_BayerGB2BGR,
    (2, "yuv422"): cv2.COLOR_YUV2BGR_UYVY,
    (2, "uyvy"): cv2.COLOR_YUV2BGR_UYVY,
    (2, "yuv422_yuy2"): cv2.COLOR_YUV2BGR_YUY2,
    (2, "yuyv"): cv2.COLOR_YUV2BGR_YUY2,
    (3, ""): None,
    (3, "bgr"): None,
    (3, "rgb"): cv2.COLOR_RGB2BGR,
    (4, ""): cv2.COLOR_BGRA2BGR,
    (4, "bgra"): cv2.COLOR_BGRA2BGR,
    (4, "rgba"): cv2.COLOR_RGBA2BGR,
}
_DEPTH = re.compile(r"(8|16)(uc\d)?$")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)", re.ASCII)

# A robot has other work for its cores, and these images are small.
cv2.setNumThreads(1)
# Or each TIFF frame draws a warning for each of its maker's tags. OpenCV 4.6 has this call on top.
getattr(cv2.utils, "logging", cv2).setLogLevel(2)


class FrameError(InputError):
    """One frame cannot be used. The next may be fine."""


def check_size(width: int, height: int) -> None:
    """Refuse a frame that is too small to show anything, or too large to work on."""
    if min(width, height) < MIN_SIDE_PX:
        raise FrameError(f"{width} x {height} pixels is too small; each side needs {MIN_SIDE_PX}")
    if width * height > MAX_PIXELS:
        raise _too_large(f"{width} x {height} pixels")


def to_bgr(pixels: NDArray[Any], encoding: str = "") -> Image:
    """Convert pixels in a sensor_msgs/Image encoding. Without one: grey, BGR or BGRA."""
    check_size(pixels.shape[1], pixels.shape[0])
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    layout = (channels, _DEPTH.sub("", encoding.lower()))
    if layout in _CONVERSIONS and pixels.dtype.kind == "f":
        return to_bgr(_as_counts(pixels[..., :3] if channels == 4 else pixels), encoding)
    if layout not in _CONVERSIONS or pixels.dtype.kind != "u" or pixels.itemsize > 2:
        raise FrameError(
            f"{encoding or pixels.dtype} with {channels} channels is not supported; "
            "use mono, RGB, BGR, Bayer or YUV 4:2:2, with 8 or 16 bits"
        )
    if pixels.itemsize == 2:
        # Sensors put 10, 12 or 14 bits in either end of the word. Alpha is often full scale.
        colour = pixels[..., :3] if channels == 4 else pixels
        bits = max(8, int(colour.max()).bit_length())
        pixels = pixels >> (bits + bits % 2 - 8)
    pixels = np.ascontiguousarray(pixels, np.uint8)
    conversion = _CONVERSIONS[layout]
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))


def decode_image(data: bytes, encoding: str = "") -> Image:
    """Decode a compressed image. Give the `encoding` only for a Bayer mosaic, which looks grey.

    The pixels stay as the sensor saw them, since a lens's calibration ignores EXIF orientation.
    """
    # OpenCV can neither tell a size before it decodes, nor that a JPEG was cut short.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            (_check_tiff if data.startswith(tuple(Tiff.PREFIXES)) else _check_picture)(data)
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except PIL.Image.DecompressionBombError:
        raise _too_large("the image") from None
    except (OSError, SyntaxError, ValueError, LookupError, TypeError, struct.error, cv2.error):
        pixels = None
    if pixels is None:
        raise FrameError("damaged, or not a JPEG, PNG, TIFF, BMP, PNM or WebP image")
    return to_bgr(pixels, encoding)


def read_image(path: Path) -> Image:
    """Read an image file, whatever its name says about its format."""
    content = read_content(path)
    try:
        return decode_image(content)
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from None


def read_content(path: Path) -> bytes:
    """Return an image file's bytes."""
    try:
        if not path.is_file():  # reading a pipe or a device might never end
            raise FrameError(f"{path}: no such file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FrameError(
                f"{path}: is over the limit of {MAX_FILE_BYTES // 10**6} MB; shrink it"
            )
        return path.read_bytes()
    except OSError as error:
        raise FrameError(f"{path}: {error.strerror}") from None


def image_files(folder: Path) -> list[Path]:
    """Return a folder's images by name, with 2 before 10. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder; name a folder of images")
    paths = [
        path
        for path in sorted(folder.iterdir(), key=_counting_order)
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
    ]
    if not paths:
        raise InputError(f"{folder}: has no images; it needs files ending in {', '.join(SUFFIXES)}")
    return paths


def halved(image: Image, largest_factor: float) -> tuple[Image, int]:
    """Return the image shrunk by a power of two up to `largest_factor`, and that power.

    Averaging pairs of pixels is many times faster than shrinking by any other factor.
    """
    factor = 1
    while 2 * factor <= largest_factor and min(image.shape[:2]) > 1:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        factor *= 2
    return image, factor


def _check_picture(data: bytes) -> None:
    with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as header:
        check_size(*header.size)
        if header.format == "PNG":
            header.verify()  # its checksums
        else:
            header.draft("L", (1, 1))  # the least that a JPEG can be decoded to
            header.load()


def _check_tiff(data: bytes) -> None:
    """Go by the tags first, since Pillow opens no TIFF that has colours as floats."""
    is_big = data[2] == ord("+")
    tags, file = Tiff.ImageFileDirectory_v2(data[: 16 if is_big else 8]), io.BytesIO(data)
    file.seek(min(tags.next, len(data)))
    tags.load(file)
    check_size(tags[Tiff.IMAGEWIDTH], tags[Tiff.IMAGELENGTH])
    starts = tags.get(Tiff.STRIPOFFSETS) or tags[Tiff.TILEOFFSETS]
    lengths = tags.get(Tiff.STRIPBYTECOUNTS) or tags[Tiff.TILEBYTECOUNTS]
    if max(map(operator.add, starts, lengths)) > len(data):
        raise ValueError("cut short")
    if _TIFF_FLOAT not in tags.get(Tiff.SAMPLEFORMAT, ()):
        _check_picture(data)


def _as_counts(pixels: NDArray[Any]) -> NDArray[np.uint16]:
    """Return floats as a sensor's counts. They run from 0 to 1, or are such counts already."""
    levels = np.nan_to_num(pixels, posinf=0.0)
    if levels.max() <= _MAX_UNIT_LEVEL:
        levels = 255 * levels.clip(0, 1, out=levels)
    counts: NDArray[np.uint16] = levels.clip(0, 65535, out=levels).round().astype(np.uint16)
    return counts


def _counting_order(path: Path) -> tuple[list[str | Decimal], str]:
    """Order numbers by value. One with a fraction is a stamp, in which .25 precedes .5."""
    parts = _NUMBER.split(path.stem)
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _too_large(subject: str) -> FrameError:
    return FrameError(f"{subject} is over the limit of {MAX_PIXELS // 10**6} megapixels; shrink it")
