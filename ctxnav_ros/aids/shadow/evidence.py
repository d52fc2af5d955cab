"""One look at the sky: what the signals say of each satellite, against what the map says."""

from typing import NamedTuple

import numpy as np

from ctxnav_ros.aids.shadow.strength import StrengthModel
from ctxnav_ros.context.line_of_sight import SignalModel
from ctxnav_ros.geodesy import direction_enu
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.maps.raycast import RayCaster
from ctxnav_ros.measurements import Array, Mask

_MIN_ELEVATION_DEG = 10.0  # lower ones are hidden by much that no map has
_PENUMBRA_M = 3.0  # diffraction, and the error of a roof's height
# In a good map: the share of open directions that prove blocked, and of blocked that prove open.
_OPEN_YET_BLOCKED, _BLOCKED_YET_OPEN = 0.1, 0.05
_SILENCE = 0.25  # of its face value: a receiver takes seconds to find a satellite that reappears


def visibility(caster: RayCaster, points_m: Array, sky: GnssIndicators) -> tuple[Mask, Array]:
    """Return which satellites are judged, and for those a row of visibilities from 0 to 1."""
    judged = (sky.elevation_deg >= _MIN_ELEVATION_DEG) & np.isfinite(sky.azimuth_deg)
    directions = direction_enu(sky.elevation_deg[judged], sky.azimuth_deg[judged])
    depth_m = caster.shadow_depth_m(points_m, directions)
    return judged, np.clip(0.5 - depth_m / (2 * _PENUMBRA_M), 0.0, 1.0)


class Look(NamedTuple):
    """The satellites that were judged, and what they say of each particle."""

    direct: Array  # per satellite, by its signal
    visible: Array  # per satellite, by the map
    log_likelihood: Array  # per particle


class Evidence:
    """Scores places by how well their shadows explain an epoch."""

    def __init__(self, signals: SignalModel) -> None:
        """Take the signal model, which knows fading and residuals as well as strength."""
        self._strength, self._signals = StrengthModel(), signals

    def look(
        self, sky: GnssIndicators, caster: RayCaster, points_m: Array, belief: Array, news: float
    ) -> Look:
        """Score the points, and learn the receiver's ways from where it is believed to be."""
        judged, visible = visibility(caster, points_m, sky)
        by_strength = self._strength.direct(sky)
        if_heard = (by_strength + self._signals.direct(sky)) / 2
        direct = np.where(sky.cn0_dbhz == 0, 0.5 + _SILENCE * (by_strength - 0.5), if_heard)[judged]
        agreement = _expected(visible) * (2 * direct[:, None] - 1) + (1 - direct[:, None])

        believed = visible @ belief
        by_map, own = _expected(believed), by_strength[judged]
        by_strength[judged] = by_map * own / (by_map * own + (1 - by_map) * (1 - own))
        self._strength.learn(sky, by_strength, news)
        return Look(direct, believed, np.log(agreement).sum(axis=0))


def _expected(visible: Array) -> Array:
    """Return the probability of a direct signal where the map gives this visibility."""
    return _BLOCKED_YET_OPEN + (1 - _OPEN_YET_BLOCKED - _BLOCKED_YET_OPEN) * visible
