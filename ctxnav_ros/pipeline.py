"""The stages wired together in one process, as the nodes are wired by topics."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.localizer.localizer import Localizer
from ctxnav_ros.measurements import (
    Frame,
    GnssEpoch,
    ImuSample,
    MagneticField,
    Measurement,
    Mounting,
    Odometry,
    Pressure,
    Tick,
)
from ctxnav_ros.motion.gate import MotionGate
from ctxnav_ros.results import Attitude, Context, Estimate, MotionState, PositionAid

if TYPE_CHECKING:
    from ctxnav_ros.cameras import Cameras
    from ctxnav_ros.sky.overlay import Sighting

_TICK_S = 1.0
_JITTER_S = 0.1  # an epoch that is only this much overdue needs no tick before it


@dataclass(frozen=True, slots=True)
class Step:
    """One row of the result: an estimate, and the other stages' newest word."""

    estimate: Estimate
    context: Context | None
    motion: MotionState | None
    sky: "Sighting | None" = None
    indicators: GnssIndicators | None = None  # None between epochs
    aids: tuple[PositionAid, ...] = ()  # since the previous step


class Pipeline:
    """Runs measurements through GNSS indicator, motion gate, cameras, classifier and localizer."""

    def __init__(self, config: Config) -> None:
        """Build the stages."""
        self._config = config
        self.skipped: Counter[str] = Counter()  # frames, which are decoded only here
        self._cameras: Cameras | None = None
        self._indicator = GnssIndicator(config)
        self._gate = MotionGate(config)
        self._classifier = ContextClassifier(config) if config.context.enabled else None
        self.localizer = Localizer(config)
        self._context: Context | None = None
        self._motion: MotionState | None = None
        self._indicators: GnssIndicators | None = None

    def run(self, measurements: Iterable[Measurement]) -> Iterator[Step]:
        """Yield a step per GNSS epoch, and one a second between them. Input is in time order."""
        for measurement in _with_ticks(measurements):
            if estimate := self._route(measurement):
                if self._cameras:
                    self._cameras.add_attitude(Attitude.of(estimate))
                sky = self._cameras.sighting if self._cameras else None
                yield Step(estimate, self._context, self._motion, sky, self._indicators)
                self._indicators = None

    def _route(self, measurement: Measurement | Tick) -> Estimate | None:
        match measurement:
            case ImuSample():
                self.localizer.add_imu(measurement)
                self._share_motion(self._gate.add_imu(measurement))
            case Odometry():
                self.localizer.add_odometry(measurement)
                self._share_motion(self._gate.add_odometry(measurement))
            case Pressure():
                self.localizer.add_pressure(measurement)
            case MagneticField():
                self.localizer.add_field(measurement)
            case Mounting():
                self.localizer.add_mounting(measurement)
            case Frame():
                self._look(measurement)
            case GnssEpoch():
                self._share_indicators(self._indicator.add_gnss(measurement))
                return self.localizer.add_gnss(measurement)
            case Tick():
                if self._classifier:
                    self._share_context(self._classifier.tick(measurement.utc_s))
                return self.localizer.tick(measurement.utc_s)
        return None

    def _look(self, frame: Frame) -> None:
        if self._classifier and not self._cameras:
            from ctxnav_ros.cameras import Cameras  # here, so that no camera means no OpenCV

            self._cameras = Cameras(self._config, self._classifier, self.skipped)
        if self._cameras:
            self._cameras.add_attitude(Attitude.of(self.localizer.tick(frame.utc_s)))
            self._cameras.add_frame(frame)

    def _share_indicators(self, indicators: GnssIndicators | None) -> None:
        if indicators is not None:
            self._indicators = indicators
            self._share_motion(self._gate.add_indicators(indicators))
            if self._cameras:
                self._cameras.add_indicators(indicators)
            if self._classifier:
                self._share_context(self._classifier.add_indicators(indicators))

    def _share_motion(self, motion: MotionState | None) -> None:
        if motion is not None:
            self._motion = motion
            self.localizer.add_motion(motion)
            if self._classifier:
                self._classifier.add_motion(motion)
            if self._cameras:
                self._cameras.add_motion(motion)

    def _share_context(self, context: Context | None) -> None:
        if context is not None:
            self._context = context
            self.localizer.add_context(context)


def _with_ticks(measurements: Iterable[Measurement]) -> Iterator[Measurement | Tick]:
    """Put a tick into each second that has no GNSS epoch, from the first epoch on."""
    due_s = float("inf")
    held: list[Measurement] = []  # later than a tick that an overdue epoch may yet make needless
    for measurement in measurements:
        while measurement.utc_s > due_s + _JITTER_S:
            yield Tick(due_s)
            yield from held
            held.clear()
            due_s += _TICK_S
        held.append(measurement)
        if isinstance(measurement, GnssEpoch):
            due_s = measurement.utc_s + _TICK_S
        if measurement.utc_s <= due_s:
            yield from held
            held.clear()
    yield from held
