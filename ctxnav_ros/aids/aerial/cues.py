"""What is compared between a view and the map: land cover, edges' orientation and local contrast.

They outlast a change of season, light or camera, which brightness and colour do not.
"""

import cmath
import math
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.aids.aerial.view import View
from ctxnav_ros.compiled import compiled
from ctxnav_ros.maps.land_cover import Cover, LandCover
from ctxnav_ros.maps.orthophoto import Window
from ctxnav_ros.measurements import Array, Indices, Mask
from ctxnav_ros.vision.images import Image

Field = NDArray[np.complex64]
Levels = NDArray[np.float32]
Codes = NDArray[np.uint16]

BLUR_PX = 0.8

# A cell's code. Bits 0 to 3 are the signs of its orientation along four axes, so that the Hamming
# distance counts steps of 22.5 degrees. Bit 4 says that it has an edge, and bits 5 and 6 that it is
# lighter or darker than its surroundings. From bit 8, one per class.
_EDGE, _LIGHTER, _DARKER, _CLASS_SHIFT = 16, 32, 64, 8
_SHADED = _LIGHTER | _DARKER
_MIN_CONTRAST = 0.4  # of the RMS contrast nearby
_SURROUND_PX = 7  # the side of the box that a cell is compared with
_AXES = np.exp(-0.25j * np.pi * np.arange(4)).astype(np.complex64)
_MIN_EDGE = 0.5  # of the mean squared gradient nearby
_NEARBY_PX = 3.0
_NOISE_LEVELS2 = 0.5  # a squared gradient that sensor noise and compression can make
_RIM = np.ones((5, 5), np.uint8)
_CELLS = 2400  # in a descriptor
_PICKS = np.random.default_rng(0).random(2**16)  # a regular grid would beat against rows of crops
_CLASS_WEIGHT = 0.6  # against that of the edges, in a view with an even mix of classes
_SHADES = np.array([90, 170, 255, 20, 0], np.float32)  # by Cover, for a picture of the classes


def orientations(grey: Levels, present: Mask, blur_px: float = BLUR_PX) -> Field:
    """Return the gradients with their angles doubled, and their strength relative to those nearby.

    Doubling makes an edge the same whichever of its sides is brighter.
    """
    smooth = cv2.GaussianBlur(grey, (0, 0), blur_px) if blur_px else grey
    right = cv2.Scharr(smooth, cv2.CV_32F, 1, 0, scale=1 / 32)
    up = cv2.Scharr(smooth, cv2.CV_32F, 0, 1, scale=-1 / 32)
    inside = cv2.erode(present.view(np.uint8), _RIM if blur_px else _RIM[:3, :3])
    right2, up2 = right * right * inside, up * up * inside
    scale = 1 / (cv2.GaussianBlur(right2 + up2, (13, 13), _NEARBY_PX) + _NOISE_LEVELS2)
    parts = cv2.merge([(right2 - up2) * scale, 2 * right * up * scale * inside])
    return as_field(parts)


def contrasts(
    grey: Levels, present: Mask, surround_px: int = _SURROUND_PX, blur_px: float = BLUR_PX
) -> Levels:
    """Return how much lighter each cell is than its surroundings, relative to those nearby."""
    inside = present.astype(np.float32)
    both = cv2.merge([grey * inside, inside])  # blurred alike, so that absent cells do not count
    around = _boxed(both, surround_px)
    near = cv2.GaussianBlur(both, (5, 5), blur_px) if blur_px else both
    lighter = inside * (_ratio(near) - _ratio(around))
    scale = np.sqrt(_boxed(lighter * lighter, 2 * surround_px - 1) + _NOISE_LEVELS2)
    return np.asarray(lighter / scale)


def _boxed(image: np.ndarray, side_px: int) -> np.ndarray:
    """Return a blur that is nearly round, and costs the same at any width."""
    return cv2.blur(cv2.blur(image, (side_px, side_px)), (side_px, side_px))


def _ratio(pair: np.ndarray) -> Levels:
    return np.asarray(pair[..., 0] / (pair[..., 1] + 1e-6))


