"""Finds the places that a look may show, and scores each by its patches."""

import cv2
import numpy as np
import pymap3d
from numpy.typing import NDArray

from ctxnav_ros.maps.places import PATCH_UNIT, Look, PlaceDatabase
from ctxnav_ros.measurements import Array, Indices, Mask

NEIGHBOURHOOD_STEPS = 4.5  # places this near to each other are one answer

_SHORTLIST, _NEAREST, _LOOK_ALIKES, _NEARBY = 500, 8, 6, 5
_FEW_PLACES = 10  # the mean of so few says as much about them as about their surroundings
_SHIFT_CELLS = (5, 3)  # columns and rows within which patches move alike; parallax is sideways
_SAME_VIEW = 0.7  # similarity of descriptors
_SAMPLES = 100
_MIN_STEP_M = 0.3  # a camera's sway makes views differ more than a shorter way does


class PlaceIndex:
    """A database, ready to be searched."""

    def __init__(self, database: PlaceDatabase) -> None:
        self._patches = database.patches
        lat_deg, lon_deg = database.geotags[:, :2].T
        self.points_ecef_m: Array = np.column_stack(pymap3d.geodetic2ecef(lat_deg, lon_deg, 0.0))
        # What all of an area's views share, such as a corridor's walls, tells none from another.
        self._keys = database.descriptors.astype(np.float32)
        self._shared = self._keys.sum(axis=0) / (len(self._keys) + _FEW_PLACES)
        self._keys -= self._shared
        self._keys /= np.sqrt(np.einsum("ij,ij->i", self._keys, self._keys))[:, None]
        self.step_m = self._typical_step_m()

    def key(self, look: Look) -> NDArray[np.float32]:
        """Return the unit vector by which a look is searched for."""
        key: NDArray[np.float32] = look.descriptor.astype(np.float32) - self._shared
        return key / np.linalg.norm(key)

    def candidates(self, key: NDArray[np.float32], expected_ecef_m: Array) -> tuple[Indices, Mask]:
        """Return the places to check, and which of them are look-alikes from elsewhere.

        The others are the key's nearest neighbours, and the places around each expected position.
        """
        distances = -(self._keys @ key)
        ranked = _smallest(distances, _SHORTLIST)
        ranked = ranked[distances[ranked].argsort()]
        groups = [ranked[:_NEAREST]]
        groups += [_smallest(self._distances_m(point_m), _NEARBY) for point_m in expected_ecef_m]
        elsewhere: list[int] = []
        while len(elsewhere) < _LOOK_ALIKES:
            gaps_m = self.points_ecef_m[ranked] - self.points_ecef_m[ranked[0]]
            ranked = ranked[np.linalg.norm(gaps_m, axis=1) > NEIGHBOURHOOD_STEPS * self.step_m]
            if not len(ranked):
                break
            elsewhere.append(ranked[0])
        places = np.unique(np.concatenate([*groups, np.array(elsewhere, np.intp)]))
        return places, np.isin(places, elsewhere)

    def overlaps(self, look: Look, places: Indices) -> Array:
        """Return for each place how much of the view it shows in the same layout, from 0 to 1.

        Two patches pair up if each is the other's best. The pairs that have all moved by about
        the same shift count, each by its similarity.
        """
        rows, columns, depth = look.patches.shape
        row, column = np.divmod(np.arange(rows * columns), columns)
        cells = 2 * columns * row + column  # so that a difference names a shift
        seen = look.patches.reshape(-1, depth).T / np.float32(PATCH_UNIT**2)
        overlaps = []
        for place in places:
            similarity = self._patches[place].reshape(-1, depth).astype(np.float32) @ seen
            partner = similarity.argmax(axis=1)
            mutual = similarity.max(axis=0)[partner]
            mutual *= mutual == similarity[np.arange(len(partner)), partner]
            shifts = cells[partner] - cells + 2 * columns * rows + columns
            votes = np.bincount(shifts, mutual, 4 * rows * columns).reshape(2 * rows, -1)
            overlaps.append(cv2.boxFilter(votes, -1, _SHIFT_CELLS, normalize=False).max())
        return np.asarray(np.divide(overlaps, len(cells)))

    def _distances_m(self, point_ecef_m: Array) -> Array:
        gaps_m = self.points_ecef_m - point_ecef_m
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", gaps_m, gaps_m)))

    def _typical_step_m(self) -> float:
        """Return the way from one place to the next that looks different: the map's resolution."""
        samples = np.unique(np.linspace(0, len(self._keys) - 1, _SAMPLES).astype(int))
        steps_m = []
        for place, similarity in zip(samples, self._keys[samples] @ self._keys.T, strict=True):
            distances_m = self._distances_m(self.points_ecef_m[place])
            others_m = distances_m[(similarity < _SAME_VIEW) & (distances_m > 0)]
            if len(others_m):
                # Passes along one route lie closer to each other than their own frames do. But
                # the row before says nothing if the rows are in no order.
                nearest_m = others_m[_smallest(others_m, 4)]
                steps_m.append(np.clip(distances_m[place - 1], nearest_m.min(), nearest_m.max()))
        return max(float(np.median(steps_m or [0.0])), _MIN_STEP_M)


def _smallest(values: NDArray[np.floating], count: int) -> Indices:
    return np.argpartition(values, min(count, len(values)) - 1)[:count]
