"""Holds a base's stated position against the one that its own ranges give."""

import logging
import math
from collections import Counter

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import enu_from_ecef, to_geodetic
from ctxnav_ros.gnss.corrector import Corrector
from ctxnav_ros.gnss.ephemeris import Ephemerides
from ctxnav_ros.gnss.raim import judge
from ctxnav_ros.gnss.rtk.movement import USELESS_M
from ctxnav_ros.gnss.rtk.station import MAX_AGE_S, BaseEpoch
from ctxnav_ros.measurements import Array

_LOG = logging.getLogger(__name__)

_SOLUTIONS, _SPACING_S = 3, 5.0
# A single point under an open sky is nearer. The ionosphere's error goes mostly into the height.
_WRONG_ENU_M = np.array([10.0, 10.0, 22.0])
_REMEDY = (
    "give its surveyed position with --base-position (live: ros.receiver.base_position), and check"
    " that it is of the rover's day"
)


class PositionCheck:
    """Judges one stated position, by the median of a few single-point solutions."""

    def __init__(self, name: str, stated_ecef_m: Array, ephemerides: Ephemerides) -> None:
        self._name, self.stated_ecef_m = name, stated_ecef_m
        self._corrector = Corrector(ephemerides, Counter())
        self._solutions_m: list[Array] = []
        self._tried_s = self._heard_s = -math.inf
        self.error_m = 0.0  # 0 while the two agree

    def add(self, epoch: BaseEpoch) -> None:
        """Take an epoch, and speak up once there are enough."""
        if epoch.raw.gpst_s - self._heard_s > MAX_AGE_S:  # it may have been set up elsewhere since
            self._solutions_m = self._solutions_m if len(self._solutions_m) < _SOLUTIONS else []
        self._heard_s = epoch.raw.gpst_s
        if len(self._solutions_m) == _SOLUTIONS or epoch.raw.gpst_s - self._tried_s < _SPACING_S:
            return
        self._tried_s = epoch.raw.gpst_s
        if (signals := self._corrector.correct(epoch.raw).signals) and (point := judge(signals)):
            self._solutions_m.append(point.position_ecef_m)
            axes = enu_from_ecef(*to_geodetic(self.stated_ecef_m)[:2])
            way_m = axes @ (self._own_ecef_m() - self.stated_ecef_m)
            self.error_m = math.hypot(*way_m) if math.hypot(*way_m / _WRONG_ENU_M) > 1 else 0.0
            if len(self._solutions_m) == _SOLUTIONS:
                self._report()

    def finish(self) -> None:
        """Speak up with the solutions that there are."""
        if 0 < len(self._solutions_m) < _SOLUTIONS:
            self._report()

    def _own_ecef_m(self) -> Array:
        own_m: Array = np.median(self._solutions_m, axis=0)
        return own_m

    def _report(self) -> None:
        if not self.error_m:
            return
        cause = (
            f"{self._name}: the base's position is given as {name_place(self.stated_ecef_m)},"
            f" but its own ranges put it {self.error_m:.0f} m away, at"
            f" {name_place(self._own_ecef_m())}"
        )
        if self.error_m > USELESS_M:
            raise InputError(f"{cause}; {_REMEDY}")
        _LOG.warning("%s. The track is off by as much, and the bound widened; %s", cause, _REMEDY)


def name_place(position_ecef_m: Array) -> str:
    """Return a place as `--base-position` takes it."""
    return "{:.6f},{:.6f},{:.1f}".format(*to_geodetic(position_ecef_m))
