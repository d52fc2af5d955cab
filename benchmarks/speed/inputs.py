"""The files that the speed benchmark gives the commands. Each is made when first asked for."""

import gzip
import itertools
import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.aerial.flights import ORIGIN_DEG, PLANE
from benchmarks.live.scene import Scene
from benchmarks.writers.phone_logs import rinex_as_lines, write_log
from benchmarks.writers.rtcm import rtcm_frames
from benchmarks.writers.tables import save_drive, save_table
from ctxnav_ros.config import Config
from ctxnav_ros.io.formats.bag.writer import write_bag
from ctxnav_ros.io.outputs.run_folder import TRAJECTORY
from ctxnav_ros.io.outputs.trajectory import trajectory_writer
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.city import City
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.fleet import write_run
from ctxnav_ros.sim.scenario import Scenario
from ctxnav_ros.vision.images import image_files

LARGE = 10

_DRIVE = Scenario(duration_s=360.0, origin=(*ORIGIN_DEG, 550.0))
_FILMED = Scenario(start_s=40.0, duration_s=60.0, sky_hz=2.0)
_ENCODED_EPOCHS = 70
_PHOTOS = 200
_FLEET_RUNS, _FLEET_RUN_S, _FLEET_BLOCKS = 2, 900.0, 7.2
_TRACK_ROWS = 3600


class Inputs:
    """Inputs of one size: 1, or `LARGE` for ten times as much."""

    def __init__(self, data: Path, folder: Path, size: int) -> None:
        self._data, self._folder, self._size = data, folder, size
        self._scenario = replace(_DRIVE, duration_s=_DRIVE.duration_s * size)

    def recording(self, name: str, *files: str, share: float = 1.0) -> list[Path]:
        """Return the first tenth of a real recording's files, or if large all of them."""
        folder = self._folder / name
        folder.mkdir(exist_ok=True)
        for file in files:
            content = (self._data / "gnss" / name / file).read_bytes()
            content = gzip.decompress(content) if file.endswith(".gz") else content
            part = content[: round(len(content) * share * self._size / LARGE)]
            (folder / file.removesuffix(".gz")).write_bytes(part[: part.rfind(b"\n") + 1])
        return [folder / file.removesuffix(".gz") for file in files]

    def whole(self, path: str) -> Path:
        """Return a real file, the same at every size."""
        return self._data / "gnss" / path

    @cached_property
    def rtcm(self) -> Path:
        """A real RINEX file, encoded as RTCM 3."""
        sources = self.whole("tst_f9p/rover.obs"), self.whole("tst_f9p/base.nav")
        ephemerides, epochs = rtcm_frames(*sources, _ENCODED_EPOCHS * self._size)
        path = self._folder / "rover.rtcm3"
        path.write_bytes(b"".join(itertools.chain(ephemerides, *epochs)))
        return path

    @cached_property
    def phone_log(self) -> list[Path]:
        """A phone's real RINEX file, written as a GnssLogger log, and its ephemerides."""
        rinex, navigation = self.whole("tst_pixel4/rover.obs"), self.whole("tst_pixel4/base.nav")
        lines = rinex_as_lines(rinex, navigation, _ENCODED_EPOCHS * self._size)
        return [write_log(self._folder / "gnss_log.txt", lines), navigation]

    @cached_property
    def tables(self) -> Path:
        """A folder with a simulated drive's fixes, signals, wheel speeds and truth."""
        return save_drive(replace(self._scenario, imu_hz=0), self._folder / "tables")

    @cached_property
    def bag(self) -> Path:
        """The same drive with an IMU too."""
        write_bag(self._folder / "bag", Drive(self._scenario).measurements(), Config())
        return self._folder / "bag"

    @cached_property
    def scene(self) -> dict[str, object]:
        """A minute's bag with three cameras as `input`, and each of the four maps."""
        (folder := self._folder / "scene").mkdir()
        return Scene(self._data, _FILMED, self._size).save(folder)

    @cached_property
    def trajectory(self) -> Path:
        """A simulated minute's estimates, repeated to last an hour, or ten."""
        drive, path = Drive(replace(_DRIVE, duration_s=60.0)), self._folder / TRAJECTORY
        estimates = [step.estimate for step in Pipeline(Config()).run(drive.measurements())]
        with trajectory_writer(path) as write:
            for row in range(_TRACK_ROWS * self._size):
                write(replace(estimates[row % len(estimates)], utc_s=_DRIVE.start_utc_s + row))
        return path

    @cached_property
    def fleet(self) -> list[Path]:
        """Runs in a simulated city, whose area grows with their number."""
        city = City(round(math.sqrt(_FLEET_BLOCKS * self._size)))
        runs = [self._folder / "fleet" / str(seed) for seed in range(_FLEET_RUNS * self._size)]
        for seed, run in enumerate(runs):
            write_run(run, city, Scenario(seed=seed, duration_s=_FLEET_RUN_S))
        return runs

    @cached_property
    def geotags(self) -> Path:
        """A table that lists real photos along a line, two metres apart."""
        photos = image_files(self.photos("places/gardens_point/day_right"))
        rows = (
            (photo, *PLANE.to_geodetic(np.array([2.0 * n, 0]))) for n, photo in enumerate(photos)
        )
        return save_table(self._folder / "geotags.csv", "file,lat_deg,lon_deg", rows)

    def photos(self, source: str) -> Path:
        """Return a folder of links to real photos, which repeat as needed."""
        folder, photos = self._folder / source, image_files(self._data / source)
        folder.mkdir(parents=True)
        for index, photo in zip(range(_PHOTOS * self._size), itertools.cycle(photos)):
            (folder / f"{index:05}{photo.suffix}").symlink_to(photo.resolve())
        return folder
