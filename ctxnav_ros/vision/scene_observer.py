"""The scene stage: frames of a forward camera in, the kind of place out."""

from ctxnav_ros.config import Config
from ctxnav_ros.measurements import Frame
from ctxnav_ros.results import MotionState, SceneView
from ctxnav_ros.vision.frames import FreezeWatch, Pace, pixels
from ctxnav_ros.vision.scene import SceneClassifier


class SceneObserver:
    """Classifies as many frames as the motion calls for."""

    def __init__(self, config: Config) -> None:
        self._classifier = SceneClassifier(config)
        self._pace = Pace(config.scene.rate_hz)
        self._freeze = FreezeWatch()

    def add_motion(self, motion: MotionState) -> None:
        """Take in the motion gate's verdict."""
        self._pace.add_motion(motion)
        self._freeze.add_motion(motion)

    def add_frame(self, frame: Frame) -> SceneView | None:
        """Return what a frame shows, or None if none is due. A corrupt one raises FrameError."""
        if not self._pace.admits(frame.utc_s):
            return None
        image = pixels(frame)
        scene, frozen = self._classifier.classify(image), self._freeze.is_frozen(image)
        problem = scene.abstained or ("frozen" if frozen else "")
        return SceneView(frame.utc_s, problem, scene.probabilities.astype(float))
