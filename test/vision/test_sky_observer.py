"""Satellites on the sky image. Otsu finds the sky, so that geometry alone is under test."""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import norm
from sky_frames import FRONT_TO_TOP, left_wall, with_sky

from benchmarks.vision import rendered_sky
from ctxnav_ros.config import Config
from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.errors import ConfigError, InputError
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.io.formats.time_order import merge_streams
from ctxnav_ros.io.recording import open_recording
from ctxnav_ros.measurements import Calibration, Camera, Frame
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.results import Attitude, ContextLabel, MotionState
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.raycast import Walls
from ctxnav_ros.sim.scenario import Scenario
from ctxnav_ros.sim.sky_camera import render
from ctxnav_ros.sim.world import canyon_walls
from ctxnav_ros.vision.scene_observer import SceneObserver
from ctxnav_ros.vision.sky.lens import Lens
from ctxnav_ros.vision.sky.observer import SkyObserver

NORTH, EAST, SOUTH, WEST = 0, 90, 180, 270
COMPASS = [(30, NORTH + 20), (30, EAST), (30, SOUTH + 20), (30, WEST)]
WALL = left_wall()
FRAME = Frame(0.0, Camera.SKY, lambda: WALL, body_from_camera=FRONT_TO_TOP)


def facing(heading_deg, roll_deg=0, utc_s=0.0, yaw_sigma_deg=0.0, turn_degps=0.0):
    rotation = Rotation.from_euler("ZX", [90 - heading_deg, roll_deg], degrees=True).as_matrix()
    rate = np.radians([0.0, 0.0, turn_degps])
    return Attitude(utc_s, rotation, 0.0, math.radians(yaw_sigma_deg), rate)


def heard(places, utc_s=0.0, drop_db=0.0):
    elevation, azimuth = np.array(places, float).T
    sats = tuple(f"G{n:02}" for n in range(len(places)))
    drops = np.broadcast_to(drop_db, len(places)).astype(float)
    rows = {"elevation_deg": elevation, "azimuth_deg": azimuth, "cn0_drop_db": drops}
    return GnssIndicators(utc_s, speed_mps=6.0, sats=sats, **rows)


def observer(**sky):
    return SkyObserver(Config(sky={"method": "otsu", **sky}))


def look(places, *attitudes, frame=FRAME, **sky):
    stage = observer(**sky)
    stage.add_indicators(heard(places))
    for attitude in attitudes:
        stage.add_attitude(attitude)
    return stage.add_frame(frame)


def in_sight(*arguments, **settings):
    return look(*arguments, **settings).view.los_probability


def test_an_upward_view_mirrors_east_and_west():
    sighting = look(COMPASS, facing(NORTH))
    assert sighting.view.los_probability == pytest.approx([1, 1, 0, 0], abs=0.02)
    east_px, west_px = sighting.sats_px[[1, 3]]
    assert east_px == pytest.approx([200 - 120, 200], abs=2)
    assert west_px == pytest.approx([200 + 120, 200], abs=2)
    assert sighting.view.skyline_elevation_deg[[1, 4, 7, 10]] == pytest.approx(
        [0, 0, 60, 60], abs=2
    )
    assert sighting.view.sky_view_factor == pytest.approx(1 - math.sin(math.pi / 3) / 2, abs=0.02)


def test_the_overlay_shows_a_hidden_satellite_red_and_a_direct_one_green():
    sighting = look(COMPASS, facing(NORTH))
    overlay = sighting.overlay()
    east, west = (overlay[round(y), round(x)] for x, y in sighting.sats_px[[1, 3]] * 480 / 401)
    assert (east.argmax(), west.argmax()) == (1, 2)


def test_heading_and_the_cameras_yaw_both_turn_the_mask():
    assert in_sight(COMPASS, facing(EAST - 10)) == pytest.approx([0, 1, 1, 0], abs=0.02)
    turned_right = in_sight(COMPASS, facing(NORTH), mounting_rpy_deg=(0, 0, -80))
    assert turned_right == pytest.approx([0, 1, 1, 0], abs=0.03)


