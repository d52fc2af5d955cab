"""The barometer and the magnetometer on their topics."""

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from hovering import hover
from robot import Robot, yaw_deg


def test_a_hovering_uav_uses_both_and_misses_them_only_once_they_have_spoken(ros, tmp_path):
    config = tmp_path / "uav.yaml"
    config.write_text("platform: aerial\nimu: {declination_deg: 8}\n")
    ros.launch("ctxnav.launch.xml", only=["localizer"], config=config, use_sim_time="true")
    reports = ros.collect(DiagnosticArray, "/diagnostics")
    robot = Robot(ros, clock=True)
    ros.diagnostic("localizer: /imu/data", lambda status: "has a publisher" in status.message)
    ros.wait(lambda: reports, "the diagnostics")
    assert not any(topic in str(reports) for topic in ("/pressure", "/imu/mag"))

    flown = list(hover())
    robot.play(flown)
    pose = robot.await_pose(flown[-1].utc_s - 1)
    assert yaw_deg(pose) == pytest.approx(30, abs=2)
    assert robot.statuses[-1].heading_known
    assert robot.fixes[-1].altitude == pytest.approx(550, abs=1)
    for topic in ("/pressure", "/imu/mag"):
        ros.diagnostic(f"localizer: {topic}", lambda status: "has been silent" in status.message)
