"""The work of `ctxnav places build`."""

import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from ctxnav_ros.aids.places.describer import Describer
from ctxnav_ros.cli.console import progress_bar
from ctxnav_ros.cli.localize import localize
from ctxnav_ros.config import Config
from ctxnav_ros.errors import InputError
from ctxnav_ros.io.atlas import map_files
from ctxnav_ros.io.maps.place_file import PLACES_FILE, write_places
from ctxnav_ros.io.maps.place_frames import Geotagged, is_geotag_table, listed_frames, tight_frames
from ctxnav_ros.io.outputs.protected import config_files, recording_files, with_sidecars
from ctxnav_ros.io.outputs.replacing import one_output
from ctxnav_ros.io.outputs.run_folder import SMOOTHED, TRAJECTORY, trajectory_at
from ctxnav_ros.io.outputs.staging import staged_file
from ctxnav_ros.io.reading import name_paths
from ctxnav_ros.io.recording import Recording, open_recording
from ctxnav_ros.io.tracks import Track, read_track
from ctxnav_ros.maps.places import MAX_PLACES, Place, PlaceDatabase
from ctxnav_ros.vision.images import FrameError

_LOG = logging.getLogger(__name__)


def build_places(
    config: Config,
    sources: Sequence[Path],
    trajectory: Path | None,
    out: Path,
    config_file: Path | None,
    *,
    force: bool = False,
) -> Counter[str]:
    """Write a database, and return what became of the frames."""
    builder = _Builder(config, name_paths(sources))
    trajectory = trajectory and trajectory_at(trajectory)
    inputs = [*sources, *filter(None, [trajectory]), *config_files(config_file, config)]
    if len(sources) == 1 and not trajectory and is_geotag_table(sources[0]):
        frames, files = listed_frames(sources[0], config.places)
        with staged_file(one_output(out, PLACES_FILE, inputs + files, force=force)) as scratch:
            builder.add(frames, lambda: builder.counts.total() / len(frames), recorded=False)
            builder.write(scratch)
        return builder.counts

    # Positions that came from an older database would pass its errors on as new evidence.
    config = config.model_copy(update={"maps": config.maps.model_copy(update={"places": ""})})
    recording = open_recording(sources, config, any_map=True)
    inputs += [file for path in map_files(config.maps).values() for file in with_sidecars(path)]
    output = one_output(out, PLACES_FILE, recording_files(recording, *inputs), force=force)
    with staged_file(output) as scratch:
        track = read_track(trajectory) if trajectory else _solved(config, recording)
        tight = tight_frames(recording.measurements(), track, config.places, builder.counts)
        builder.add(tight, recording.progress, recorded=True)
        builder.write(scratch)
    return builder.counts


def _solved(config: Config, recording: Recording) -> Track:
    """Return the smoothed track, in which each position has the benefit of hindsight."""
    with tempfile.TemporaryDirectory() as folder:
        causal, smoothed = Path(folder, TRAJECTORY), Path(folder, SMOOTHED)
        measurements = recording.measurements()
        log = localize(
            config, measurements, causal, lambda _: recording.progress(), smoothed=smoothed
        )
        if not log.positioned:
            raise InputError(
                f"{name_paths([source.path for source in recording.sources])}: no epoch gave a"
                " position; add the receiver's fixes or raw signals, or give --trajectory"
            )
        return read_track(smoothed)


class _Builder:
    """Describes frames, and counts what becomes of each."""

    def __init__(self, config: Config, subject: str) -> None:
        self.counts: Counter[str] = Counter()
        self._describer, self._subject = Describer(config), subject
        self._places: list[Place] = []

    def add(
        self, frames: Iterable[Geotagged], share_done: Callable[[], float], *, recorded: bool
    ) -> None:
        """Take in frames. A table's blank ones stay, since someone chose them."""
        with progress_bar("Describing") as show:
            for frame in frames:
                show(share_done())
                self.counts[self._add(frame, recorded=recorded)] += 1

    def write(self, path: Path) -> None:
        """Write the database, if there is anything to recognise."""
        if not self.counts["Kept"]:
            causes = "; ".join(f"{why}: {count}" for why, count in self.counts.most_common())
            raise InputError(
                f"{self._subject}: no frame can be used ({causes}); see docs/places.md"
                if causes
                else f"{self._subject}: has no frames of the front camera; add a frames.csv that"
                " lists them, or set ros.bag.front_topic"
            )
        write_places(path, PlaceDatabase.of(self._subject, self._describer.model, self._places))

    def _add(self, frame: Geotagged, *, recorded: bool) -> str:
        try:
            look, unusable = self._describer.describe(frame.image())
        except FrameError as error:
            _LOG.warning("skipped the frame %s: %s", frame.name, error)
            return "Missing or damaged"
        if recorded and unusable:
            return unusable.capitalize()
        last = self._places[-1].look if self._places else None
        if recorded and last and np.array_equal(last.patches, look.patches):
            return "Frozen"
        if len(self._places) == MAX_PLACES:
            raise InputError(
                f"{self._subject}: gives more than {MAX_PLACES:,} places; raise places.spacing_m"
            )
        self._places.append(Place(frame.name, frame.geotag, look))
        return f"Kept, but {unusable}" if unusable else "Kept"
