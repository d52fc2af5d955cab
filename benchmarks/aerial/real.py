"""The aerial benchmark's real images: a UAV's frame, and land cover that training did not see."""

import glob
import json
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.aerial.flights import FRAME_S, PLANE, START_S, save_orthophoto
from ctxnav_ros.aids.aerial.matcher import AerialMatcher
from ctxnav_ros.aids.aerial.view import BODY_FROM_DOWNWARD
from ctxnav_ros.config import Config
from ctxnav_ros.config.files import load_config
from ctxnav_ros.io.maps.orthophoto import open_orthophoto
from ctxnav_ros.maps.land_cover import Cover, LandCover
from ctxnav_ros.measurements import Calibration, Camera, Frame
from ctxnav_ros.results import MotionState
from ctxnav_ros.vision.images import read_image
from training.aerial import data as aerial_data

_SHOWINGS = 60  # of the one frame, as if hovering


def found(data: Path, name: str) -> list[Path]:
    """Return what has this name anywhere under a folder. `Path.rglob` would pass over links."""
    names = glob.glob(f"**/{name}", root_dir=data, recursive=True)  # noqa: PTH207
    return sorted(data.absolute() / each for each in names)


def report(data: Path, overrides: Sequence[str]) -> dict[str, object]:
    """Print and return the figures of those sets that are there."""
    config, figures = load_config(None, overrides), dict[str, object]()
    for folder in found(data, "ortholoc_demo"):
        errors_m = {name: ortholoc_error_m(config, folder, name) for name in ("DOP", "xDOP")}
        for name, error_m in errors_m.items():
            verdict = "not placed" if error_m is None else f"{error_m:.1f} m off"
            print(f"The real OrthoLoC frame on {name}.jpg: {verdict}")
        figures |= {"ortholoc_error_m": errors_m["DOP"], "ortholoc_xdop_error_m": errors_m["xDOP"]}
    for folder in found(data, "dubai"):
        figures["land_cover_iou"] = ious = _ious(LandCover(config.aerial.model), folder.parent)
        print("IoU on held-out Dubai tiles:", ", ".join(f"{k} {v:.2f}" for k, v in ious.items()))
    return figures


def ortholoc_error_m(config: Config, folder: Path, name: str) -> float | None:
    """Return the first fix's error. It is given the lens, and the vertical as from an IMU."""
    tags, pose, lens = (
        json.loads((folder / f"{file}.json").read_text("utf-8"))
        for file in ("geotiff_tags", "extrinsics", "intrinsics")
    )
    ground, image = read_image(folder / f"{name}.jpg"), read_image(folder / "uav_frame.jpg")
    size_m, (west_m, north_m) = (
        tags[name]["ModelPixelScaleTag"][0],
        tags[name]["ModelTiepointTag"][3:5],
    )
    middle_m = west_m + size_m * ground.shape[1] / 2, north_m - size_m * ground.shape[0] / 2
    camera_from_world, shift_m = np.hsplit(np.array(pose["pose_w2c"]), [3])
    truth_m = (-camera_from_world.T @ shift_m)[:2, 0] - middle_m
    up_body = BODY_FROM_DOWNWARD @ camera_from_world[:, 2]
    (fx, _, cx), (_, fy, cy), _ = lens["intrinsics"]
    calibration = Calibration((image.shape[1], image.shape[0]), (fx, fy, cx, cy), "", ())
    with tempfile.TemporaryDirectory() as scratch:
        photo = open_orthophoto(save_orthophoto(Path(scratch) / "map.tif", ground, size_m))
        matcher = AerialMatcher(config, photo)
        for index in range(-1, _SHOWINGS):
            utc_s = START_S + index * FRAME_S
            matcher.add_motion(MotionState(utc_s, False, True, math.nan, up_body, 0.0))
            frame = Frame(utc_s, Camera.DOWN, image.copy, calibration)
            if index >= 0 and (aid := matcher.add_frame(frame)):
                return math.dist(PLANE.from_geodetic(aid.lat_deg, aid.lon_deg), truth_m)
    return None


def _ious(land_cover: LandCover, aerial: Path) -> dict[str, float]:
    confusion = np.zeros((aerial_data.IGNORE + 1, len(Cover)))
    for photo in aerial_data.dubai(aerial, held_out=True):
        np.add.at(confusion, (photo.labels, land_cover(photo.dates[0]).argmax(axis=0)), 1)
    confusion = confusion[: len(Cover)]
    ious = confusion.diagonal() / (confusion.sum(0) + confusion.sum(1) - confusion.diagonal())
    return {cover.name.lower(): float(ious[cover]) for cover in Cover}
