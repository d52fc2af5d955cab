"""A building map from many runs: a job per tile, whose result is kept until all are done."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.outputs.replacing import Kind, one_output, starting_with
from ctxnav_ros.io.outputs.staging import staged_file
from ctxnav_ros.maps.build.heights import Footprints
from ctxnav_ros.maps.build.occupancy import solve
from ctxnav_ros.maps.build.outlines import Feature, buildings_of
from ctxnav_ros.maps.build.satellite_rays import SatelliteRays
from ctxnav_ros.maps.build.spool import Spool
from ctxnav_ros.maps.build.tiles import CORE, MARGIN, SIDE, Tile
from ctxnav_ros.maps.buildings import BuildingMap

_VERSION = b"1"  # of a tile's result: raise it when the format or the method changes
_KEPT = re.compile(r"[0-9a-f]{64}\.json")
# Public footprints have the same two properties, but not these roundings.
_BUILDING = (
    r'\{"type": "Feature", "properties": \{"height": \d+\.\d, "confidence": [01]\.\d\d?\},'
    r' "geometry": \{"type": "Polygon", "coordinates": (?!.*\.\d{8})[-\d.e, \[\]]+?\}\}'
)
_MAP_START, _MAP_END = '{"type": "FeatureCollection", "features": [', "]}"
_MAP_LINE = re.compile(f"({_BUILDING},?|{re.escape(_MAP_END)})\n")
_TILE_FILE = starting_with("a tile", rf"\[\[(\], \[|{_BUILDING})")


class Job(NamedTuple):
    """All that decides a tile's map, so that a worker needs no access to the files."""

    tile: Tile
    seen: SatelliteRays
    given: Footprints

    def digest(self) -> str:
        """Return a name that changes with any input."""
        digest = hashlib.sha256(_VERSION + repr(self.tile).encode())
        for array in (*self.seen, self.given.roof_m, self.given.absolute):
            digest.update(array.tobytes())
        digest.update(b"".join(shapely.to_wkb(self.given.outlines)))
        return digest.hexdigest()


class Mapped(NamedTuple):
    """What a tile holds."""

    buildings: list[Feature]
    track: list[list[float]]  # longitude and latitude of the voxels that were driven through


def map_tile(job: Job) -> tuple[str, str]:
    """Return the job's digest, and its `Mapped` as JSON. This is what a worker runs."""
    occupancy = solve(*job)
    driven = np.unique(np.floor(occupancy.places), axis=0) + 0.5
    driven = driven[((driven > MARGIN) & (driven < MARGIN + CORE)).all(axis=1)]
    track = job.tile.degrees(driven).round(6).tolist()
    return job.digest(), json.dumps(Mapped(buildings_of(job.tile, occupancy.probability), track))


class Jobs:
    """The jobs of a spool's tiles, each read from disk when it is asked for."""

    def __init__(self, spool: Spool, warm_start: BuildingMap | None) -> None:
        self.tiles, self._spool = spool.tiles, spool
        self._given = Footprints(np.empty(0, object), np.empty(0), np.empty(0, bool))
        if warm_start:
            self._given = Footprints(warm_start.footprints, warm_start.roof_m, warm_start.absolute)
        self._tree = shapely.STRtree(self._given.outlines)
        if warm_start and not self._covered():
            swapped = "has latitude and longitude swapped; put longitude first"
            elsewhere = "has no building near the tracks; give the footprints of their area"
            raise InputError(f"{warm_start.name}: {swapped if self._covered(-1) else elsewhere}")

    def of(self, tile: Tile) -> Job:
        """Return one tile's job."""
        near = np.unique(self._tree.query(_boxes(tile))[1])
        given = Footprints._make(column[near] for column in self._given)
        return Job(tile, self._spool.rays(tile), given)

    def _covered(self, axes: int = 1) -> bool:
        return any(self._tree.query(_boxes(tile, axes)).size for tile in self.tiles)


def _boxes(tile: Tile, axes: int = 1) -> list[shapely.Polygon]:
    """Return a tile with its margin, and its copies across the 180th meridian."""
    corners_deg = tile.degrees(np.array([[0, 0], [SIDE, SIDE]]))
    turns_deg = np.array([[-360, 0], [0, 0], [360, 0]])
    return [shapely.box(*(corners_deg + turn_deg)[:, ::axes].ravel()) for turn_deg in turns_deg]


def tiles_folder(map_file: Path) -> Path:
    """Return where the finished tiles of a map wait."""
    folder = map_file.with_name(f"{map_file.name}.tiles")
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: a file is in the way; move it or choose another --out")
    return folder


class Finished:
    """The finished tiles, in a folder that outlasts an interruption."""

    def __init__(self, folder: Path, jobs: Jobs) -> None:
        self._folder = folder
        self._digests = {tile: jobs.of(tile).digest() for tile in jobs.tiles}
        self.missing = [tile for tile in jobs.tiles if not self._is_whole(tile)]

    def keep(self, digest: str, text: str) -> None:
        """Store what `map_tile` returned."""
        if digest not in self._digests.values():
            raise InputError("a worker runs another version of ctxnav; install this one on all")
        # Nobody else arrives at this name, so a file that has it is a damaged tile.
        output = one_output(self._folder / f"{digest}.json", _TILE_FILE, force=True)
        with staged_file(output) as scratch:
            scratch.write_text(text, "ascii")

    def read(self, tile: Tile) -> Mapped:
        """Return a finished tile."""
        return Mapped(*json.loads((self._folder / f"{self._digests[tile]}.json").read_bytes()))

    def clear(self) -> None:
        """Remove the stored tiles, those of other inputs too, and nothing else."""
        for path in self._folder.iterdir():
            if _KEPT.fullmatch(path.name) and _TILE_FILE.wrote(path):
                path.unlink()
        with suppress(OSError):
            self._folder.rmdir()

    def _is_whole(self, tile: Tile) -> bool:
        try:
            self.read(tile)
        except (FileNotFoundError, ValueError, TypeError):
            return False
        return True


def write_geojson(path: Path, tiles: Sequence[Tile], read: Callable[[Tile], Mapped]) -> list[float]:
    """Write a building a line. Return their heights."""
    heights_m: list[float] = []
    with path.open("w", encoding="ascii") as file:
        file.write(_MAP_START)
        for tile in tiles:
            for building in read(tile).buildings:
                file.write((",\n" if heights_m else "\n") + json.dumps(building))
                heights_m.append(building["properties"]["height"])
        file.write(f"\n{_MAP_END}\n")
    return heights_m


def _is_learned(path: Path) -> bool:
    """Return whether every line is as `write_geojson` left it."""
    with path.open(encoding="ascii", newline="") as file:
        starts_so = file.read(len(_MAP_START) + 1) == f"{_MAP_START}\n"
        return starts_so and all(map(_MAP_LINE.fullmatch, file))


BUILDINGS_FILE = Kind("a building map", _is_learned)
