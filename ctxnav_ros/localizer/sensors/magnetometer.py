"""A calibrated magnetometer: the field's bearing, with a declination that GNSS reveals."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.errors import ConfigError
from ctxnav_ros.localizer.core.blocks import ATTITUDE, Block, Key, RandomWalk
from ctxnav_ros.localizer.core.factor import Factor, Rows
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.sample_log import EDGE_S, SampleLog
from ctxnav_ros.localizer.core.sensor import Sensor
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.measurements import MAGNETOMETER, Array, MagneticField
from ctxnav_ros.rotations import about_up, levelling

_BEARING_SIGMA_RAD = 0.15  # over one second; iron and currents nearby
_CALIBRATION_SIGMA_RAD = 0.03  # which the declination takes up too
_DECLINATION_SIGMA_RAD = 0.2
_EARTH_FIELD_T = (15e-6, 90e-6)
_LEAST_LEVEL_SHARE = 0.1  # near the magnetic poles the field gives no bearing


class MagnetometerFactor(Factor):
    """The field's bearing, which should be the declination."""

    linear_within = {ATTITUDE: 0.05}

    def __init__(self, field_t: Array, declination: Key, dt_s: float) -> None:
        self._field_t, self._declination = field_t, declination
        self._sigma_rad = _BEARING_SIGMA_RAD / math.sqrt(min(dt_s, 1.0))

    def linearize(self, state: State) -> Rows:
        """Return the row."""
        east, north, up = state.enu_from_imu @ self._field_t
        dip = up / (east**2 + north**2)
        jacobians = {ATTITUDE: np.array([east * dip, north * dip, -1.0]), self._declination: -1.0}
        residual_rad = math.remainder(state[self._declination] - math.atan2(east, north), math.tau)
        return Rows(residual_rad, jacobians, self._sigma_rad)


class Magnetometer(Sensor):
    """One source of the field in the IMU's frame, on a platform that can trust it."""

    continuous, kind = True, "magnetometer"

    def __init__(self, name: str, config: Config, options: Any = None) -> None:
        super().__init__(name, config, options)
        if name != MAGNETOMETER and not PLATFORMS[config.platform].compass:
            raise ConfigError(f"sources.{name}: a further magnetometer needs platform=aerial")
        self._log = SampleLog(EDGE_S)
        given_deg = config.imu.declination_deg
        sigma_rad = math.hypot(_CALIBRATION_SIGMA_RAD, _DECLINATION_SIGMA_RAD * (given_deg is None))
        self._declination = Block(  # clockwise
            self.key("declination"), math.radians(given_deg or 0.0), sigma_rad, RandomWalk(1e-3)
        )

    def add(self, sample: MagneticField) -> None:
        """Keep a sample."""
        if PLATFORMS[self.config.platform].compass:
            self._log.add(sample.utc_s, sample.field_t.tolist())

    def describe(self, interval: Interval) -> None:
        """Offer a heading at rest."""
        if interval.compass is None and (field_t := self._field_t(interval)) is not None:
            interval.compass = partial(self._attitude, field_t)

    def blocks(self, interval: Interval) -> Sequence[Block]:
        """Return the declination, from the first sample on."""
        return (self._declination,) if self._log.rows else ()

    def factors(self, keyframe: Keyframe, samples: Sequence[Any]) -> Iterator[Factor]:
        """Yield the bearing, if the field can be levelled and is the Earth's."""
        state, interval = keyframe.nominal, keyframe.interval
        field_t = self._field_t(interval) if state.has_tilt else None
        if field_t is not None and _is_earths(state.enu_from_imu @ field_t):
            yield MagnetometerFactor(field_t, self._declination.key, interval.duration_s)

    def _field_t(self, interval: Interval) -> Array | None:
        span = self._log.span(interval.start_utc_s, interval.end_utc_s)
        return span.at_end if span else None

    def _attitude(self, field_t: Array, state: State, force_mps2: Array) -> Array | None:
        level = levelling(force_mps2)
        if not _is_earths(field_level_t := level @ field_t):
            return None
        return about_up(math.atan2(*field_level_t[:2]) - state[self._declination.key]) @ level


def _is_earths(field_level_t: Array) -> bool:
    size_t = float(np.linalg.norm(field_level_t))
    level_t = math.hypot(*field_level_t[:2])
    return _EARTH_FIELD_T[0] < size_t < _EARTH_FIELD_T[1] and level_t > _LEAST_LEVEL_SHARE * size_t
