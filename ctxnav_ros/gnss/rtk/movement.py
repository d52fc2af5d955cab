"""Tells from a base's own signals that its antenna has left the place that it states."""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctxnav_ros.measurements import Array

_LOG = logging.getLogger(__name__)

USELESS_M = 200.0  # an error of a base's position that no bound should have to cover
_WAIT_S = 65.0  # for the base to state its new place
_CARRIER_M, _CARRIER_M_RTS, _CODE_M = 0.01, 0.005, 1.0  # the noise of a step
_LEAST_M, _LEAST_MPS = 0.15, 0.01  # the atmosphere can pass for less
_SIGMAS, _MISFIT, _CURVATURE = 10.0, 3.0, 0.01  # the last is a share of the way
_BEND = 1e-3  # the share of a long way that straight rays and one troposphere miss
_SPARE_SATELLITES, _STRAY_SHARE = 3, 0.2


class Step(NamedTuple):
    """How the errors of one signal have changed since its last epoch."""

    sat: str
    code: str
    direction: Array
    dt_s: float
    code_m: float
    carrier_m: float  # NaN unless it has kept its lock


class Shift(NamedTuple):
    """A way of the antenna, in ECEF."""

    way_m: Array
    doubt_m: float

    def plus(self, other: "Shift") -> "Shift":
        """Return both ways together."""
        return Shift(self.way_m + other.way_m, math.hypot(self.doubt_m, other.doubt_m))

    @property
    def length_m(self) -> float:
        """Its length, or 0 if that is within the doubt."""
        length_m = math.hypot(*self.way_m)
        return length_m if length_m > self.doubt_m else 0.0


_NONE = Shift(np.zeros(3), 0.0)


class Movement:
    """Adds up the antenna's moves since its place was last stated."""

    def __init__(self) -> None:
        self._since = self._announced = _NONE
        self._moved_s = -math.inf
        self._has_restated = False

    @property
    def error_m(self) -> float:
        """How far the antenna is from where it was."""
        return self._since.length_m

    def is_usable(self, gpst_s: float) -> bool:
        """Tell whether the base is at its place, or has come to rest near it."""
        return not self.error_m or (self.error_m < USELESS_M and gpst_s - self._moved_s > _WAIT_S)

    def restate(self, shift: Shift | None) -> None:
        """Take in a new stated place, and the shift against it that the signals show."""
        self._announced = self._since.plus(shift) if shift else _NONE
        self._since = _NONE
        if (gap_m := self._announced.length_m) and not self._has_restated:
            self._has_restated = True
            _LOG.warning(
                "The base states a new position, which is %.1f m from where the last one and its"
                " signals put it, and the track follows; if it has stayed, as with files that each"
                " have an approximate position, give its surveyed one with --base-position",
                gap_m,
            )

    def follow(self, gpst_s: float, shift: Shift) -> None:
        """Take in a move that came with no new place."""
        was_in_place, since = not self.error_m, self._since.plus(shift)
        if not (since.length_m and since.plus(self._announced).length_m):
            self._since = self._announced = _NONE
            return
        self._since, self._moved_s = since, gpst_s
        if was_in_place:
            _LOG.warning(
                "The base's signals show that its antenna has moved by %.1f m, but its stated"
                " position has not. It is left out until it states its place or rests, and the"
                " bound then widens by the way; use a base that stands still, and check that base"
                " and rover are not swapped",
                self.error_m,
            )


def shift_of(steps: Sequence[Step]) -> Shift | None:
    """Return the way that clearly explains an epoch's steps, by the carriers or else the codes."""
    if not steps:
        return None
    dt_s = max(each.dt_s for each in steps)
    carrier_m = _CARRIER_M + _CARRIER_M_RTS * math.sqrt(dt_s)
    shift = _fitted(steps, np.array([each.carrier_m for each in steps]), carrier_m) or _fitted(
        steps, np.array([each.code_m for each in steps]), _CODE_M
    )
    return shift if shift and shift.length_m > _LEAST_M + _LEAST_MPS * dt_s else None


def _fitted(steps: Sequence[Step], changes_m: Array, noise_m: float) -> Shift | None:
    """Fit a way and a clock per kind of signal, without the few rows that have slipped."""
    sats = np.array([each.sat for each in steps])
    kinds = np.array([each.sat[0] + each.code for each in steps])
    table = np.column_stack([[-each.direction for each in steps], changes_m])
    rows = np.flatnonzero(np.isfinite(changes_m))
    for _ in range(1 + int(_STRAY_SHARE * len(rows))):
        used = set(sats[rows].tolist())
        spare = len(used) - len({sat[0] for sat in used}) - 3
        if spare < _SPARE_SATELLITES:
            break
        alike = kinds[rows, None] == kinds[rows]
        centred = table[rows] - alike @ table[rows] / alike.sum(axis=1, keepdims=True)
        centred *= math.sqrt(len(used) / len(rows))  # a satellite's bands err together
        design, measured_m = centred[:, :3], centred[:, 3]
        way_m, _, _, strengths = np.linalg.lstsq(design, measured_m, rcond=None)
        explained_m = design @ way_m
        left_m = measured_m - explained_m
        size_m, sigma_m = math.hypot(*explained_m), math.sqrt(left_m @ left_m / spare)
        if sigma_m < _MISFIT * noise_m + _CURVATURE * size_m / math.sqrt(len(used)):
            sigma_m = max(sigma_m, noise_m)
            doubt_m = _MISFIT * sigma_m / max(strengths[-1], 1e-9) + _BEND * math.hypot(*way_m)
            return Shift(way_m, doubt_m) if size_m > _SIGMAS * sigma_m else None
        rows = np.delete(rows, np.abs(left_m).argmax())
    return None