def test_a_transform_to_the_cameras_link_serves_like_one_to_its_optical_frame():
    link = Rotation.from_euler("ZY", [180, -90], degrees=True).as_matrix()  # x up, z to the front
    frame = replace(FRAME, body_from_camera=link)
    assert in_sight(COMPASS, facing(NORTH), frame=frame) == pytest.approx([1, 1, 0, 0], abs=0.02)


@pytest.mark.parametrize(("roll_deg", "skyline_deg"), [(15, 75), (-15, 45)])
def test_a_roll_of_body_or_camera_moves_the_skyline(roll_deg, skyline_deg):
    places = [(skyline_deg - 8, WEST), (skyline_deg + 8, WEST)]
    assert in_sight(places, facing(NORTH, roll_deg)) == pytest.approx([0, 1], abs=0.02)
    mounted = in_sight(places, facing(NORTH), mounting_rpy_deg=(roll_deg, 0, 0))
    assert mounted == pytest.approx([0, 1], abs=0.02)


def test_probability_follows_the_angle_to_the_skyline_and_the_attitudes_uncertainty():
    offsets_deg = np.array([-15.0, -5.0, 0.0, 5.0, 15.0])
    places = [(30, offset % 360) for offset in offsets_deg]
    for sigma_deg in (5, 15):
        expected = norm.cdf(offsets_deg / math.hypot(sigma_deg, 4))  # mask and mounting add theirs
        found = in_sight(places, facing(NORTH, yaw_sigma_deg=sigma_deg))
        assert found == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("attitudes", "frame"),
    [
        ([], FRAME),
        ([Attitude(0.0, None, 0.0, 0.0, np.zeros(3))], FRAME),
        ([facing(NORTH, utc_s=-3.0)], FRAME),
        ([facing(NORTH)], replace(FRAME, body_from_camera=None)),
    ],
    ids=["no pose", "no heading", "stale pose", "no camera yaw"],
)
def test_without_an_azimuth_only_elevation_counts(attitudes, frame):
    sighting = look([*COMPASS, (80, WEST)], *attitudes, frame=frame)
    assert sighting.view.los_probability == pytest.approx([0.5, 0.5, 0.5, 0.5, 1], abs=0.02)
    assert sighting.sats_px is None


def test_in_a_turn_the_attitude_is_that_of_the_frames_own_instant():
    def azimuth_on_image_deg(*attitudes):
        right, down = look([(30, NORTH)], *attitudes).sats_px[0] - 200
        return math.degrees(math.atan2(-right, -down))

    by_gyroscope = [facing(20, utc_s=-0.5, turn_degps=40)]
    by_course = [facing(45, utc_s=-1.5), facing(15, utc_s=-0.5), facing(15, utc_s=0.0)]
    late_frame = [facing(-40 * t, utc_s=t, turn_degps=30) for t in np.arange(-0.5, 1.0, 0.1)]
    for attitudes in (by_gyroscope, by_course, late_frame):
        assert azimuth_on_image_deg(*attitudes) == pytest.approx(0, abs=1)


