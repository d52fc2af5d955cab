"""The truth beside a finished run. It is read only once the estimator has ended."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxnav_ros.errors import InputError
from ctxnav_ros.evaluation import checked_score
from ctxnav_ros.io.formats.csv.rows import find_header
from ctxnav_ros.io.reading import read_head, require_file, split_lines
from ctxnav_ros.io.recognition import is_truth
from ctxnav_ros.io.tracks import Track, read_track
from ctxnav_ros.results import ContextLabel

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reference:
    """The truth, and the trajectories to hold against it."""

    truth: Track
    estimate: Track
    name: str = "the truth"
    contexts: Sequence[ContextLabel] = ()  # one per epoch of the truth, or none
    baseline: Track | None = None  # the same input without context


def find_reference(
    named: Path | None, inputs: Iterable[Path], trajectory: Path
) -> Reference | None:
    """Return the named truth, or else the first usable truth*.csv of the input folders.

    A file that cannot be used draws a warning, since it is not worth the run.
    """
    folders = [path for path in inputs if path.is_dir()]
    tables = [entry for folder in folders for entry in sorted(folder.iterdir()) if _is_table(entry)]
    for path in [named] if named else tables:
        try:
            require_file(path, "check the path")
            if named or not _holds_only_labels(path):
                truth, estimate = read_track(path), read_track(trajectory)
                checked_score(estimate, truth, "the run", path)
                return Reference(truth, estimate, path.name)
        except InputError as error:
            _LOG.warning("A truth file is not used. %s", error)
    return None


def _is_table(path: Path) -> bool:
    return is_truth(path) and ".csv" in map(str.lower, path.suffixes)


def _holds_only_labels(path: Path) -> bool:
    header = find_header(split_lines([read_head(path)]))
    return header is not None and "context" in header.names and "lat_deg" not in header.names
