"""Recordings and label tables as the indicators that the classifier would get from them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.context.gnss_evidence import CLASSES
from ctxnav_ros.errors import InputError
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.io.formats.csv.kinds import by_epoch
from ctxnav_ros.io.formats.csv.rows import read_rows
from ctxnav_ros.io.formats.csv.table import read_table
from ctxnav_ros.io.reading import ReadPass
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import SAME_EPOCH_S, Array, GnssEpoch, SatelliteView, Signals
from ctxnav_ros.results import ContextLabel

OFFSET_TRUTH = ("walk_ubx",)  # its truth lies 8 m from where its signals agree
CLASS_OF = {label.value: name for name, labels in CLASSES.items() for label in labels}

_PARTS = ("gnss", "drives")
_LABEL_NEAR_S = 0.6
_LOT_S = 200.0
_Rows = TypeVar("_Rows", SatelliteView, Signals)
_LABEL_COLUMNS = ("utc_s", "sat", "cn0_dbhz", "elevation_deg", "azimuth_deg", "los")


@dataclass(frozen=True)
class Receiver:
    """A lesser receiver, whose output can be made from that of the real one."""

    period_s: float = 0.0
    systems: str = "GRECJ"
    floor_dbhz: float = 0.0  # weaker signals are not tracked
    untracked_share: float = 0.0  # of the satellites, which it lists but has no channel for
    uneven_db: float = 0.0  # most that a direction loses, as to the body of a car around a phone

    def hears(self, epochs: Iterable[GnssEpoch]) -> Iterator[GnssEpoch]:
        """Yield what it would have reported."""
        due_s = -math.inf
        for epoch in epochs:
            if (epoch.view or epoch.signals) and epoch.utc_s > due_s - SAME_EPOCH_S:
                due_s = epoch.utc_s + self.period_s
                view, signals = self._tracked(epoch.view), self._tracked(epoch.signals)
                if view and (self.untracked_share or self.uneven_db):
                    view = self._weakened(view, epoch.utc_s)
                yield replace(epoch, view=view, signals=signals)

    def _weakened(self, view: SatelliteView, utc_s: float) -> SatelliteView:
        """Give each satellite a lot of its own, which is drawn anew every few minutes."""
        lots = [_lot(sat, int(utc_s / _LOT_S)) for sat in view.sats]
        channel, loss = np.reshape(lots, (-1, 2)).T
        cn0_dbhz = np.maximum(view.cn0_dbhz - self.uneven_db * loss, 0.0)
        return replace(view, cn0_dbhz=cn0_dbhz * (channel >= self.untracked_share))

    def _tracked(self, part: _Rows | None) -> _Rows | None:
        if part is None:
            return None
        kept = np.array([sat[0] in self.systems for sat in part.sats], bool)
        kept &= ~((part.cn0_dbhz > 0) & (part.cn0_dbhz < self.floor_dbhz))
        arrays = {field.name: getattr(part, field.name)[kept] for field in fields(part)[1:]}
        return replace(part, sats=tuple(itertools.compress(part.sats, kept)), **arrays)


@cache
def _lot(sat: str, draw: int) -> Array:
    return np.random.default_rng([draw, *sat.encode()]).random(2)


def drive_of(path: Path) -> str:
    """Return the drive that a recording belongs to: its name up to the last underscore."""
    return path.name.split(".")[0].rsplit("_", 1)[0]


def recordings(data: Path) -> list[Path]:
    """Return the folders of the GNSS recordings."""
    return sorted(path for part in _PARTS for path in data.glob(f"{part}/*") if path.is_dir())


def read_epochs(folder: Path) -> list[GnssEpoch]:
    """Return a recording's GNSS epochs."""
    measurements = open_recording([folder], Config()).measurements()
    return [epoch for epoch in measurements if isinstance(epoch, GnssEpoch)]


def indicate(epochs: Iterable[GnssEpoch]) -> list[GnssIndicators]:
    """Return the indicators of these epochs."""
    return list(filter(None, map(GnssIndicator(Config()).add_gnss, epochs)))


def labelled_signals(path: Path) -> tuple[list[GnssEpoch], dict[tuple[float, str], bool]]:
    """Return a table's signals as views, and whether each was direct, by time and satellite."""
    epochs = []
    direct: dict[tuple[float, str], bool] = {}
    table = read_table(path, _LABEL_COLUMNS, (), ReadPass(), keys=2)
    for stamp_s, sats, (cn0, elevation, azimuth, los) in by_epoch(table):
        view = SatelliteView(sats, cn0, elevation, azimuth, np.full(len(sats), np.nan))
        epochs.append(GnssEpoch(stamp_s, view=view))
        direct |= {(stamp_s, sat): bool(label > 0) for sat, label in zip(sats, los, strict=True)}
    return epochs, direct


def context_labels(path: Path) -> Callable[[float], str]:
    """Return a function from a time to the class of the nearest label, or "" if none is near."""
    rows = list(read_rows(path, ("utc_s", "context")))
    if not rows:
        raise InputError(f"{path}: has no rows; label at least one instant")
    names = [row.cells["context"].lower() for row in rows]
    if strange := set(names) - {*CLASSES, *ContextLabel, ""}:
        raise InputError(f"{path}: {min(strange)!r} is no context; use {', '.join(CLASSES)}")
    stamps_s = np.nan_to_num([row.number("utc_s") for row in rows])

    def class_at(utc_s: float) -> str:
        row = int(np.abs(stamps_s - utc_s).argmin())
        near = abs(stamps_s[row] - utc_s) < _LABEL_NEAR_S
        return CLASS_OF.get(names[row], names[row]) if near else ""

    return class_at
