"""The sightings of all runs, sorted by tile on disk, so that memory holds one tile at a time."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.reading import name_paths
from ctxnav_ros.maps.build.satellite_rays import POSE, SIGHT, SatelliteRays, thinned_rays
from ctxnav_ros.maps.build.tiles import Tile, tiles_around

_LOG = logging.getLogger(__name__)

MAX_RAYS = 1_000_000  # of a tile, which bounds a worker's memory
_SPOT_VOXELS = 4


class Spool:
    """Keeps its files in an empty folder."""

    def __init__(
        self, runs: Mapping[str, Path], folder: Path, show: Callable[[float], None]
    ) -> None:
        """Sort the runs that `find_runs` gave. `show` takes the share done."""
        self._folder, tiles, useless = folder, set(), []
        self.ray_count = 0
        for index, (digest, run) in enumerate(runs.items()):
            before = self.ray_count
            for seen in thinned_rays(run, int(digest[:7], 16)):
                self.ray_count += len(seen.rays)
                for tile, poses in tiles_around(seen.poses["lat_deg"], seen.poses["lon_deg"]):
                    tiles.add(tile)
                    for path, records in zip(self._files(tile), seen.of(poses), strict=True):
                        with path.open("ab") as file:
                            file.write(records.tobytes())
            if self.ray_count == before:
                useless.append(run.parent)
            show((index + 1) / len(runs))
        self.tiles = sorted(tiles)
        lack = "no satellite's direction and C/N0 from a known position outdoors"
        if not tiles:
            raise InputError(
                f"{name_paths(useless)}: {lack}; give `ctxnav run` raw signals, NMEA with GSV"
                " sentences or a satellites table"
            )
        if useless:
            _LOG.warning("%s: left out, with %s", name_paths(useless), lack)

    def rays(self, tile: Tile) -> SatelliteRays:
        """Return a tile's sightings. If there are too many, the busiest spots give up theirs."""
        poses_file, rays_file = self._files(tile)
        poses = np.fromfile(poses_file, POSE)
        spots = tile.points(poses["lat_deg"], poses["lon_deg"]) // _SPOT_VOXELS @ [1, 1j]
        order = np.random.default_rng(0).permutation(len(poses))
        order = order[np.argsort(spots[order], kind="stable")]
        rank = np.arange(len(order)) - np.searchsorted(spots[order], spots[order])
        order = order[np.argsort(rank, kind="stable")]
        kept = np.sort(order[poses["ray_count"][order].cumsum() <= MAX_RAYS])
        return SatelliteRays(poses, np.memmap(rays_file, SIGHT, "r")).of(kept)

    def _files(self, tile: Tile) -> list[Path]:
        return [self._folder / f"{tile.row}_{tile.column}.{part}" for part in SatelliteRays._fields]
