"""A run in a few lines of words, for the terminal and the report alike."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from ctxnav_ros.io.recording import Recording
from ctxnav_ros.localizer.localizer import Localizer
from ctxnav_ros.report.run_log import RunLog

Rows = list[tuple[str, str]]

_MAX_NAMES = 3  # of one kind of file


def input_rows(recording: Recording) -> Rows:
    """Return what was read and what was skipped."""
    names = defaultdict(list)
    for source in recording.sources:
        names[source.kind].append(source.path.name)
    used = ", ".join(f"{_few(files)} ({kind})" for kind, files in names.items())
    return [("Used", used), ("Skipped", _counts(recording.skipped) or "nothing")]


def result_rows(log: RunLog, localizer: Localizer) -> Rows:
    """Return what came of the run."""
    start = datetime.fromtimestamp(log.first_utc_s, UTC)
    span_s = log.last_utc_s - log.first_utc_s
    contexts = sorted(log.context_s.items(), key=lambda item: -item[1])
    shares = [f"{label} {_percent(time_s / span_s)}" for label, time_s in contexts if time_s]
    found = localizer.calibration()
    if (sky := log.newest_sighting) and math.isfinite(sky.view.camera_yaw_deg):
        found["sky_camera_yaw_deg"] = sky.view.camera_yaw_deg
    calibration = [f"{name} {value:z.3f}" for name, value in found.items()]
    rows = [
        ("Span", f"{timedelta(seconds=round(span_s))} from {start:%Y-%m-%d %H:%M:%S} UTC"),
        ("Rows", f"{log.rows}, of which {log.positioned} have a position"),
        ("Contexts", ", ".join(shares)),
        ("Calibration", ", ".join(calibration)),
        ("Frames without evidence", _counts(log.unused_frames)),
        ("Late epochs", f"{localizer.late_epochs} dropped" if localizer.late_epochs else ""),
        ("Solver restarts", str(localizer.restarts)),
    ]
    return [(heading, text) for heading, text in rows if text]


def _counts(counter: Counter[str]) -> str:
    return "; ".join(f"{what}: {count}" for what, count in counter.most_common())


def _few(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def _percent(share: float) -> str:
    return f"{share * 100:.0f} %" if share >= 0.01 else "<1 %"
