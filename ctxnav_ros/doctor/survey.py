"""One pass over measurements, which counts what each sensor gives."""

import logging
import math
from collections import Counter, defaultdict
from enum import StrEnum

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.doctor.cadence import Cadence
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.checks.traces import Traces
from ctxnav_ros.measurements import (
    Camera,
    Frame,
    GnssEpoch,
    Measurement,
    Mounting,
    Odometry,
    SatelliteView,
    Signals,
)
from ctxnav_ros.report.tally import Tally
from ctxnav_ros.sources.registry import sources

_LOG = logging.getLogger(__name__)


class Stream(StrEnum):
    """What the checks ask for by name. A source's stream goes by its title."""

    FIXES = "fixes"
    SATELLITES = "satellite view"
    SIGNALS = "raw signals"
    IMU = "IMU"
    ODOMETRY = "odometry"
    MAGNETOMETER = "magnetometer"
    SKY = "sky camera"
    FRONT = "front camera"
    DOWN = "down camera"


GNSS = (Stream.FIXES, Stream.SATELLITES, Stream.SIGNALS)

_CAMERAS = {Camera.SKY: Stream.SKY, Camera.FRONT: Stream.FRONT, Camera.DOWN: Stream.DOWN}
_FRAMES_TO_TRY = 5


class SensorSurvey:
    """What has been seen of each sensor so far."""

    def __init__(self, config: Config) -> None:
        self.sources = sources(config)
        self.cadences: defaultdict[str, Cadence] = defaultdict(Cadence)
        self.traces = Traces()  # of the built-in sources
        self.further: defaultdict[str, Traces] = defaultdict(Traces)
        self.mounting: Mounting | None = None
        # How many records, or signals, have each optional part.
        self.parts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.signals = 0
        self.bands: set[int] = set()
        self.strongest_dbhz = Tally()  # of each view
        self.pictures: dict[str, str] = {}
        # By system, summed over epochs: satellites that are received, and those with a signal.
        self.received: Counter[str] = Counter()
        self.ranged: Counter[str] = Counter()

    def add(self, measurement: Measurement) -> None:
        """Take the next measurement."""
        utc_s = measurement.utc_s
        if isinstance(measurement, Mounting):
            self.mounting = measurement
            return
        if isinstance(measurement, Frame):
            self._add_frame(measurement)
            return
        source = self.sources[measurement.source]
        (self.traces if source.is_built_in else self.further[source.name]).add(measurement)
        if isinstance(measurement, GnssEpoch):
            self._add_epoch(measurement, source.title)
        elif isinstance(measurement, Odometry):
            self._count(
                source.title, utc_s, {"yaw rate": math.isfinite(measurement.yaw_rate_radps)}
            )
        else:
            self.cadences[source.title].add(utc_s)

    def streams(self) -> list[str]:
        """Return those that have been seen, in the order in which the user is told of them."""
        every = (*GNSS, *(source.title for source in self.sources.values()), *_CAMERAS.values())
        return [stream for stream in dict.fromkeys(every) if stream in self.cadences]

    def _count(self, sensor: str, utc_s: float, parts: dict[str, int]) -> None:
        self.cadences[sensor].add(utc_s)
        self.parts[sensor].update(parts)

    def _add_epoch(self, epoch: GnssEpoch, fixes: str) -> None:
        if fix := epoch.fix:
            parts: dict[str, int] = {
                "height": math.isfinite(fix.height_m),
                "accuracy": fix.sigma_enu_m is not None,
                "velocity": fix.velocity_enu_mps is not None,
            }
            self._count(fixes, epoch.utc_s, parts)
        if epoch.view:
            self._add_view(epoch.utc_s, epoch.view)
        if epoch.signals:
            self._add_signals(epoch.utc_s, epoch.signals, epoch.view)

    def _add_view(self, utc_s: float, view: SatelliteView) -> None:
        has_directions = bool(np.isfinite(view.elevation_deg).any())
        self._count(Stream.SATELLITES, utc_s, {"directions": has_directions})
        if strongest_dbhz := view.cn0_dbhz.max(initial=0):
            self.strongest_dbhz.add(strongest_dbhz)

    def _add_signals(self, utc_s: float, signals: Signals, view: SatelliteView | None) -> None:
        columns = {
            "Doppler": signals.range_rate_mps,
            "carrier phase": signals.carrier_m,
            "C/N0": signals.cn0_dbhz,
        }
        parts = {name: int(np.isfinite(column).sum()) for name, column in columns.items()}
        self._count(Stream.SIGNALS, utc_s, parts)
        self.signals += len(signals.sats)
        self.bands.update(signals.bands.tolist())
        ranged = set(signals.sats)
        heard = {s for s, cn0 in zip(view.sats, view.cn0_dbhz, strict=True) if cn0} if view else ()
        self.ranged.update(sat[0] for sat in ranged)
        self.received.update(sat[0] for sat in ranged.union(heard))

    def _add_frame(self, frame: Frame) -> None:
        sensor = _CAMERAS[frame.camera]
        self._count(sensor, frame.utc_s, {"calibration": frame.calibration is not None})
        if sensor not in self.pictures and self.cadences[sensor].count <= _FRAMES_TO_TRY:
            from ctxnav_ros.vision.frames import pixels  # here, so that no camera means no OpenCV

            try:
                height, width, _ = pixels(frame).shape
            except InputError as error:
                _LOG.warning("a frame of the %s cannot be used: %s", sensor, error)
            else:
                self.pictures[sensor] = f"{width} x {height} pixels"
