"""The table of input formats."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ctxnav_ros.io import csv_inputs, frames_csv, gnss_logger, receiver_log, rinex, rinex_navigation
from ctxnav_ros.io.csv_kinds import CSV_KINDS
from ctxnav_ros.io.reading import Reading
from ctxnav_ros.io.ros import bag_formats
from ctxnav_ros.measurements import Measurement

NAVIGATION, FRAMES = "rinex navigation", "frames"


@dataclass(frozen=True)
class Adapter:
    """One format: how to tell it, and how to read it."""

    kind: str
    # Given a path and the start of its decompressed content, which is empty for a folder.
    recognises: Callable[[Path, bytes], bool]
    # Given all paths of this kind; yields in time order. None: it holds no measurements.
    read: Callable[[Sequence[Path], Reading], Iterable[Measurement]] | None
    has_position: bool = True


# The first that recognises an input reads it.
ADAPTERS = (
    Adapter("rinex observations", rinex.is_observations, rinex.read_rinex),
    Adapter(NAVIGATION, rinex_navigation.is_navigation, None, has_position=False),
    Adapter("gnsslogger", gnss_logger.is_log, gnss_logger.read_logs),
    Adapter(FRAMES, frames_csv.is_frames, frames_csv.read_frames, has_position=False),
    *(
        Adapter(
            kind.name,
            partial(csv_inputs.is_table, kind),
            partial(csv_inputs.read_tables, kind),
            has_position=kind.name in ("fix", "signals"),
        )
        for kind in CSV_KINDS
    ),
    Adapter("bag", bag_formats.is_bag, bag_formats.read),
    # Last, since other formats can carry a receiver's messages inside them.
    Adapter("ubx", partial(receiver_log.holds, "ubx"), receiver_log.read_logs),
    Adapter("rtcm", partial(receiver_log.holds, "rtcm"), receiver_log.read_logs),
    Adapter("nmea", partial(receiver_log.holds, "nmea"), receiver_log.read_logs),
)
