"""The camera stages, wired to the classifier. Only a run that has frames imports this."""

import logging
from collections import Counter
from collections.abc import Callable

from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.pipeline.aiding import Aiding
from ctxnav_ros.results import Attitude, Estimate, MotionState
from ctxnav_ros.vision.images import FrameError
from ctxnav_ros.vision.scene_observer import SceneObserver
from ctxnav_ros.vision.sky.observer import SkyObserver
from ctxnav_ros.vision.sky.overlay import SkyObservation

_log = logging.getLogger(__name__)


class Cameras:
    """Hands each frame to its stages, and counts the frames that are of no use."""

    def __init__(
        self,
        config: Config,
        classifier: ContextClassifier | None,
        aiding: Aiding,
        skipped: Counter[str],
    ) -> None:
        self._config, self._classifier, self._aiding = config, classifier, aiding
        self._skipped = skipped
        self._sky: SkyObserver | None = None  # each is built at its camera's first frame
        self._scene: SceneObserver | None = None
        self.sighting: SkyObservation | None = None  # the newest

    def add_estimate(self, estimate: Estimate) -> None:
        """Take in the localizer's attitude."""
        if self._sky:
            self._sky.add_attitude(Attitude.of(estimate))

    def add_indicators(self, indicators: GnssIndicators) -> None:
        """Take in the satellites of an epoch."""
        if self._sky:
            self._sky.add_indicators(indicators)

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        for stage in (self._sky, self._scene):
            if stage:
                stage.add_motion(motion)

    def add_frame(self, frame: Frame, estimate_at: Callable[[float], Estimate]) -> None:
        """Pass on what a frame shows, if its stages want one now."""
        try:
            aided = self._aiding.add_frame(frame)
            problem = "unused" if frame.camera is Camera.DOWN and not aided else ""
            if self._classifier:
                problem = self._look(frame, self._classifier, estimate_at) or problem
        except FrameError as error:
            problem = "corrupt"
            if f"{problem} {frame.camera} frames" not in self._skipped:
                _log.warning("skipping corrupt %s frames, the first: %s", frame.camera, error)
        if problem:
            self._skipped[f"{problem} {frame.camera} frames"] += 1

    def _look(
        self, frame: Frame, classifier: ContextClassifier, estimate_at: Callable[[float], Estimate]
    ) -> str:
        """Return what keeps the frame from being evidence of the context, if anything does."""
        if frame.camera is Camera.SKY:
            self.add_estimate(estimate_at(frame.utc_s))
            self._sky = self._sky or SkyObserver(self._config)
            if sighting := self._sky.add_frame(frame):
                self.sighting = sighting
                classifier.add_sky(sighting.view)
                return sighting.view.problem
        elif frame.camera is Camera.FRONT:
            self._scene = self._scene or SceneObserver(self._config)
            if view := self._scene.add_frame(frame):
                classifier.add_scene(view)
                return view.problem
        return ""
