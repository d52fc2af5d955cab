"""How good learned building maps are: against Whampoa's model, and for a new simulated drive."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rasterio.features import rasterize
from scipy.stats import mannwhitneyu

from benchmarks.data import DEFAULT_DATA, DataFolder
from benchmarks.fleet import map_runs
from ctxnav_ros.cli.console import print_table
from ctxnav_ros.cli.localize import localize
from ctxnav_ros.config import Config
from ctxnav_ros.io.buildings import read_buildings
from ctxnav_ros.io.rays import RAYS, find_runs
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.io.run_folder import TRAJECTORY
from ctxnav_ros.io.tracks import read_track
from ctxnav_ros.mapping.buildings import Jobs
from ctxnav_ros.mapping.occupancy import solve
from ctxnav_ros.mapping.sightings import ANTENNA_M
from ctxnav_ros.mapping.spool import Spool
from ctxnav_ros.mapping.tiles import LEVELS, MARGIN, SIDE, VOXEL_M
from ctxnav_ros.maps.atlas import Atlas
from ctxnav_ros.maps.buildings import BuildingMap
from ctxnav_ros.measurements import Array, Mask, Measurement
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.city import City
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

_RECORDINGS = ("whampoa_m8t", "whampoa_f9p")
_CITY_BLOCKS, _DRIVE_S = 2, 240.0
_FLEET_SEEDS, _NEW_SEEDS = range(30), range(100, 108)
_TITLES = {
    "whampoa_auc": "Whampoa, real: AUC over the voxels that rays crossed",
    "whampoa_auc_by_height_alone": "  of a guess from each voxel's height alone",
    "whampoa_auc_at_equal_height": "  between voxels of the same height",
    "no_map_rms_m": "New simulated drives: RMS (m) without a map",
    "true_map_rms_m": "  with the true map",
    "learned_map_rms_m": "  with the map learned from a fleet",
    "learned_share_of_gain": "  share of the true map's gain",
}


def main(data: DataFolder = DEFAULT_DATA) -> None:
    """Learn each map from runs alone, with no truth and no warm start."""
    with tempfile.TemporaryDirectory() as real, tempfile.TemporaryDirectory() as simulated:
        figures = _whampoa(data, Path(real)) | _gain(Path(simulated))
    figures = {name: round(value, 3) for name, value in figures.items()}
    print_table(["Figure", ""], [(_TITLES[name], str(value)) for name, value in figures.items()])
    print(json.dumps(figures))


def _store(measurements: Iterator[Measurement], folder: Path) -> Path:
    folder.mkdir()
    localize(Config(), measurements, folder / TRAJECTORY, lambda _: 0.0, rays=folder / RAYS)
    return folder


def _whampoa(data: Path, scratch: Path) -> dict[str, float]:
    model = read_buildings(data / "buildings" / "whampoa.kml", Config().maps)
    folders = [data / "gnss" / name for name in _RECORDINGS]
    runs = [_store(open_recording([f], Config()).measurements(), scratch / f.name) for f in folders]
    ground_m = np.median(read_track(folders[0] / "truth.csv").height_m) - ANTENNA_M
    jobs = Jobs(Spool(find_runs(runs), scratch, lambda _: None), None)
    core, order, voxels = (slice(MARGIN, -MARGIN),) * 2, np.argsort(model.roof_m), []
    for tile in jobs.tiles:
        occupancy = solve(*jobs.of(tile))
        outlines = tile.shapes(model.footprints[order])
        roofs = zip(outlines, model.roof_m[order] - ground_m, strict=True)
        height_m = rasterize(roofs, (SIDE, SIDE), dtype="float32").T
        occupied = (np.arange(LEVELS) + 0.5) * VOXEL_M < height_m[..., None]
        crossed = np.nonzero(occupancy.crossed[core])
        voxels.append((occupancy.probability[core][crossed], occupied[core][crossed], crossed[2]))
    probability, occupied, level = map(np.concatenate, zip(*voxels, strict=True))
    layers = [level == each for each in np.unique(level[occupied])]
    return {
        "whampoa_auc": _auc(probability, occupied),
        "whampoa_auc_by_height_alone": _auc(-level, occupied),
        "whampoa_auc_at_equal_height": float(
            np.average(
                [_auc(probability[layer], occupied[layer]) for layer in layers],
                weights=[occupied[layer].sum() for layer in layers],
            )
        ),
    }


def _auc(score: Array, occupied: Mask) -> float:
    wins = mannwhitneyu(score[occupied].astype(float), score[~occupied].astype(float)).statistic
    return float(wins / occupied.sum() / (~occupied).sum())


def _gain(scratch: Path) -> dict[str, float]:
    """Each drive has its own tour, sky and errors, and goes through the whole pipeline."""
    city = City(_CITY_BLOCKS)

    def drive(seed: int) -> Drive:
        return Drive(Scenario(seed=seed, duration_s=_DRIVE_S, imu_hz=0, wheel_hz=0), city)

    runs = [_store(drive(seed).measurements(), scratch / str(seed)) for seed in _FLEET_SEEDS]
    map_runs(runs, scratch / "city.geojson")
    learned = read_buildings(scratch / "city.geojson", Config().maps)
    new = [drive(seed) for seed in _NEW_SEEDS]
    none_m, true_m, learned_m = (_rms_m(new, each) for each in (None, new[0].buildings(), learned))
    return {
        "no_map_rms_m": none_m,
        "true_map_rms_m": true_m,
        "learned_map_rms_m": learned_m,
        "learned_share_of_gain": (none_m - learned_m) / (none_m - true_m),
    }


def _rms_m(drives: list[Drive], buildings: BuildingMap | None) -> float:
    errors_m = [
        drive.truth_at(step.estimate.utc_s).error_m(pose.lat_deg, pose.lon_deg)
        for drive in drives
        for step in Pipeline(Config(), Atlas(buildings=buildings)).run(drive.measurements())
        if (pose := step.estimate.pose)
    ]
    return float(np.sqrt(np.mean(np.square(errors_m))))
