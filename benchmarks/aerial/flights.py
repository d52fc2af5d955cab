"""Flights over one aerial photo, rendered for matching against another of the same ground."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from rasterio import Affine

from ctxnav_ros.aids.aerial.view import BODY_FROM_DOWNWARD, pinhole, plain_lens
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.measurements import Array, Camera, Frame, Odometry
from ctxnav_ros.results import MotionState, PositionAid, Whereabouts
from ctxnav_ros.rotations import from_rpy_deg
from ctxnav_ros.vision.images import Image

METRES_PER_PX = 1.5
FRAME_S = 0.5
START_S = 1_750_000_000.0
ORIGIN_DEG = 47.6, 19.3  # of every photo's middle; any place would do
PLANE = Plane(*ORIGIN_DEG)

FIELD_DEG = 65.0
_LENS = plain_lens((320, 240), FIELD_DEG)
_HEIGHTS_M = 100.0, 160.0  # from which a frame shows 127 x 96 to 204 x 153 m
_SPEED_MPS, _MAX_TURN_RADPS = 12.0, 0.35
_MARGIN_M = 130.0  # from the photo's edge, so that it fills the frames


def save_orthophoto(path: Path, image: Image, metres_per_px: float = METRES_PER_PX) -> Path:
    """Write a north-up GeoTIFF whose middle is at the origin."""
    height, width = image.shape[:2]
    west_m, north_m = -metres_per_px * width / 2, metres_per_px * height / 2
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=width,
        height=height,
        count=3,
        dtype="uint8",
        crs="+proj=tmerc +lat_0={} +lon_0={} +datum=WGS84".format(*ORIGIN_DEG),
        transform=Affine(metres_per_px, 0, west_m, 0, -metres_per_px, north_m),
    ) as file:
        file.write(image.transpose(2, 0, 1)[::-1])
    return path


class Moment(NamedTuple):
    """What the sensors report at one frame, and the truth."""

    frame: Frame
    odometry: Odometry | None
    motion: MotionState | None
    position_m: complex
    height_m: float
    heading_deg: float


def error_m(place: PositionAid | Whereabouts, moment: Moment) -> float:
    """Return how far a place is from the truth."""
    return abs(complex(*PLANE.from_geodetic(place.lat_deg, place.lon_deg)) - moment.position_m)


@dataclass(frozen=True, slots=True)
class Flight:
    """A path between random waypoints, climbing and sinking, with sensors that err."""

    ground: Image
    seed: tuple[int, ...]
    frames: int = 150
    odometry: bool = True
    tilt_deg: float = 0.0  # the most roll and pitch, which an IMU reports with an error
    imu: bool = False
    mirrored: bool = False  # ground of the same kind, which is nowhere on the map
    kidnapped_at: int | None = None  # the frame before which the body is put down elsewhere

    def moments(self) -> Iterator[Moment]:
        """Yield each frame with its sensors and its truth."""
        rng = np.random.default_rng(self.seed)
        position_m, goal_m = self._anywhere(rng), self._anywhere(rng)
        course_rad = cmath.phase(goal_m - position_m)  # anticlockwise from east
        phases = rng.uniform(0, 2 * math.pi, 4)
        speed_scale, rate_bias_radps = rng.normal(1, 0.05), rng.normal(0, 0.01)
        tilt_bias_deg, turned_rad = rng.normal(0, 0.7, 2), 0.0
        for index in range(self.frames):
            if index == self.kidnapped_at:
                places_m = np.array([self._anywhere(rng) for _ in range(4)])
                position_m = complex(places_m[np.abs(places_m - position_m).argmax()])
            while abs(goal_m - position_m) < 2.5 * _SPEED_MPS / _MAX_TURN_RADPS:
                goal_m = self._anywhere(rng) + rng.normal(0, 20)
            wanted_rad = cmath.phase((goal_m - position_m) * cmath.exp(-1j * course_rad))
            rate_radps = float(np.clip(wanted_rad / 2, -_MAX_TURN_RADPS, _MAX_TURN_RADPS))
            course_rad += rate_radps * FRAME_S
            position_m += cmath.rect(_SPEED_MPS * FRAME_S, course_rad - rate_radps * FRAME_S / 2)
            utc_s = START_S + index * FRAME_S
            climb, crab, *sway = np.sin(phases + index * FRAME_S * np.array([0.1, 0.15, 0.5, 0.4]))
            height_m = float(np.interp(climb, (-1, 1), _HEIGHTS_M))
            yaw_deg = math.degrees(course_rad) + 5 * crab  # in the wind, unseen by the odometry
            roll_deg, pitch_deg = self.tilt_deg * np.array(sway)
            image = self._render(
                position_m, height_m, from_rpy_deg((roll_deg, pitch_deg, yaw_deg)), rng
            )
            sensed_radps = rate_radps + rate_bias_radps + rng.normal(0, 0.02)
            odometry = Odometry(utc_s, _SPEED_MPS * rng.normal(speed_scale, 0.05), sensed_radps)
            turned_rad += sensed_radps * FRAME_S
            sensed_deg = np.array([roll_deg, pitch_deg]) + tilt_bias_deg + rng.normal(0, 0.3, 2)
            up = from_rpy_deg((sensed_deg[0], sensed_deg[1], 0.0))[2]
            yield Moment(
                Frame(utc_s, Camera.DOWN, image.copy),
                odometry if self.odometry else None,
                MotionState(utc_s, False, True, math.nan, up, turned_rad) if self.imu else None,
                position_m,
                height_m,
                (90 - yaw_deg) % 360,
            )

    def _anywhere(self, rng: np.random.Generator) -> complex:
        halves_m = np.array(self.ground.shape[1::-1]) * METRES_PER_PX / 2
        return complex(*rng.uniform(-1, 1, 2) * np.maximum(halves_m - _MARGIN_M, halves_m / 3))

    def _render(
        self, position_m: complex, height_m: float, enu_from_body: Array, rng: np.random.Generator
    ) -> Image:
        rays = enu_from_body @ BODY_FROM_DOWNWARD @ np.linalg.inv(pinhole(*_LENS.intrinsics_px))
        rows, columns = self.ground.shape[:2]
        x_px = (columns - 1) / 2 + position_m.real / METRES_PER_PX
        y_px = (rows - 1) / 2 - position_m.imag / METRES_PER_PX
        height_px = height_m / METRES_PER_PX
        to_ground = np.array([[height_px, 0, -x_px], [0, -height_px, -y_px], [0, 0, -1]]) @ rays
        if self.mirrored:
            to_ground = np.array([[-1, 0, columns - 1], [0, 1, 0], [0, 0, 1]]) @ to_ground
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = cv2.warpPerspective(self.ground, to_ground, _LENS.size_px, flags=flags)
        noise = 2 * rng.standard_normal((*image.shape[:2], 1), np.float32)
        return np.asarray(cv2.convertScaleAbs(image * np.float32(rng.uniform(0.9, 1.1)) + noise))
