"""Double differences of a keyframe's ambiguities."""

from typing import NamedTuple

import numpy as np

from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.sensors.rtk.arcs import Arc
from ctxnav_ros.measurements import Array

Pairs = list[tuple[Arc, Arc]]  # an arc, and its group's pivot

HELD_CYCLES = 0.01  # the sigma with which the graph takes an integer
HELD_CYCLES2 = 2 * HELD_CYCLES**2  # a smaller variance shows that it has


class DoubleDifferences(NamedTuple):
    """Their float values, in cycles."""

    floats: Array
    covariance: Array
    cross: Array  # the covariance of all states with them


def paired(ranked: list[Arc]) -> Pairs:
    """Pair each arc with the first of its group."""
    first = {arc.group: arc for arc in reversed(ranked)}
    return [(arc, first[arc.group]) for arc in ranked if arc is not first[arc.group]]


def double_differences(keyframe: Keyframe, pairs: Pairs) -> DoubleDifferences:
    """Return them as a keyframe estimates them."""
    places = [[keyframe.layout[arc.block.key] for arc in pair] for pair in pairs]
    ones, others = np.array(places, np.intp).reshape(-1, 2).T
    values = keyframe.nominal.values + keyframe.error
    cross = keyframe.covariance[:, ones] - keyframe.covariance[:, others]
    return DoubleDifferences(values[ones] - values[others], cross[ones] - cross[others], cross)


def directions(pairs: Pairs) -> int:
    """Return how many differences of satellites there are. GLONASS spends one on its bias."""
    sats = {arc.sat for pair in pairs for arc in pair}
    systems = {sat[0] for sat in sats}
    return len(sats) - len(systems) - ("R" in systems)
