import math
from dataclasses import replace

import numpy as np
import pymap3d
import pytest
from gtsam import Pose3, Rot3

from ctxnav_ros.results import Pose
from ctxnav_ros.ros.frames.autopilot import AutopilotTrack
from ctxnav_ros.ros.frames.heading import UNKNOWN_YAW_VARIANCE, Heading, HeadingSource, Orientation
from ctxnav_ros.ros.frames.map_frame import DatumLatch, MapFrame
from ctxnav_ros.ros.frames.odom import OdomPose, map_from_odom
from ctxnav_ros.rotations import about_up, yaw_rad

DATUM = (48.0, 11.0, 550.0)
NORTH = about_up(math.pi / 2)
STILL = Pose(*DATUM, np.zeros(3), np.eye(3), np.eye(3), 3.0, None, None, np.zeros(3))
NORTHBOUND = replace(
    STILL,
    velocity_enu_mps=np.array([0.0, 5.0, 0.0]),
    position_cov_enu_m2=np.diag([1.0, 4.0, 9.0]),
    velocity_cov_enu_m2ps2=np.diag([0.01, 0.04, 0.09]),
    enu_from_body=NORTH,
    attitude_cov_enu_rad2=np.diag([1e-4, 4e-4, 9e-4]),
)


def body_of(pose, utc_s=0.0, datum=DATUM):
    return MapFrame(datum).body_state(utc_s, pose, Heading().attitude(utc_s, pose, None, None))


@pytest.mark.parametrize(
    "datum", [(0.0, 179.9999, 0.0), (-1e-5, -180.0, 10.0), (48.0, 11.9999, 550.0), (89.99, 0, 0)]
)
def test_map_has_no_seam_at_zone_borders_the_equator_or_the_180th_meridian(datum):
    frame = MapFrame(datum)
    for offset_m in ([300.0, 200.0, 5.0], [-300.0, -200.0, -5.0], [0.0, 0.0, 0.0]):
        place = pymap3d.enu2geodetic(*offset_m, *datum)
        assert frame.to_map(*place) == pytest.approx(offset_m, abs=1e-3)
        assert frame.to_map(*frame.to_geodetic(np.array(offset_m))) == pytest.approx(
            offset_m, abs=1e-3
        )


def test_pose_covariance_is_in_map_axes_and_twist_in_body_axes():
    body = body_of(NORTHBOUND)
    assert np.diag(body.pose_cov) == pytest.approx([1, 4, 9, 1e-4, 4e-4, 9e-4])
    assert body.velocity_body_mps == pytest.approx([5, 0, 0], abs=1e-9)
    assert np.diag(body.twist_cov)[:3] == pytest.approx([0.04, 0.01, 0.09])


def test_far_from_the_datum_the_body_still_points_along_its_track():
    far = replace(NORTHBOUND, lat_deg=50.0, lon_deg=15.0)
    body, ahead = body_of(far), body_of(replace(far, lat_deg=50.00001))
    step_m = ahead.position_m - body.position_m
    assert body.map_from_body[:, 0] == pytest.approx(step_m / np.linalg.norm(step_m), abs=1e-5)
    assert abs(math.degrees(yaw_rad(body.map_from_body)) - 90) > 2
    # The largest uncertainty lies along the robot's own vertical.
    assert body.map_from_body[:, 2] @ body.pose_cov[:3, :3] @ body.map_from_body[
        :, 2
    ] == pytest.approx(9)


def test_twist_is_uncertain_while_the_heading_is():
    body = body_of(replace(NORTHBOUND, enu_from_body=None, attitude_cov_enu_rad2=None))
    assert body.pose_cov[5, 5] == pytest.approx(UNKNOWN_YAW_VARIANCE)
    assert min(body.twist_cov[0, 0], body.twist_cov[1, 1]) >= 25


def test_datum_waits_for_a_good_position_but_not_for_ever():
    poor = replace(STILL, lat_deg=48.3, hpl_m=4e4)
    latch = DatumLatch(None)
    assert latch.offer(0.0, poor) is None
    assert latch.offer(1.0, STILL).datum == DATUM
    assert latch.offer(2.0, poor).datum == DATUM
    latch = DatumLatch(None)
    assert [bool(latch.offer(utc_s, poor)) for utc_s in (0.0, 9.0, 11.0)] == [False, False, True]


