"""The shadow_matcher node: satellites and a building model in; position aids and visibility out."""

from typing import Any

from ctxnav import msg

from ctxnav_ros.aids.shadow.matcher import ShadowMatcher
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.publishers.shadow_markers import ShadowMarkers
from ctxnav_ros.nodes.stage import StageNode
from ctxnav_ros.results import Whereabouts
from ctxnav_ros.ros.messages import AID_TOPIC, WHEREABOUTS_TOPIC


class ShadowMatcherNode(StageNode):
    """The shell around `ShadowMatcher`."""

    def __init__(self) -> None:
        super().__init__("shadow_matcher", rate_hz=2.0)
        self._aid = self.publisher(msg.PositionAid, AID_TOPIC)
        self._view = self.publisher(msg.MapView, "shadow/view")
        self._buildings = self.required_map("buildings")
        self._markers = ShadowMarkers(self)
        decoder, measure = self.decoder, self.measure
        self.needs = [
            measure(
                msg.GnssIndicators, "gnss/indicators", decoder.indicators, self._on_sky, wake=True
            )
        ]
        measure(msg.Whereabouts, WHEREABOUTS_TOPIC, decoder.whereabouts, self._on_place, wake=True)
        self.listen(msg.Context, "context", self._on_context)
        self.start()

    def start(self) -> None:
        """Build the stage."""
        self._matcher = ShadowMatcher(self.config, self._buildings)

    def health(self) -> tuple[list[str], dict[str, object]]:
        """Add what the stage says of itself and of the map."""
        problems, values = super().health()
        matcher = self._matcher
        return [*problems, *filter(None, [matcher.problem])], values | {"state": matcher.status}

    def _on_sky(self, indicators: GnssIndicators) -> None:
        view, aid = self._matcher.add_indicators(indicators)
        if view:
            self._view.publish(self.encoder.stamped(view))
        if aid:
            self._aid.publish(self.encoder.stamped(aid))

    def _on_context(self, message: Any) -> None:
        if context := self.decoder.context(message, self.arrival_s):
            self._matcher.add_context(context)

    def _on_place(self, here: Whereabouts) -> None:
        if aid := self._matcher.add_whereabouts(here):
            self._aid.publish(self.encoder.stamped(aid))
        self._markers.show(self._matcher, here)


def main() -> int:
    """Run the node."""
    return run_node(ShadowMatcherNode)