def as_field(parts: np.ndarray) -> Field:
    """Return an image of two channels as complex numbers."""
    return parts.view(np.complex64)[..., 0]


def as_parts(field: Field) -> Levels:
    """Return complex numbers as an image of two channels."""
    return field[..., None].view(np.float32)


def edge_codes(field: Field) -> Codes:
    """Return the bits of each cell's orientation."""
    codes = (np.abs(field) > _MIN_EDGE) * np.uint16(_EDGE)
    for bit, axis in enumerate(_AXES):
        codes += ((field * axis).real > 0) * np.uint16(1 << bit)
    return np.asarray(codes, np.uint16)


def contrast_codes(contrast: Levels) -> Codes:
    """Return the bits of each cell's contrast."""
    lighter, darker = contrast > _MIN_CONTRAST, contrast < -_MIN_CONTRAST
    return np.asarray(lighter * np.uint16(_LIGHTER) + darker * np.uint16(_DARKER))


class Cues:
    """Reads views and the map alike."""

    def __init__(self, land_cover: LandCover, *, semantic: bool) -> None:
        self._land_cover, self.semantic = land_cover, semantic

    def grey(self, image: Image) -> Levels:
        """Return the picture whose edges count: the photo's own, or one of its classes."""
        if self.semantic:
            return np.asarray(np.tensordot(_SHADES, self._land_cover(image), 1), np.float32)
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.float32)

    def class_codes(self, image: Image, present: Mask) -> Codes:
        """Return the bit of each cell's class."""
        probabilities = self._land_cover(image)
        likeliest, codes = probabilities.max(axis=0), np.zeros(present.shape, np.uint16)
        for cover, plane in enumerate(probabilities):
            codes[present & (plane == likeliest)] = 1 << _CLASS_SHIFT + cover
        return codes


class Look:
    """A view with its cues, each worked out when it is first needed."""

    def __init__(self, view: View, cues: Cues) -> None:
        self.view, self._cues = view, cues
        self.grey = cues.grey(view.image)
        self._fields: dict[int, Field] = {}
        cells = np.flatnonzero(view.seen)
        self._cells = cells[_PICKS[: len(cells)] < _CELLS / len(cells)]
        rows, columns = np.divmod(self._cells, view.seen.shape[1])
        self.points = view.points(columns, rows).astype(np.complex64)

    def field(self, map_px: float = 1.0) -> Field:
        """Return the orientations, as blurred as a map whose pixels span this many of the view."""
        grade = max(0, round(2 * math.log2(map_px)))
        if grade not in self._fields:
            blur_px = math.sqrt(BLUR_PX**2 + (2**grade - 1) / 5)
            self._fields[grade] = orientations(self.grey, self.view.seen, blur_px)
        return self._fields[grade]

    def edge_share(self) -> float:
        """Return the share of the view that has an edge."""
        return float(np.mean(np.abs(self.field().ravel()[self._cells]) > _MIN_EDGE))

    def descriptor(self, yaw_rad: float, map_px: float, *, classes: bool) -> Codes:
        """Return the code at each of `points`, as it would read on the map at this yaw."""
        turn = np.complex64(cmath.exp(2j * yaw_rad))
        codes = edge_codes(self.field(map_px).ravel()[self._cells] * turn)
        codes |= self._contrast_codes
        return codes | self._class_codes if classes else codes

    @cached_property
    def contrast(self) -> Levels:
        """Of each cell against its surroundings."""
        return contrasts(self.grey, self.view.seen)

    @cached_property
    def _contrast_codes(self) -> Codes:
        return contrast_codes(self.contrast.ravel()[self._cells])

    @cached_property
    def _class_codes(self) -> Codes:
        return self._cues.class_codes(self.view.image, self.view.seen).ravel()[self._cells]


