"""Whether the inputs tell of the same motion. A wrong clock, unit or sign shows only there."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.gps_time import leap_seconds
from ctxnav_ros.io.checks.lag import Lag
from ctxnav_ros.io.checks.traces import Traces, Travel
from ctxnav_ros.measurements import GNSS, IMU, ODOMETRY, Array, Measurement, Sample

_LOG = logging.getLogger(__name__)

_SPAN_S = 600  # of the recording's start that is compared
_MIN_SECONDS = 20
_AGREES = 0.8  # as a correlation
_SPEED_UNITS = {"km/h": 3.6, "mph": 2.237}
_UNIT_TOLERANCE = 0.1
_DEGREES_RATIO = 25.0
_LEADS_S = 0.0, 0.5, 1.0  # an antenna ahead of the axle, or of a walker, turns early
_TITLES = {GNSS: "GNSS", IMU: "the IMU", ODOMETRY: "the odometry"}
_JUDGE_EVERY_S = 30.0


class Agreement:
    """Traces each input's motion, and holds it against that of the others."""

    def __init__(self, start_s: float, further: Container[str] = ()) -> None:
        """Start at a recording's first stamp. Each further source counts as an input of its own."""
        self._further = further
        self._start_s = start_s
        self._traces: dict[str, Traces] = defaultdict(Traces)

    def watch(
        self, name: str, measurements: Iterable[Measurement], *, mixed: bool
    ) -> Iterator[Measurement]:
        """Pass one input on, and note its motion. Of a `mixed` one, each sensor counts apart."""
        remaining = iter(measurements)
        for measurement in remaining:
            yield measurement
            if measurement.utc_s >= self._start_s + _SPAN_S:
                break
            if (source := getattr(measurement, "source", "")) in self._further:
                self._traces[f"sources.{source}"].add(measurement)
            elif source in _TITLES:
                self._traces[f"{_TITLES[source]} in {name}" if mixed else name].add(measurement)
        yield from remaining

    def judged(self, merged: Iterable[Measurement]) -> Iterator[Measurement]:
        """Pass the recording on. Once enough is known, name what its inputs disagree in."""
        remaining = iter(merged)
        for measurement in remaining:
            yield measurement
            if measurement.utc_s > self._start_s + _SPAN_S:
                break
        if leap_s := leap_seconds(self._start_s):
            for late, early in dict.fromkeys(self._in_gps_time(leap_s)):
                warn_of_gps_time(late, early, leap_s, "moves")
        for fault in _faults(self._traces):
            _LOG.warning("%s", fault)
        yield from remaining

    def _in_gps_time(self, leap_s: int) -> Iterator[tuple[str, str]]:
        """Yield each input that is late by the leap seconds, and against which other."""
        for (name, one), (other_name, other) in itertools.permutations(self._traces.items(), 2):
            for lag in _lags(one, other):
                if lag.is_about(leap_s):
                    yield name, other_name
                elif lag.is_about(-leap_s):
                    yield other_name, name


class LiveAgreement:
    """Holds live sensors' units and signs against GNSS, over one stretch after another."""

    def __init__(self) -> None:
        self.faults: list[str] = []  # that the present stretch shows
        self._traces: dict[str, Traces] = defaultdict(Traces)
        self._start_s = self._judged_s = -math.inf
        self._warned = False

    def add(self, sample: Sample) -> None:
        """Note a sample's motion, and now and then judge. Only the first finding is logged."""
        utc_s = sample.utc_s
        if abs(utc_s - self._start_s) > _SPAN_S:
            self._traces.clear()
            self._start_s = self._judged_s = utc_s
        self._traces[_TITLES.get(sample.source) or f"sources.{sample.source}"].add(sample)
        if utc_s - self._judged_s < _JUDGE_EVERY_S:
            return
        self._judged_s = utc_s
        try:
            self.faults = list(_faults(self._traces))
        except InputError as error:  # a robot under way cannot refuse its input
            self.faults = [str(error)]
        if self.faults and not self._warned:
            self._warned = True
            for fault in self.faults:
                _LOG.warning("%s", fault)


def warn_of_gps_time(late: str, other: str, leap_s: int, how: str) -> None:
    """Warn that one input lags another by the leap seconds."""
    _LOG.warning(
        "%s %s about %d s after %s: if it is stamped in GPS time, convert it to UTC",
        *(late, how, leap_s, other),
    )


def _lags(one: Traces, other: Traces) -> Iterator[Lag]:
    by_gnss = other.by_gnss()
    yield Lag.of_imu(one.imu, by_gnss)
    yield Lag.of_odometry(one.odometry, by_gnss)
    yield Lag.of_travel(one.by_gnss(), by_gnss)
    if other.odometry:
        yield Lag.of_imu(one.imu, other.by_odometry())


def _faults(traces: Mapping[str, Traces]) -> Iterator[str]:
    for (name, one), (other_name, other) in itertools.permutations(traces.items(), 2):
        if (one.imu or one.odometry) and (other.fixes or other.doppler):
            yield from _compare(name, one, other_name, other.by_gnss())


def _compare(name: str, one: Traces, other: str, travel: Travel) -> Iterator[str]:
    """Yield a wrong unit or sign of the odometry or the IMU."""
    speeds, turns = travel.speeds, travel.turns
    fit, ratio = _likeness(one.odometry.means(speeds.starts_s, speeds.ends_s)[:, 0], speeds.values)
    for unit, size in _SPEED_UNITS.items():
        if fit > _AGREES and abs(ratio / size - 1) < _UNIT_TOLERANCE:
            yield (
                f"{name}: its speed is {ratio:.1f} times that of {other}, so it seems to be in"
                f" {unit}; write m/s"
            )
    up = np.nansum(one.imu.means(turns.starts_s, turns.ends_s)[:, :3], axis=0)
    about_up = np.append(np.zeros(3), up / (math.hypot(*up) or 1.0))
    for sensor, axis, cause in (
        (one.imu, about_up, "the IMU reads -9.8 upward at rest or has left-handed axes"),
        (one.odometry, np.array([0.0, 1.0]), "the yaw rate is clockwise"),
    ):
        rates_radps = (sensor.means(turns.starts_s + s, turns.ends_s + s) @ axis for s in _LEADS_S)
        fit, ratio = max((_likeness(r, turns.values) for r in rates_radps), key=lambda x: abs(x[0]))
        if abs(fit) > _AGREES and ratio > _DEGREES_RATIO:
            raise InputError(
                f"{name}: turns {ratio:.0f} times as fast as {other}, so it seems to be in"
                " degrees per second; write rad/s"
            )
        if fit < -_AGREES:
            yield (
                f"{name} turns left where {other} turns right: either latitude and longitude are"
                f" swapped, or {cause}"
            )


def _likeness(ones: Array, others: Array) -> tuple[float, float]:
    """Return the correlation, and the ratio of the sizes. Zeros: too little is known, or varies."""
    both = np.isfinite(ones + others)
    ones, others = ones[both], others[both]
    if len(ones) < _MIN_SECONDS or min(ones.std(), others.std()) < 1e-2:
        return 0.0, 0.0
    return float(np.corrcoef(ones, others)[0, 1]), math.hypot(*ones) / math.hypot(*others)
