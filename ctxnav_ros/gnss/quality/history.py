"""Memory over time, in seconds rather than epochs so that every receiver rate reads alike."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from ctxnav_ros.measurements import Array, Indices

GAP_S = 6.0  # a signal or fix that was away for longer starts afresh


class SignalMemory:
    """A few numbers per signal, kept between epochs. They are NaN until first written."""

    def __init__(self, fields: int) -> None:
        self.values = np.full((fields, 0), np.nan)
        self.keys: dict[Hashable, int] = {}
        self._last_keys: Sequence[Hashable] = ()
        self._last_columns: Indices = np.empty(0, np.intp)

    def columns(self, keys: Sequence[Hashable]) -> Indices:
        """Return each signal's column of `values`."""
        if keys != self._last_keys:
            known = self.keys
            self._last_columns = np.array([known.setdefault(k, len(known)) for k in keys], np.intp)
            self._last_keys = keys
            if added := len(known) - self.values.shape[1]:
                self.values = np.hstack([self.values, np.full((len(self.values), added), np.nan)])
        return self._last_columns


class Average:
    """An exponential average, and the slope that the latest value's lead over it implies."""

    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._utc_s = -math.inf
        self.value = math.nan
        self.slope_per_s = math.nan

    def add(self, utc_s: float, value: float) -> float:
        """Take in a value, unless it is NaN, and return the average, or NaN once that is stale."""
        step_s = utc_s - self._utc_s
        if math.isnan(value):
            if step_s > GAP_S:
                self.value = self.slope_per_s = math.nan
            return self.value
        if step_s > GAP_S:
            self.value, self.slope_per_s = value, math.nan
        elif step_s > 0:
            change = (value - self.value) * -math.expm1(-step_s / self._span_s)
            self.value += change
            self.slope_per_s = change / step_s
        self._utc_s = utc_s
        return self.value


def median(values: Array) -> float:
    """Return the median of the values that are not NaN, at a tenth of NumPy's cost for a few."""
    known = sorted(values[values == values].tolist())
    return (known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2 if known else math.nan


def mean(values: Array) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    known = values[values == values].tolist()
    return sum(known) / len(known) if known else math.nan