class Patch:
    """The map around one hypothesis, at about the scale of the view."""

    def __init__(self, window: Window, image: Image, present: Mask, cues: Cues) -> None:
        present[[0, -1]] = present[:, [0, -1]] = False
        self.window, self.present = window, present
        self._image, self._cues = image, cues
        self.grey = cues.grey(image)
        self.codes = edge_codes(orientations(self.grey, present))
        self.codes |= contrast_codes(contrasts(self.grey, present))
        self.has_classes = False

    def add_classes(self) -> None:
        """Segment the patch, which costs more than all else."""
        self.codes |= self._cues.class_codes(self._image, self.present)
        self.has_classes = True

    def pixel(self, place_m: complex | np.ndarray) -> np.ndarray:
        """Return column - i row of a place, counted from the outer corner."""
        corner_m = complex(self.window.west_m, self.window.north_m)
        return np.asarray((place_m - corner_m) / self.window.metres_per_px)


class Comparison:
    """Scores poses of a view, in standard deviations of its scores at wrong places nearby.

    So stripes, or a lone road, count for no more than they tell.
    """

    def __init__(self, patch: Patch, points: Field, codes: Codes, wrong: np.ndarray) -> None:
        counts = np.bincount(codes >> _CLASS_SHIFT, minlength=2 ** len(Cover))
        counts[0] = 0
        self._patch, self._cells = patch, (points.real.copy(), points.imag.copy(), codes, counts)
        mix = 1 - np.square(counts / len(codes)).sum()  # 0 where one class fills the view
        scores = self._agreements(wrong)
        least = math.sqrt(np.count_nonzero(codes & _EDGE) + 1)  # that of independent cells
        weights = np.array([1.0, 1.0, _CLASS_WEIGHT * mix])
        self._weights = weights / np.maximum(scores.std(axis=0), least)
        joined = scores @ self._weights
        self._mean, self._deviation = joined.mean(), max(joined.std(), 1.0)

    def scores(self, poses: np.ndarray) -> Array:
        """Return the score of each row of position and shape."""
        return np.asarray((self._agreements(poses) @ self._weights - self._mean) / self._deviation)

    def _agreements(self, poses: np.ndarray) -> Array:
        origins = self._patch.pixel(poses[:, 0]).astype(np.complex64)
        factors = (np.exp(poses[:, 1]) / self._patch.window.metres_per_px).astype(np.complex64)
        return np.asarray(_agreements(self._patch.codes, origins, factors, *self._cells))


@compiled(fastmath=True)
def _agreements(
    patch: Codes,
    origins: Field,
    factors: Field,
    right: Levels,
    forward: Levels,
    codes: Codes,
    class_counts: Indices,
) -> Array:
    """Return, for each pose, by how much edges, contrast and classes agree beyond chance.

    The patch's border is blank. Looking up has a loop to itself, so that the others vectorize.
    """
    sums, cells, flat = np.zeros((len(origins), 3)), len(codes), patch.ravel()
    side, zero, last = np.int32(len(patch)), np.int32(0), np.int32(len(patch) - 1)
    indices, mapped = np.empty(cells, np.uint32), np.empty(cells, np.uint16)
    for pose in range(len(origins)):
        origin, factor = origins[pose], factors[pose]
        for cell in range(cells):
            x = origin.real + factor.real * right[cell] - factor.imag * forward[cell]
            y = origin.imag + factor.imag * right[cell] + factor.real * forward[cell]
            # Clamped as integers, since a NaN would pass and then index outside the patch.
            row, column = min(max(np.int32(-y), zero), last), min(max(np.int32(x), zero), last)
            indices[cell] = row * side + column
        edges = shades = classes = by_chance = 0
        for cell in range(cells):
            mapped[cell] = code = flat[indices[cell]]
            by_chance += class_counts[np.uint16(code >> _CLASS_SHIFT)]
        for cell in range(cells):
            both, differ = mapped[cell] & codes[cell], mapped[cell] ^ codes[cell]
            distance = (differ & 1) + (differ >> 1 & 1) + (differ >> 2 & 1) + (differ >> 3 & 1)
            edges += 2 - distance if both & _EDGE else 0
            shades += both & _SHADED != 0
            shades -= differ & _SHADED == _SHADED
            classes += both >> _CLASS_SHIFT != 0
        sums[pose, 0], sums[pose, 1], sums[pose, 2] = edges, shades, classes - by_chance / cells
    return sums
