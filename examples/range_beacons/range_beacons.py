"""UWB-like ranges to surveyed beacons, as a sensor of ctxnav. See docs/extending.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field, PositiveFloat

from ctxnav_ros.config.section import Place, Section
from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.io.formats.csv.kinds import table_of
from ctxnav_ros.localizer.core.blocks import Block, GaussMarkov
from ctxnav_ros.localizer.core.factor import Factor, Rows
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.point import Point, projected
from ctxnav_ros.localizer.core.sensor import Sensor
from ctxnav_ros.localizer.core.state import State
from ctxnav_ros.measurements import Array
from ctxnav_ros.ros.decoder import Arrival
from ctxnav_ros.ros.encoder import Encoder
from ctxnav_ros.ros.messages import Message
from ctxnav_ros.sources.types import SensorType, Topic

MESSAGE = "sensor_msgs/Range"  # its frame_id ends in the beacon's number, as in beacon_7
FORGET_S = 60.0


class Options(Section):
    """The keys of `sources.NAME`."""

    beacons: dict[int, Place] = Field(min_length=1)
    """Latitude, longitude and ellipsoid height of each beacon, by its number."""
    sigma_m: PositiveFloat = 0.1
    """Noise of one range."""
    bias_sigma_m: PositiveFloat = 0.15
    """Lasting error of a beacon's ranges, from its antenna's delay."""


@dataclass(frozen=True)
class Range:
    """One measurement."""

    utc_s: float
    beacon: float
    range_m: float
    source: str

    def __post_init__(self) -> None:
        if not (0 < self.range_m < 1e4 and self.beacon % 1 == 0):
            raise ValueError("no range")


@dataclass
class RangeFactor(Factor):
    """The distance from the tag to a beacon, plus that beacon's bias."""

    tag: Point
    beacon_ecef_m: Array
    bias: str
    range_m: float
    sigma_m: float

    def linearize(self, state: State) -> Rows:
        """Return the one row."""
        way_m, by_state = self.tag.way_to(state, self.beacon_ecef_m)
        distance_m = max(float(np.linalg.norm(way_m)), 1e-3)
        jacobians = projected(-way_m / distance_m, by_state) | {self.bias: 1.0}
        return Rows(self.range_m - distance_m - state[self.bias], jacobians, self.sigma_m)


class Beacons(Sensor):
    """A tag on the robot. Each beacon has a bias state for as long as it is heard."""

    def reset(self) -> None:
        """Start with no beacon heard."""
        self._places = {number: to_ecef(*place) for number, place in self.options.beacons.items()}
        self._heard_s: dict[float, float] = {}

    def add(self, sample: Range) -> None:
        """Note that a beacon is in reach."""
        if sample.beacon not in self._places:
            raise ValueError(f"of beacon {sample.beacon:.0f}, which is not in its beacons")
        self._heard_s[sample.beacon] = sample.utc_s

    def first_position(self, sample: Range) -> Array | None:
        """Start amid three or more beacons. Below them, for level ones leave a mirror image."""
        if len(heard := self._heard(sample.utc_s, 5.0)) < 3:
            return None
        middle_m: Array = np.mean([self._places[beacon] for beacon in heard], axis=0)
        return middle_m - 2.0 * middle_m / float(np.linalg.norm(middle_m))

    def blocks(self, interval: Interval) -> Iterator[Block]:
        """Yield a bias for each beacon in reach."""
        for beacon in self._heard(interval.start_utc_s, FORGET_S):
            yield Block(self._bias(beacon), 0.0, self.options.bias_sigma_m, GaussMarkov(3600.0))

    def factors(self, keyframe: Keyframe, samples: Sequence[Range]) -> Iterator[Factor]:
        """Yield a factor for each range, at its own time."""
        # Too few beacons leave a circle, which bends away from any one linearisation.
        few = len(self._heard(keyframe.utc_s, 5.0)) < 3
        vague_m2 = few * keyframe.prior_level_variance_m2
        for each in samples:
            tag, beacon_m = Point(keyframe, each.utc_s, self.name), self._places[each.beacon]
            sigma_m = self.options.sigma_m + 4 * vague_m2 / each.range_m
            yield RangeFactor(tag, beacon_m, self._bias(each.beacon), each.range_m, sigma_m)

    def _heard(self, utc_s: float, within_s: float) -> list[float]:
        return [beacon for beacon, heard_s in self._heard_s.items() if utc_s - heard_s < within_s]

    def _bias(self, beacon: float) -> str:
        return self.key(f"bias.{beacon:.0f}")


def decode(arrival: Arrival) -> Range:
    """Return the measurement in a message."""
    beacon = int(arrival.message.header.frame_id.rpartition("_")[2])
    return Range(arrival.utc_s, beacon, float(arrival.message.range), arrival.source)


def encode(sample: Range, encoder: Encoder) -> Message:
    """Return the message for a measurement."""
    header = encoder.header(sample.utc_s, f"beacon_{sample.beacon:.0f}")
    return encoder.make(MESSAGE, header=header, range=sample.range_m, max_range=1e4)


TABLE, TOPIC = table_of(Range, "beacon", "range_m", keys=2), Topic(MESSAGE, decode, encode)
TYPE = SensorType(Range, Beacons, TABLE, TOPIC, Options, locates=True)
