"""A pedestrian's steps in the localizer node."""

from robot import Robot, errors_m, stamp

from ctxnav_ros.sim.walk import Walk, WalkScenario


def test_steps_carry_the_node_through_an_outage(ros, tmp_path):
    config = tmp_path / "walker.yaml"
    config.write_text("platform: pedestrian\n")
    ros.launch("ctxnav.launch.xml", only=["localizer"], config=config, use_sim_time="true")
    robot = Robot(ros, clock=True)
    ros.diagnostic("localizer: /imu/data", lambda status: "has a publisher" in status.message)

    walk = Walk(WalkScenario(seed=1, duration_s=55, gnss_s=30, imu_hz=25))
    robot.play(walk.measurements())
    end_s = walk.start_utc_s + 53
    ros.wait(lambda: stamp(robot.fixes[-1]) > end_s, "gps/filtered at the end of the outage")
    assert robot.statuses[-1].heading_known
    assert errors_m(walk, robot.fixes[-1:]) < 8.0
