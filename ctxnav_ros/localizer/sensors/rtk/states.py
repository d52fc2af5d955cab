"""The states of single differences, other than the ambiguities. Each counts in its own sigma."""

import math
from functools import cache

from ctxnav_ros.localizer.core.blocks import Block, GaussMarkov, RandomWalk

TROPOSPHERE = Block("rtk.troposphere", 0.0, 1.0, GaussMarkov(1800.0))
_SATELLITE_MEMORY_S = 200.0
_WHITE = GaussMarkov(1e-4)


@cache
def phase_clock(group: str) -> Block:
    """Return what a group's carriers share in one epoch. It owes nothing to the last one's."""
    return Block(f"rtk.clock.{group}", 0.0, 1.0, _WHITE)


@cache
def ionosphere(sat: str) -> Block:
    """Return the difference of a satellite's delay between the two receivers."""
    return Block(f"rtk.ionosphere.{sat}", 0.0, 1.0, GaussMarkov(_SATELLITE_MEMORY_S))


@cache
def channel_bias(group: str) -> Block:
    """Return by how much two receivers' GLONASS phases part from one channel to the next."""
    return Block(f"rtk.channel_bias.{group}", 0.0, 1.0, RandomWalk(0.002))


def staleness(sat: str, base_utc_s: float, age_s: float) -> Block:
    """Return how far a satellite's clock and delay have wandered since the base's epoch."""
    return Block(f"rtk.stale.{sat}.{base_utc_s:.0f}", 0.0, math.sqrt(age_s), RandomWalk(1.0))
