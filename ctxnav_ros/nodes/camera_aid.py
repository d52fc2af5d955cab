"""The shell around a stage that matches a camera's frames to a map."""

from typing import Any, Generic, Protocol, TypeVar

from ctxnav import msg

from ctxnav_ros.measurements import Camera, Frame
from ctxnav_ros.nodes.camera import CameraNode
from ctxnav_ros.results import Context, MotionState, PositionAid, Whereabouts
from ctxnav_ros.ros.messages import AID_TOPIC, WHEREABOUTS_TOPIC

_CAMERA_FAULTS = ("dark", "blinded", "covered", "frozen", "misaligned")


class _Matcher(Protocol):
    status: str

    def add_motion(self, motion: MotionState) -> None: ...
    def add_context(self, context: Context) -> None: ...
    def add_whereabouts(self, whereabouts: Whereabouts) -> None: ...
    def add_frame(self, frame: Frame) -> PositionAid | None: ...


_Stage = TypeVar("_Stage", bound=_Matcher)


class CameraAidNode(CameraNode, Generic[_Stage]):
    """Publishes the position aids of `stage`, which subclasses build in `start`."""

    stage: _Stage

    def __init__(self, name: str, camera: Camera) -> None:
        super().__init__(name, camera)
        self._output = self.publisher(msg.PositionAid, AID_TOPIC)
        self.measure(msg.MotionState, "motion", self.decoder.motion, self._on_motion)
        # Neither tells the time: without GNSS, both stem from this node's own aids.
        self.listen(msg.Context, "context", self._on_context)
        self.listen(msg.Whereabouts, WHEREABOUTS_TOPIC, self._on_whereabouts)

    def look(self, frame: Frame, _header: Any) -> str:
        """Publish the position that a frame tells."""
        if aid := self.stage.add_frame(frame):
            self._output.publish(self.encoder.stamped(aid))
        return self.stage.status if self.stage.status in _CAMERA_FAULTS else ""

    def health(self) -> tuple[list[str], dict[str, object]]:
        """Add what the stage says of itself."""
        problems, values = super().health()
        return problems, values | {"state": self.stage.status}

    def _on_motion(self, motion: MotionState) -> None:
        self.stage.add_motion(motion)

    def _on_context(self, message: Any) -> None:
        if context := self.decoder.context(message, self.arrival_s):
            self.stage.add_context(self.on_our_clock(context))

    def _on_whereabouts(self, message: Any) -> None:
        if whereabouts := self.decoder.whereabouts(message, self.arrival_s):
            self.stage.add_whereabouts(whereabouts)