def test_the_lens_agrees_with_opencvs_fisheye_model():
    directions = np.random.default_rng(0).normal(size=(50, 3))
    directions[:, 2] = np.abs(directions[:, 2])
    matrix, distortion = [[300, 0, 640], [0, 310, 470], [0, 0, 1.0]], (0.05, -0.02, 0.004, -0.0005)
    still = np.zeros(3), np.zeros(3), np.array(matrix), np.array(distortion)
    expected = cv2.fisheye.projectPoints(directions[None], *still)[0][0]
    assert Lens((300, 310, 640, 470), distortion).project(directions) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_any_attitude_and_mounting_put_satellites_and_walls_where_opencv_does(seed):
    angles_deg = np.random.default_rng(seed).uniform(-1, 1, (2, 3)) * [180, 15, 15]
    enu_from_body, mounting = Rotation.from_euler("ZYX", angles_deg, degrees=True).as_matrix()
    matrix, distortion = np.array([[118, 0, 204], [0, 112, 197], [0, 0, 1.0]]), (0.03, -0.01, 0, 0)

    def project(elevation_deg, azimuth_deg):
        up, around = np.radians(elevation_deg).ravel(), np.radians(azimuth_deg).ravel()
        enu = np.column_stack([np.sin(around), np.cos(around), np.tan(up)])
        rays = enu @ enu_from_body @ mounting
        lens = np.zeros(3), np.zeros(3), matrix, np.array(distortion, float)
        return cv2.fisheye.projectPoints(rays[None, rays[:, 2] > 0], *lens)[0][0]

    picture = cv2.circle(np.zeros_like(WALL), (204, 197), 180, (235, 190, 150), cv2.FILLED)
    x, y = np.rint(project(*np.mgrid[0:60:0.3, 30:150:0.3])).astype(int).T
    picture[y, x] = 90, 110, 130
    calibration = Calibration((401, 401), (118, 112, 204, 197), "equidistant", distortion)
    frame = replace(FRAME, fetch=picture.copy, body_from_camera=mounting, calibration=calibration)
    places = [(52, EAST), (68, EAST), (45, WEST), (45, 15), (45, 45), (45, 135), (45, 165)]
    sighting = look(places, Attitude(0.0, enu_from_body, 0.0, 0.0, np.zeros(3)), frame=frame)
    assert sighting.sats_px == pytest.approx(project(*np.array(places).T), abs=0.01)
    assert sighting.view.los_probability == pytest.approx([0, 1, 1, 1, 0, 0, 1], abs=0.03)


def test_a_distortion_that_folds_back_puts_nothing_there():
    pixels = Lens((300, 300, 0, 0), (-0.3, 0, 0, 0)).project(np.array([[1, 0, 1], [1, 0, 0.01]]))
    assert np.isnan(pixels).tolist() == [[False, False], [True, True]]


def test_a_calibration_or_a_field_of_view_says_where_the_skyline_is():
    focal_px = 180 / math.radians(60)  # the circle spans 120 degrees, so the wall reaches 70
    calibration = Calibration((401, 401), (focal_px, focal_px, 200, 200), "equidistant", (0,) * 4)
    places = [(64, WEST), (76, WEST), (15, WEST), (15, EAST)]
    ways = (
        {"field_of_view_deg": 120},
        {"intrinsics_px": calibration.intrinsics_px, "image_size_px": (401, 401)},
        {"frame": replace(FRAME, calibration=calibration)},
    )
    for way in ways:  # out of view, a wall goes on to the ground and sky is an even bet
        assert in_sight(places, facing(NORTH), **way) == pytest.approx([0, 1, 0, 0.5], abs=0.02)


def test_an_unfit_calibration_is_named():
    other = Calibration((640, 480), (200, 200, 320, 240), "equidistant", ())
    with pytest.raises(InputError, match=r"CameraInfo is for images of 640 x 480 .* 401 x 401"):
        look(COMPASS, frame=replace(FRAME, calibration=other))
    with pytest.raises(InputError, match=r"sky.image_size_px is for images of 640 x 480"):
        look(COMPASS, intrinsics_px=other.intrinsics_px, image_size_px=other.size_px)
    with pytest.raises(InputError, match="plumb_bob"):
        look(COMPASS, frame=replace(FRAME, calibration=replace(other, model="plumb_bob")))
    with pytest.raises(ConfigError, match="image_size_px"):
        config_from_dotted({"sky.intrinsics_px": [200, 200, 320, 240]})


def test_foliage_weakens_where_a_wall_blocks():
    nowhere = Walls(np.array([[900.0, 0]]), np.array([[900.0, 1]]), np.array([1.0]))
    canopy = render(nowhere, np.zeros(3), 0.0, ContextLabel.DENSE_FOREST)
    view = look(
        COMPASS, facing(NORTH), frame=replace(FRAME, fetch=lambda: canopy), method="network"
    ).view
    assert view.vegetation_share > 0.7
    assert view.foliage_probability.min() > 0.6
    assert ((view.los_probability > 0.5) & (view.los_probability < 0.85)).all()


