"""The scene_classifier node: a forward camera in, the kind of place out."""

from typing import Any

from ctxnav import msg

from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.camera import CameraNode
from ctxnav_ros.results import MotionState
from ctxnav_ros.vision.scene_observer import SceneObserver


class SceneClassifierNode(CameraNode):
    """The shell around `SceneObserver`."""

    def __init__(self) -> None:
        super().__init__("scene_classifier", Camera.FRONT)
        self._view = self.publisher(msg.SceneView, "front/view")
        self.measure(msg.MotionState, "motion", self.decoder.motion, self._on_motion)
        self.start()

    def start(self) -> None:
        """Build the stage."""
        self._scene = SceneObserver(self.config)

    def look(self, frame: Frame, _header: Any) -> str | None:
        """Publish what a frame shows."""
        view = self._scene.add_frame(frame)
        if view is None:
            return None
        self._view.publish(self.encoder.stamped(view))
        return view.problem

    def _on_motion(self, motion: MotionState) -> None:
        self._scene.add_motion(motion)


def main() -> int:
    """Run the node."""
    return run_node(SceneClassifierNode)
