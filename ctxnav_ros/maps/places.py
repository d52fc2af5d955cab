"""Places that the forward camera has seen: where each is, and how it looked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ctxnav_ros.measurements import Array

MAX_PLACES = 50_000
PATCH_UNIT = 127  # the length of a patch's vector, which is kept in bytes


class Look(NamedTuple):
    """What the place network makes of one frame."""

    descriptor: NDArray[np.float16]  # a unit vector for the whole view
    patches: NDArray[np.int8]  # a vector for each row and column of a grid


class Geotag(NamedTuple):
    """Where a frame was taken."""

    lat_deg: float
    lon_deg: float
    height_m: float  # NaN: unknown
    sigma_m: float  # horizontal, per axis


class Place(NamedTuple):
    """One frame of a route. Its name is its file's, or its stamp in a recording."""

    name: str
    geotag: Geotag
    look: Look


@dataclass(frozen=True, slots=True)
class PlaceDatabase:
    """One row per place."""

    source: str  # what to call it in a message
    model: str  # SHA-256 of the network's file; looks from different networks do not compare
    names: tuple[str, ...]
    geotags: Array  # the columns are the fields of Geotag
    descriptors: NDArray[np.float16]
    patches: NDArray[np.int8]

    @classmethod
    def of(cls, source: str, model: str, places: Sequence[Place]) -> Self:
        """Gather one or more places."""
        names, geotags, looks = zip(*places, strict=True)
        descriptors, patches = map(np.stack, zip(*looks, strict=True))
        return cls(source, model, names, np.array(geotags, float), descriptors, patches)
