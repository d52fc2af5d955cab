"""The shadow_matcher node: satellites and a building model in; position aids and visibility out."""

import math
from typing import Any

from ctxnav import msg
from sensor_msgs.msg import NavSatFix

from ctxnav_ros.aids.shadow.matcher import ShadowMatcher
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.io.ros.messages import AID_TOPIC, EPOCH_TOPIC, FIX_TOPIC, WHEREABOUTS_TOPIC
from ctxnav_ros.measurements import SAME_EPOCH_S, GnssEpoch
from ctxnav_ros.nodes.base import run_node
from ctxnav_ros.nodes.shadow_markers import ShadowMarkers
from ctxnav_ros.nodes.stage import StageNode
from ctxnav_ros.results import Whereabouts


class ShadowMatcherNode(StageNode):
    """The shell around `ShadowMatcher`.

    The indicator and the localizer answer an epoch side by side. If the localizer is the quicker,
    its word waits here, so that the stage hears the two in the same order as from a file.
    """

    def __init__(self) -> None:
        super().__init__("shadow_matcher", rate_hz=2.0)
        self._aid = self.publisher(msg.PositionAid, AID_TOPIC)
        self._view = self.publisher(msg.MapView, "shadow/view")
        self._buildings = self.required_map("buildings")
        self._markers = ShadowMarkers(self)
        decoder, measure = self.decoder, self.measure
        measure(NavSatFix, FIX_TOPIC, decoder.fix, self._on_epoch)
        self.needs = [measure(msg.GnssEpoch, EPOCH_TOPIC, decoder.epoch, self._on_epoch)]
        measure(msg.GnssIndicators, "gnss/indicators", decoder.indicators, self._on_sky, wake=True)
        measure(msg.Whereabouts, WHEREABOUTS_TOPIC, decoder.whereabouts, self._on_place, wake=True)
        self.listen(msg.Context, "context", self._on_context)
        self.start()

    def start(self) -> None:
        """Build the stage."""
        self._matcher = ShadowMatcher(self.config, self._buildings)
        self._waiting: Whereabouts | None = None
        self._epoch_s = self._indicated_s = -math.inf

    def health(self) -> tuple[list[str], dict[str, object]]:
        """Add what the stage says of itself and of the map."""
        problems, values = super().health()
        matcher = self._matcher
        return [*problems, *filter(None, [matcher.problem])], values | {"state": matcher.status}

    def _on_epoch(self, epoch: GnssEpoch) -> None:
        if epoch.utc_s > self._epoch_s + SAME_EPOCH_S:
            self._match()
        self._epoch_s = epoch.utc_s
        self._matcher.add_gnss(epoch)

    def _on_sky(self, indicators: GnssIndicators) -> None:
        self._indicated_s = indicators.utc_s
        self._matcher.add_indicators(indicators)
        if view := self._matcher.view(indicators.utc_s):
            self._view.publish(self.encoder.stamped(view))
        if self._indicated_s > self._epoch_s - SAME_EPOCH_S:
            self._match()

    def _on_place(self, whereabouts: Whereabouts) -> None:
        self._match()
        self._waiting = whereabouts
        if self._indicated_s > min(self._epoch_s, whereabouts.utc_s) - SAME_EPOCH_S:
            self._match()

    def _on_context(self, message: Any) -> None:
        if context := self.decoder.context(message, self.arrival_s):
            self._matcher.add_context(context)

    def _match(self) -> None:
        whereabouts, self._waiting = self._waiting, None
        if whereabouts:
            if aid := self._matcher.add_whereabouts(whereabouts):
                self._aid.publish(self.encoder.stamped(aid))
            self._markers.show(self._matcher, whereabouts)


def main() -> int:
    """Run the node."""
    return run_node(ShadowMatcherNode)
