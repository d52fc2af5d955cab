"""Putting a bag's measurements into time order, on the clock of its GNSS stamps."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ctxnav_ros.io.formats.time_order import MAX_GAP_S
from ctxnav_ros.measurements import GnssEpoch, Measurement, is_main_epoch
from ctxnav_ros.ros.clocks import OTHER_CLOCK_S
from ctxnav_ros.sources.types import Source

_DISORDER_S = 5.0  # by which one topic may trail another in the bag
_OPENING_S = 60.0  # held back after the first position, in case the driver then changes its clock
_MAX_HELD = 100_000


class BagTimeline:
    """GNSS epochs keep their own stamps, which are UTC if any are. The rest is moved to match.

    A measurement on the host's clock waits for the next epoch that ties the two clocks together,
    and takes the offset of the nearer tie. So it lands right on both sides of a step.
    """

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._waiting: list[tuple[Measurement, Source | None]] = []
        self._tie: tuple[float, float] | None = None  # a host stamp, and its offset from ours
        self._last: tuple[float, float] | None = None  # the last epoch's own stamp, and arrival
        self._shift_s = 0.0  # our clock less the epochs' own
        self._heap: list[tuple[float, bool, int, Measurement]] = []
        self._count = itertools.count()
        self._placed_s: dict[object, float] = {}
        self._positioned_s = math.inf
        self._newest_s = self._released_s = -math.inf

    def add_on_host_clock(self, measurement: Measurement, source: Source | None = None) -> None:
        """Take a measurement whose stamp is the host's."""
        self._waiting.append((measurement, source))
        if len(self._waiting) > _MAX_HELD:
            self._place_waiting(self._tie)

    def add_epoch(self, epoch: GnssEpoch, host_s: float | None, arrival_s: float) -> None:
        """Take an epoch under its own stamp. `host_s` is that instant by the host, if known."""
        if self._last is not None:
            waited_s = arrival_s - self._last[1]
            jump_s = epoch.utc_s - self._last[0] - waited_s
            if abs(jump_s) > max(OTHER_CLOCK_S, 3 * abs(waited_s)):
                self._change_clock(jump_s, abs(epoch.utc_s - arrival_s) < OTHER_CLOCK_S)
        self._last = epoch.utc_s, arrival_s
        utc_s = epoch.utc_s + self._shift_s
        if host_s is not None:
            self._place_waiting((host_s, host_s - utc_s))
        if epoch.fix or epoch.signals:
            self._positioned_s = min(self._positioned_s, utc_s)
        self._push(epoch, utc_s)
        self._newest_s = utc_s

    def release(self, at_end: bool = False) -> Iterator[Measurement]:
        """Yield, in time order, what nothing can come before any more."""
        if at_end:
            self._place_waiting(self._tie)
        is_open = self._newest_s > self._positioned_s + _OPENING_S
        is_ready = is_open and (self._tie is not None or not self._waiting)
        until_s = self._newest_s - _DISORDER_S if is_ready else -math.inf
        if self._waiting and self._tie:
            until_s = min(until_s, self._waiting[0][0].utc_s - self._tie[1] - _DISORDER_S)
        while self._heap and (at_end or self._heap[0][0] < until_s or len(self._heap) > _MAX_HELD):
            self._released_s, _, _, measurement = heapq.heappop(self._heap)
            yield measurement

    def _change_clock(self, jump_s: float, to_hosts: bool) -> None:
        """Keep time continuous: move what is held onto the new clock, or the new onto ours."""
        has_position = self._positioned_s < math.inf
        if self._released_s > -math.inf or (to_hosts and has_position):
            self._shift_s -= jump_s
            return
        jump_s, self._shift_s = jump_s - self._shift_s, 0.0
        held, self._heap = self._heap, []
        for utc_s, _, _, measurement in sorted(held):
            self._push(measurement, utc_s + jump_s)
        self._placed_s = {kind: utc_s + jump_s for kind, utc_s in self._placed_s.items()}
        self._positioned_s += jump_s
        self._tie = self._tie and (self._tie[0], self._tie[1] - jump_s)

    def _place_waiting(self, tie: tuple[float, float] | None) -> None:
        after = tie or (0.0, 0.0)
        before, self._tie = self._tie or after, tie
        epoch_s = self._last[0] + self._shift_s if self._last else math.nan
        for measurement, source in self._waiting:
            host_s = measurement.utc_s
            kind = source.name if source else getattr(measurement, "camera", type(measurement))
            is_nearer_before = abs(host_s - before[0]) < abs(host_s - after[0])
            utc_s = host_s - (before if is_nearer_before else after)[1]
            # Sent before the IMU set the clock, an optional sample can land in another year.
            is_astray = source and not source.tells_time and abs(utc_s - epoch_s) > MAX_GAP_S
            placed_s = self._placed_s.get(kind, -math.inf)
            may_repeat = source and not source.is_built_in  # as the ranges to several beacons do
            if (utc_s > placed_s or (may_repeat and utc_s == placed_s)) and not is_astray:
                self._placed_s[kind] = utc_s
                self._push(measurement, utc_s)
            else:
                self._skipped["records out of time order"] += 1
        self._waiting.clear()

    def _push(self, measurement: Measurement, utc_s: float) -> None:
        if utc_s < self._released_s:
            self._skipped["records out of time order"] += 1
            return
        if utc_s != measurement.utc_s:
            measurement = replace(measurement, utc_s=utc_s)  # type: ignore[type-var]
        is_epoch = is_main_epoch(measurement)
        heapq.heappush(self._heap, (utc_s, is_epoch, next(self._count), measurement))