def test_a_mask_that_keeps_contradicting_signals_is_suspended_until_they_agree():
    stage, problems = observer(), []
    places = [(20, WEST - 30), (30, WEST), (40, WEST + 30), (30, EAST), (80, NORTH)]
    for second in range(90):
        contradicts = second == 5 or 20 <= second < 40
        stage.add_attitude(facing(NORTH, utc_s=second))
        problems.append(stage.add_frame(replace(FRAME, utc_s=second)).view.problem)
        drops_db = 0.0 if contradicts else [15, 15, 15, 0, 0]
        stage.add_indicators(heard(places, second, drops_db))
    assert set(problems[:22]) == {""}
    assert set(problems[35:45]) == {"suspended"}
    assert set(problems[80:]) == {""}


@pytest.mark.parametrize(("yaw_deg", "stated"), [(-65, False), (170, False), (90, True)])
def test_the_cameras_yaw_is_found_even_against_a_wrong_transform(yaw_deg, stated):
    scenario = Scenario(seed=1, start_s=35, duration_s=95, imu_hz=0, sky_hz=1, sky_yaw_deg=yaw_deg)
    drive = Drive(scenario)
    steps = with_sky(drive, Config(sky={"method": "otsu"}), stated=stated)
    assert steps[-1].sky.view.camera_yaw_deg == pytest.approx(yaw_deg, abs=4)
    hits = [
        (probability > 0.5) == (sat in drive.direct_sats(view.utc_s))
        for view in (step.sky.view for step in steps[-10:])
        for sat, probability in zip(view.sats, view.los_probability, strict=True)
    ]
    assert len(hits) > 150
    assert np.mean(hits) > 0.9


def test_real_signals_find_the_yaw_of_frames_rendered_from_the_real_buildings(data_dir):
    folder, config = data_dir / "gnss/whampoa_f9p", Config()
    walls = rendered_sky.read_walls(data_dir / "buildings/whampoa.kml")
    frames = rendered_sky.rendered_frames(walls, folder / "truth.csv")
    measurements = merge_streams([open_recording([folder], config).measurements(), frames])
    steps = list(itertools.islice(Pipeline(config).run(measurements), 40, 90))
    assert {step.sky.view.problem for step in steps} == {""}
    assert steps[-1].sky.view.camera_yaw_deg == pytest.approx(rendered_sky.CAMERA_YAW_DEG, abs=5)


@pytest.mark.parametrize("camera", [Camera.SKY, Camera.FRONT])
def test_a_repeated_picture_counts_at_a_standstill_but_not_after_driving_off(camera):
    stage = observer() if camera is Camera.SKY else SceneObserver(Config())
    problems = []
    for second in range(12):
        stage.add_motion(MotionState(second, second < 5, True, 0.0 if second < 5 else 4.0))
        picture = WALL if second < 10 else WALL + second
        result = stage.add_frame(Frame(second, camera, picture.copy))
        problems.append((result.view if camera is Camera.SKY else result).problem)
    assert problems == [""] * 7 + ["frozen"] * 3 + [""] * 2


def test_a_dark_frame_says_nothing():
    view = look(COMPASS, facing(NORTH), frame=replace(FRAME, fetch=lambda: WALL // 12)).view
    assert (view.problem, view.confidence, view.sats) == ("dark", 0.0, ())


def test_frames_are_fetched_at_the_set_rate_and_once_a_second_at_a_standstill():
    stage, fetched = observer(), []
    for utc_s in [1e6, *np.arange(0, 8, 1 / 30)]:  # a wild stamp must not stop the rest
        stage.add_motion(MotionState(utc_s, 4 <= utc_s < 9, True, 0.0))
        stage.add_frame(Frame(utc_s, Camera.SKY, lambda s=utc_s: fetched.append(s) or WALL))
    assert np.histogram(fetched, [0, 3.9, 7.9])[0].tolist() == [20, 4]


def test_the_rendered_skyline_is_the_one_that_blocks_signals():
    walls, eye_m = canyon_walls(np.random.default_rng(0)), np.array([170.0, -20.0, 0.0])
    slope = walls.skyline(eye_m, 360).slope
    bearing_rad = np.radians(np.arange(360))
    assert (slope > 0.2).mean() > 0.1
    for margin, direct in ((0.01, np.ones(360, bool)), (-0.01, slope == 0)):
        rays = np.column_stack([np.cos(bearing_rad), np.sin(bearing_rad), abs(slope + margin)])
        assert (walls.trace(eye_m, rays).direct == direct).all()