def test_rewind_keeps_the_datum_unless_the_new_run_is_elsewhere():
    latch = DatumLatch(None)
    latch.offer(0.0, STILL)
    latch.rewind()
    assert latch.offer(0.0, replace(STILL, lat_deg=48.001)).datum == DATUM
    latch.rewind()
    assert latch.offer(0.0, replace(STILL, lat_deg=22.0)).datum[0] == 22.0


def test_heading_takes_the_best_source_and_odometry_carries_it():
    heading = Heading()

    def yaw_and_sigma(pose, odom_yaw_rad, imu):
        attitude = heading.attitude(0.0, pose, odom_yaw_rad, imu)
        return yaw_rad(attitude.enu_from_body), math.sqrt(attitude.cov_enu_rad2[2, 2])

    assert yaw_and_sigma(STILL, 3.0, None) == pytest.approx((0.0, math.pi / math.sqrt(3)))
    assert yaw_and_sigma(STILL, -3.0, None)[0] == pytest.approx(math.tau - 6)
    assert yaw_and_sigma(STILL, -3.0, about_up(1.0)) == pytest.approx((1.0, math.radians(30)))
    heading.set_by_hand(2.0, 0.04)
    assert yaw_and_sigma(STILL, -3.0, about_up(1.0)) == pytest.approx((2.0, 0.2))
    yaw, sigma = yaw_and_sigma(STILL, -2.5, about_up(1.0))
    assert (yaw, heading.source) == (pytest.approx(2.5), HeadingSource.INITIAL_POSE)
    assert sigma > 0.2
    assert yaw_and_sigma(NORTHBOUND, -2.5, about_up(1.0)) == pytest.approx((math.pi / 2, 0.03))
    assert yaw_and_sigma(STILL, -2.4, about_up(1.0))[0] == pytest.approx(math.pi / 2 + 0.1)
    assert heading.source is HeadingSource.HELD


def test_provisional_attitude_keeps_the_tilt_of_the_imu():
    heading = Heading()
    heading.set_by_hand(2.0, 0.0)
    attitude = heading.attitude(0.0, STILL, None, Rot3.Ypr(0.3, 0.2, 0.1).matrix())
    assert Rot3(attitude.enu_from_body).ypr() == pytest.approx([2.0, 0.2, 0.1])


def test_heading_given_by_hand_fades_when_nothing_measures_the_turns():
    heading, rolling = Heading(), replace(STILL, velocity_enu_mps=np.array([5.0, 0.0, 0.0]))
    heading.set_by_hand(0.0, 0.0)
    for second in range(100):
        attitude = heading.attitude(float(second), rolling, None, None)
    assert heading.source is HeadingSource.UNKNOWN
    assert attitude.cov_enu_rad2[2, 2] == pytest.approx(UNKNOWN_YAW_VARIANCE)


def test_map_to_odom_pairs_the_poses_of_one_instant():
    odom = OdomPose(9.9, Pose3(Rot3.Yaw(0.7), np.array([120.0, -40.0, 0.0])))
    map_from_body = map_from_odom(body_of(NORTHBOUND, utc_s=10.0), odom) * odom.odom_from_body
    assert map_from_body.translation() == pytest.approx([0.0, -0.5, 0.0], abs=1e-6)
    assert map_from_body.rotation().yaw() == pytest.approx(math.pi / 2)


def test_autopilot_track_takes_up_jumps_slowly_and_owns_up_to_its_lag():
    track, frame = AutopilotTrack(correction_mps=0.5), MapFrame(DATUM)
    followed = []
    for step in range(800):
        utc_s, jumped = step / 40, step >= 40
        place = frame.to_geodetic(np.array([6.0 * jumped, 5.0 * utc_s, 0.0]))
        pose = replace(NORTHBOUND, lat_deg=place[0], lon_deg=place[1], height_m=place[2])
        attitude = Orientation(about_up(math.pi / 2 + jumped), pose.attitude_cov_enu_rad2)
        body = frame.body_state(utc_s, pose, attitude)
        followed.append(track.follow(body))
    steps_m = np.diff([state.position_m for state in followed], axis=0) - [0.0, 5 / 40, 0.0]
    turns_rad = np.diff([yaw_rad(state.map_from_body) for state in followed])
    assert np.linalg.norm(steps_m, axis=1).max() == pytest.approx(0.5 / 40, rel=0.01)
    assert np.abs(turns_rad).max() == pytest.approx(math.radians(5) / 40, rel=0.01)
    assert followed[40].pose_cov[0, 0] > 35
    assert followed[-1].position_m == pytest.approx(body.position_m)
    assert followed[-1].pose_cov == pytest.approx(body.pose_cov)
