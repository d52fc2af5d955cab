"""How each signal has fared in the last seconds, against what was expected of it."""

from typing import NamedTuple

import numpy as np

from ctxnav_ros.gnss.quality.history import GAP_S, SignalMemory
from ctxnav_ros.localizer.sensors.gnss.geometry import SatelliteGeometry
from ctxnav_ros.localizer.sensors.gnss.signal_factors import DopplerFactor, SignalFactor
from ctxnav_ros.measurements import Array

_SEEN, _RANGE_SURPRISE, _RATE_SURPRISE, _RATE_MISFIT = range(4)
_SURPRISE_S, _MISFIT_S = 5.0, 10.0
_MISFIT_GAIN, _LARGEST_MISFIT = 0.25, 25.0


class Record(NamedTuple):
    """One entry per signal."""

    surprise: Array  # the weights that its range and its Doppler earned, less their priors
    rate_scale: Array  # of its Doppler's noise


class TrackRecord:
    """A reflection lasts, so a prior that a signal has not borne out gives way."""

    def __init__(self) -> None:
        """Start with no signals."""
        self._memory = SignalMemory(4)

    def recall(self, utc_s: float, sky: SatelliteGeometry) -> Record:
        """Return the record of an epoch's signals. One that has been away starts afresh."""
        columns = self._memory.columns(sky.names)
        values = self._memory.values[:, columns]
        values = np.where(utc_s - values[_SEEN] <= GAP_S, values, 0.0)
        values[_SEEN] = utc_s
        self._memory.values[:, columns] = values
        surprise = values[_RANGE_SURPRISE] + values[_RATE_SURPRISE]
        return Record(surprise, np.sqrt(1 + _MISFIT_GAIN * values[_RATE_MISFIT]))

    def learn(self, factor: SignalFactor, dt_s: float) -> None:
        """Take in the final weights of pseudoranges or Dopplers."""
        columns = self._memory.columns(factor.sky.names)[factor.picked]
        is_rate = isinstance(factor, DopplerFactor)
        surprises = self._memory.values[_RATE_SURPRISE if is_rate else _RANGE_SURPRISE]
        surprises[columns] += min(dt_s / _SURPRISE_S, 1.0) * (
            factor.surprise() - surprises[columns]
        )
        if is_rate:
            misfits = self._memory.values[_RATE_MISFIT]
            before = misfits[columns]
            misfit = np.minimum(
                factor.normalised() ** 2 * (1 + _MISFIT_GAIN * before), _LARGEST_MISFIT
            )
            misfits[columns] = before + min(dt_s / _MISFIT_S, 1.0) * (misfit - before)
