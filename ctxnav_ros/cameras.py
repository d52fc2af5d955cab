"""The camera stages, wired to the classifier. Only a run that has frames imports this."""

import logging
from collections import Counter

from ctxnav_ros.camera.images import FrameError
from ctxnav_ros.camera.scene_observer import SceneObserver
from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.results import Attitude, MotionState
from ctxnav_ros.sky.observer import SkyObserver
from ctxnav_ros.sky.overlay import Sighting

_log = logging.getLogger(__name__)


class Cameras:
    """Builds each camera's stage at its first frame, and counts the frames that are of no use."""

    def __init__(
        self, config: Config, classifier: ContextClassifier, skipped: Counter[str]
    ) -> None:
        self._config, self._classifier, self._skipped = config, classifier, skipped
        self._sky: SkyObserver | None = None
        self._scene: SceneObserver | None = None
        self.sighting: Sighting | None = None  # the newest

    def add_attitude(self, attitude: Attitude) -> None:
        """Take in the localizer's attitude."""
        if self._sky:
            self._sky.add_attitude(attitude)

    def add_indicators(self, indicators: GnssIndicators) -> None:
        """Take in the satellites of an epoch."""
        if self._sky:
            self._sky.add_indicators(indicators)

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        for stage in (self._sky, self._scene):
            if stage:
                stage.add_motion(motion)

    def add_frame(self, frame: Frame) -> None:
        """Tell the classifier what a frame shows, if its stage wants one now."""
        try:
            problem = self._look(frame)
        except FrameError as error:
            problem = "corrupt"
            if f"{problem} {frame.camera} frames" not in self._skipped:
                _log.warning("skipping corrupt %s frames, the first: %s", frame.camera, error)
        if problem:
            self._skipped[f"{problem} {frame.camera} frames"] += 1

    def _look(self, frame: Frame) -> str:
        """Return what keeps the frame from being evidence, if anything does."""
        match frame.camera:
            case Camera.SKY:
                self._sky = self._sky or SkyObserver(self._config)
                if sighting := self._sky.add_frame(frame):
                    self.sighting = sighting
                    self._classifier.add_sky(sighting.view)
                    return sighting.view.problem
            case Camera.FRONT:
                self._scene = self._scene or SceneObserver(self._config)
                if view := self._scene.add_frame(frame):
                    self._classifier.add_scene(view)
                    return view.problem
            case Camera.DOWN:
                return "unused"
        return ""
