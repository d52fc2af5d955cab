"""The segmentation as a level map of elevation and azimuth, and what can be read from it."""

import cv2
import numpy as np

from ctxnav_ros.geodesy import direction_enu
from ctxnav_ros.measurements import Array
from ctxnav_ros.vision.sky.lens import Lens
from ctxnav_ros.vision.sky.segmentation import Segmentation, SkyClass

CELL_DEG = 2.0
AZIMUTHS_DEG = np.arange(0.0, 360.0, CELL_DEG)  # clockwise from the front
SECTORS = 12

_ELEVATIONS_DEG = np.arange(CELL_DEG / 2, 90.0, CELL_DEG)
_SHAPE = len(_ELEVATIONS_DEG), len(AZIMUTHS_DEG)
_SOLID_ANGLE = np.cos(np.radians(_ELEVATIONS_DEG))
_HARMONICS = np.arange(_SHAPE[1] // 2 + 1)
_LOW_EDGE_DEG = 20.0  # sky down to here counts as sky down to the horizon
# The level frame has x to the front and y to the left.
_DIRECTIONS = direction_enu(
    np.repeat(_ELEVATIONS_DEG, _SHAPE[1]), np.tile(AZIMUTHS_DEG + 90.0, _SHAPE[0])
)


class Dome:
    """Probabilities of sky and of foliage: a row per elevation, a column per azimuth."""

    def __init__(self, seen: Segmentation, lens: Lens, camera_from_level: Array) -> None:
        grid_xy = seen.grid.to_grid(lens.project(_DIRECTIONS @ camera_from_level.T))
        places = np.nan_to_num(grid_xy, nan=-9.0).astype(np.float32).reshape(*_SHAPE, 2)
        inside = (seen.classes != SkyClass.OUTSIDE).astype(np.float32)
        sky, foliage, inside = (
            cv2.remap(layer, places[..., 0], places[..., 1], cv2.INTER_LINEAR).astype(float)
            for layer in (seen.sky_probability, seen.vegetation_probability, inside)
        )
        in_view = inside > 0.99
        # Below the edge of the view, what hides the sky is taken to reach the ground.
        lowest, columns = in_view.argmax(axis=0), np.arange(_SHAPE[1])
        continues = (sky[lowest, columns] < 0.5) | (_ELEVATIONS_DEG[lowest] < _LOW_EDGE_DEG)
        below = (np.arange(_SHAPE[0])[:, None] < lowest) & continues
        self._known = in_view | below
        self._layers = np.array(
            [np.where(below, layer[lowest, columns], layer * in_view) for layer in (sky, foliage)]
        )

    def sky_view_factor(self) -> float:
        """Return the open share of the solid angle that is known."""
        return _share(self._layers[0], self._known.astype(float))

    def vegetation_share(self) -> float:
        """Return the share of foliage in what hides the sky."""
        return _share(self._layers[1], self._known - self._layers[0])

    def skyline_elevation_deg(self) -> Array:
        """Return how much of each sector is hidden, as one wall. NaN: mostly out of view."""
        whole = self._known.all(axis=0).reshape(SECTORS, -1)
        hidden_deg = CELL_DEG * (1 - self._layers[0]).sum(axis=0).reshape(SECTORS, -1)
        mean_deg = (hidden_deg * whole).sum(axis=1) / np.maximum(whole.sum(axis=1), 1)
        return np.where(whole.mean(axis=1) >= 0.5, mean_deg, np.nan)

    def around(
        self, elevation_deg: Array, azimuth_deg: Array, tilt_sigma_deg: float, yaw_sigma_deg: float
    ) -> Array:
        """Return sky and foliage for each satellite, were it further clockwise by each azimuth.

        The map is averaged over where the satellite may be. Beside a straight skyline that is the
        normal distribution function of the angle between them. Out of view, sky is an even bet.
        """
        rows = np.exp(-0.5 * ((_ELEVATIONS_DEG - elevation_deg[:, None]) / tilt_sigma_deg) ** 2)
        layers = self._layers.copy()
        layers[0, ~self._known] = 0.5
        rings = (rows / rows.sum(axis=1, keepdims=True)) @ layers
        level = np.maximum(np.cos(np.radians(elevation_deg)), 0.01)
        blur_rad = np.radians(np.hypot(yaw_sigma_deg, tilt_sigma_deg / level))[:, None]
        shift_rad = np.radians(azimuth_deg)[:, None]
        kernel = np.exp(1j * _HARMONICS * shift_rad - 0.5 * (_HARMONICS * blur_rad) ** 2)
        return np.clip(np.fft.irfft(np.fft.rfft(rings) * kernel), 0.0, 1.0)


def _share(part: Array, whole: Array) -> float:
    total = _SOLID_ANGLE @ whole.sum(axis=1)
    return float(np.clip(_SOLID_ANGLE @ part.sum(axis=1) / max(total, 1e-9), 0.0, 1.0))
