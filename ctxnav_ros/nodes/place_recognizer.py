"""The place_recognizer node: a forward camera and a database of places in, position aids out."""

from ctxnav_ros.aids.places.recognizer import PlaceRecognizer
from ctxnav_ros.measurements import Camera
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.camera_aid import CameraAidNode


class PlaceRecognizerNode(CameraAidNode[PlaceRecognizer]):
    """The shell around `PlaceRecognizer`."""

    def __init__(self) -> None:
        super().__init__("place_recognizer", Camera.FRONT)
        self._database = self.required_map("places")
        self.start()

    def start(self) -> None:
        """Build the stage."""
        self.stage = PlaceRecognizer(self.config, self._database)


def main() -> int:
    """Run the node."""
    return run_node(PlaceRecognizerNode)
