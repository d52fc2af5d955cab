"""The context_classifier node: indicators and motion in, the context and its GNSS policy out."""

from ctxnav import msg

from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.stage import StageNode
from ctxnav_ros.results import MotionState


class ContextClassifierNode(StageNode):
    """The shell around `ContextClassifier`."""

    def __init__(self) -> None:
        super().__init__("context_classifier", rate_hz=2.0)
        self._output = self.publisher(msg.Context, "context")
        decoder = self.decoder
        indicators = self.measure(
            msg.GnssIndicators, "gnss/indicators", decoder.indicators, self._classify, wake=True
        )
        self.needs = [indicators]
        self.measure(msg.MotionState, "motion", decoder.motion, self._on_motion, wake=True)
        self.start()

    def start(self) -> None:
        """Build the classifier."""
        self._classifier = ContextClassifier(self.config)

    def tick(self, utc_s: float) -> None:
        """Let the classifier notice that GNSS is silent."""
        if context := self._classifier.tick(utc_s):
            self._output.publish(self.encoder.context(context))

    def _classify(self, indicators: GnssIndicators) -> None:
        self._output.publish(self.encoder.context(self._classifier.add_indicators(indicators)))

    def _on_motion(self, motion: MotionState) -> None:
        self._classifier.add_motion(motion)
        self.tick(motion.utc_s)  # in a fast replay the timer alone would be too coarse


def main() -> int:
    """Run the node."""
    return run_node(ContextClassifierNode)
