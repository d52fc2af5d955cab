"""What the summary and the report need of a run, in memory that does not grow with its length."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ctxnav_ros.results import ContextLabel, Estimate

if TYPE_CHECKING:
    from ctxnav_ros.sky.overlay import Sighting

MAX_SIGHTINGS = 8
MAX_ESTIMATES = 3_000
MAX_TRACK_POINTS = 20_000  # a line needs more points than a timeline, or it would cut corners

T = TypeVar("T")


class TrackPoint(NamedTuple):
    """The little of an estimate that the map needs. NaN: no position."""

    utc_s: float
    lat_deg: float
    lon_deg: float
    context: ContextLabel


class Sample(Generic[T]):
    """At most `limit` items, each the highest in `rank` of an equal stretch of a stream."""

    def __init__(self, limit: int, rank: Callable[[T], float]) -> None:
        self.items: list[T] = []
        self._limit, self._rank = limit, rank
        self._count, self._stretch = 0, 1

    def add(self, item: T) -> None:
        """Take the next item. When the sample is full, its stretches become twice as long."""
        if self._count == self._limit * self._stretch:
            pairs = zip(self.items[::2], self.items[1::2], strict=True)
            self.items = [max(pair, key=self._rank) for pair in pairs]
            self._stretch *= 2
        if self._count % self._stretch:
            item = max(self.items.pop(), item, key=self._rank)
        self.items.append(item)
        self._count += 1


class RunLog:
    """Exact totals, the track, and a sample of the estimates that keeps the least certain."""

    def __init__(self) -> None:
        self.rows = 0
        self.positioned = 0
        self.first_utc_s = self.last_utc_s = math.nan
        self.context_s: dict[ContextLabel, float] = defaultdict(float)
        self.estimates = Sample[Estimate](
            MAX_ESTIMATES, lambda estimate: estimate.pose.hpl_m if estimate.pose else math.inf
        )
        self.track = Sample[TrackPoint](MAX_TRACK_POINTS, lambda at: math.isfinite(at.lat_deg))
        self.sightings: Sample[Sighting] = Sample(MAX_SIGHTINGS, _interest)
        self.newest_sighting: Sighting | None = None
        self.unused_frames: Counter[str] = Counter()

    def add(self, estimate: Estimate, sighting: "Sighting | None" = None) -> None:
        """Take the next row of the run, and the sky camera's newest result."""
        if sighting and sighting is not self.newest_sighting:
            self.sightings.add(sighting)
            self.newest_sighting = sighting
        pose = estimate.pose
        if self.rows:
            self.context_s[estimate.context] += estimate.utc_s - self.last_utc_s
        else:
            self.first_utc_s = estimate.utc_s
        self.last_utc_s = estimate.utc_s
        self.rows += 1
        self.positioned += pose is not None
        self.estimates.add(estimate)
        place = (pose.lat_deg, pose.lon_deg) if pose else (math.nan, math.nan)
        self.track.add(TrackPoint(estimate.utc_s, *place, estimate.context))


def _interest(sighting: "Sighting") -> float:
    """Rank highest a view that has its satellites, and is a third open."""
    if sighting.view.problem:
        return -1.0
    return (sighting.sats_px is not None) - abs(sighting.view.sky_view_factor - 1 / 3)
