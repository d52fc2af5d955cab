"""A base station's RTCM as it arrives, from a topic, a caster or a bag."""

import math
from collections import Counter, deque
from pathlib import Path

from ctxnav_ros.config.inputs import ReceiverConfig
from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import to_ecef
from ctxnav_ros.gnss.corrector import RoverEpoch
from ctxnav_ros.gnss.rtk.differences import Differencer
from ctxnav_ros.gnss.rtk.movement import USELESS_M
from ctxnav_ros.gnss.rtk.station import MAX_AGE_S
from ctxnav_ros.io.base.feed import BaseFeed
from ctxnav_ros.io.base.files import BaseFiles
from ctxnav_ros.io.base.readers import LogEpochs, Logged
from ctxnav_ros.io.formats.receiver import rtcm
from ctxnav_ros.io.formats.receiver.framing import Framer
from ctxnav_ros.measurements import SAME_EPOCH_S, Corrections

_MOST_WAITING = 2000  # pieces while the rover has no signals, and epochs that are ahead of it
_REWIND_S = 1.0
_NO_EPOCH = (
    f"the base has given no observations of the last {MAX_AGE_S:.0f} s; it must send RTCM MSM4 to"
    " MSM7, or 1004"
)
_REMEDY = "choose a near station that sends 1005 or 1006, or set ros.receiver.base_position"


class LiveBase(BaseFeed):
    """A `Base` that never stops a run: while it is of no use, `problem` says why.

    Any thread may call `add`. The bytes are decoded in the one that corrects the rover, whose
    epochs give them their date.
    """

    def __init__(self, name: str, config: ReceiverConfig, skipped: Counter[str]) -> None:
        place = config.base_position
        super().__init__(BaseFiles((), to_ecef(*place) if place else None), skipped)
        self._name = name
        self.problem: str | None = None
        self._pieces: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._waiting: deque[Logged] = deque(maxlen=_MOST_WAITING)
        self._framer = Framer(self._reading.skipped)
        self._log: LogEpochs | None = None
        self._taken_gpst_s, self._refusal = -math.inf, ""

    def add(self, data: bytes) -> None:
        """Take the stream's next bytes, in pieces of any size."""
        self._pieces.append(data)

    def __call__(self, rover: RoverEpoch) -> Corrections | None:
        """Return an epoch's corrections, from what has arrived and is not later than it."""
        if rover.gpst_s < self._rover_gpst_s - _REWIND_S:  # a replay has started again
            self._differencer, self._log, self._taken_gpst_s = Differencer(), None, -math.inf
            self._waiting.clear()
        self._rover_gpst_s = rover.gpst_s
        self._decode(rover)
        for _ in range(len(self._waiting)):
            logged = self._waiting.popleft()
            if logged.raw.gpst_s > rover.gpst_s + SAME_EPOCH_S:
                self._waiting.append(logged)
            elif logged.raw.gpst_s >= max(self._taken_gpst_s, rover.gpst_s - MAX_AGE_S):
                self._try(logged, rover)
        is_misplaced = self._check is not None and self._check.error_m > USELESS_M
        corrections = None if is_misplaced else self._corrections(rover)
        self.problem = None if corrections else self._why_none(is_misplaced)
        return corrections

    def _decode(self, rover: RoverEpoch) -> None:
        if self._log is None:
            self._reading.ephemerides = rover.orbits.source
            self._log = LogEpochs(Path(), self._reading, rover.gpst_s)
        while self._pieces:
            for protocol, frame in self._framer.split(self._pieces.popleft()):
                ended = [self._log.add(protocol, frame)]
                # Waiting for the next instant's first message would add a period to every age.
                if (
                    protocol != "rtcm"
                    or rtcm.ends_epoch(frame)
                    or rtcm.is_legacy_observations(frame)
                ):
                    ended.append(self._log.take())
                self._waiting.extend(filter(None, ended))
        while self._reading.skipped:
            what, count = self._reading.skipped.popitem()
            self._skipped[f"{what} of the base"] += count

    def _try(self, logged: Logged, rover: RoverEpoch) -> None:
        self._taken_gpst_s, self._refusal = logged.raw.gpst_s, ""
        try:
            self._take(logged, rover)
        except InputError as error:
            self._refusal = str(error).removeprefix(f"{self._name}: ")

    def _useless(self) -> InputError:
        return InputError(self._cause)

    def _why_none(self, is_misplaced: bool) -> str:
        if self._rover_gpst_s - self._taken_gpst_s > MAX_AGE_S:
            return f"{self._name}: {_NO_EPOCH}"
        cause = (self._refusal or self._cause).partition(";")[0]  # its remedy is that for files
        if is_misplaced and self._check:
            cause = f"the base's own ranges put it {self._check.error_m:.0f} m from its position"
        return f"{self._name}: {cause}; {_REMEDY}"
