"""Further sources of the built-in types, beside the ones that need no configuration."""

import heapq
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
from drives import START_S, Result
from hovering import hover
from ros_messages import assert_equal, read

from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.evaluation import errors_and_bounds_m
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef, to_geodetic
from ctxnav_ros.io.formats.bag.writer import write_bag
from ctxnav_ros.io.tracks import Track, read_track
from ctxnav_ros.measurements import Fix, GnssEpoch, MagneticField, Mounting, Odometry, Pressure
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.rotations import about_up
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

VISUAL = {"sources.visual.type": "twist"}
REAR, REAR_M = {"sources.rear.type": "fix"}, np.array([-1.5, 0.4, 0.0])
AIR = {"platform": "aerial", "sources.spare.type": "barometer", "sources.mast.type": "magnetometer"}


@pytest.fixture(scope="module")
def drive():
    return Drive(Scenario(duration_s=120, imu_hz=0))


def merged(*streams):
    return list(heapq.merge(*streams, key=attrgetter("utc_s")))


def run(settings, world, *streams):
    pipeline = Pipeline(config_from_dotted(settings))
    estimates = [step.estimate for step in pipeline.run(merged(*streams))]
    assert pipeline.localizer.restarts == 0
    return Result(world, estimates, pipeline.localizer)


def second_odometry(drive, scale=1.0):
    wheels = (each for each in drive.measurements() if isinstance(each, Odometry))
    return [replace(m, forward_mps=m.forward_mps * scale, source="visual") for m in wheels]


def rear_fixes(drive, north_m=lambda _: 0.0):
    """Yield a second antenna's RTK fixes, at 4 Hz and out of step with the main receiver."""
    for elapsed_s in np.arange(0.11, 119, 0.25).tolist():
        truth = drive.truth_at(START_S + elapsed_s)
        lever_m = about_up(np.radians(90 - truth.heading_deg)) @ REAR_M + (0, north_m(elapsed_s), 0)
        place = truth.lat_deg, truth.lon_deg, truth.height_m
        antenna = to_geodetic(to_ecef(*place) + lever_m @ enu_from_ecef(*place[:2]))
        yield GnssEpoch(truth.utc_s, Fix(*antenna, np.full(3, 0.02)), source="rear")


def test_each_odometry_gets_its_own_scale(drive):
    found = run(VISUAL, drive, drive.measurements(), second_odometry(drive, 1.06))
    scales = found.localizer.calibration()
    assert scales["odometry_scale"] / scales["visual_scale"] == pytest.approx(1.06, abs=0.005)


def test_a_second_odometry_carries_the_track_when_the_first_and_gnss_have_stopped(drive):
    first = [each for each in drive.measurements() if each.utc_s < START_S + 70]
    result = run(VISUAL, drive, first, second_odometry(drive))
    assert len(result.between(70)) >= 49
    assert result.errors_m(70).max() < 8
    assert (result.errors_m(70) < result.bounds_m(70)).all()


def test_an_odometry_that_lies_is_named_and_the_other_stays(drive, caplog):
    lying = [
        replace(each, forward_mps=each.forward_mps + 5.0 * (each.utc_s > START_S + 50))
        for each in second_odometry(drive)
    ]
    result = run(VISUAL, drive, drive.measurements(), lying)
    assert "contradict the odometry visual;" in caplog.text
    assert "contradict the odometry;" not in caplog.text
    assert result.rms_m(50) < 1.2 * run({}, drive, drive.measurements()).rms_m(50)


@pytest.mark.parametrize("from_transforms", [False, True])
def test_a_second_receiver_is_fused_at_its_own_place_and_time(drive, from_transforms):
    settings = REAR if from_transforms else REAR | {"sources.rear.position_body_m": list(REAR_M)}
    mounting = [Mounting(START_S - 1, source_body_m={"rear": REAR_M})] * from_transforms
    result = run(settings, drive, mounting, drive.measurements(), rear_fixes(drive))
    assert result.rms_m(40) < 0.1
    assert (result.errors_m(1) < result.bounds_m(1)).mean() > 0.98


def test_a_second_receiver_can_be_the_only_one(drive):
    wheels = (each for each in drive.measurements() if isinstance(each, Odometry))
    settings = REAR | {"sources.rear.position_body_m": list(REAR_M)}
    result = run(settings, drive, wheels, rear_fixes(drive))
    assert len(result.estimates) >= 118
    assert result.rms_m(40) < 0.1
    assert (result.errors_m(1) < result.bounds_m(1)).mean() > 0.98


def flown():
    for each in hover():
        yield each
        if isinstance(each, Pressure):
            yield replace(each, pressure_pa=each.pressure_pa - 400, source="spare")
        if isinstance(each, MagneticField):
            yield replace(each, source="mast")


def test_a_second_barometer_and_magnetometer_serve_when_the_first_ones_stop():
    first = ("barometer", "magnetometer")
    measurements = [m for m in flown() if m.source not in first or m.utc_s < 1_717_243_200.5]
    pose = run(AIR | {"imu.declination_deg": 8}, None, measurements).estimates[-1].pose
    assert pose.height_m == pytest.approx(550, abs=1)
    assert pose.enu_from_body[:2, 0] == pytest.approx([np.cos(np.pi / 6), 0.5], abs=0.04)


def test_every_source_comes_back_from_a_bag_under_its_name(drive, tmp_path):
    mounting = Mounting(START_S, source_body_m={"rear": REAR_M})
    driven = merged([mounting], drive.measurements(), second_odometry(drive), rear_fixes(drive))
    for name, settings, sent in (("car", VISUAL | REAR, driven), ("uav", AIR, list(flown()))):
        config = config_from_dotted(settings)
        write_bag(tmp_path / name, sent, config)
        received = read(tmp_path / name, config=config)
        for source in {getattr(each, "source", "gnss") for each in sent} - {"gnss", "rear"}:
            streams = (
                [m for m in each if getattr(m, "source", 0) == source] for each in (received, sent)
            )
            actual, expected = streams
            assert len(actual) == len(expected) > 100
            if isinstance(expected[0], Odometry):  # a bag cannot leave its sigma unstated
                expected = [replace(each, speed_sigma_mps=0.05) for each in expected]
            assert_equal(actual[-20:], expected[-20:])
    received = read(tmp_path / "car", config=config_from_dotted(VISUAL | REAR))
    assert sum(getattr(each, "source", 0) == "rear" for each in received) == 476
    mountings = [each for each in received if isinstance(each, Mounting)]
    np.testing.assert_equal(mountings[-1].source_body_m, {"rear": REAR_M})


@pytest.mark.parametrize("fault", ["frozen", "slow"])
def test_beside_fixes_alone_a_poor_second_odometry_does_not_break_the_bound(data_dir, fault):
    folder = data_dir / "gnss/berlin"
    driven = merged(read(folder / "fix.csv"), read(folder, Odometry))
    wheels = [replace(each, source="visual") for each in driven if isinstance(each, Odometry)]
    frozen = [replace(wheels[min(n, 1500)], utc_s=m.utc_s) for n, m in enumerate(wheels)]
    found = run(VISUAL, None, driven, frozen[::5] if fault == "frozen" else wheels[::50]).estimates
    rows = [(e.utc_s, e.pose.lat_deg, e.pose.lon_deg, e.pose.height_m, e.pose.hpl_m) for e in found]
    errors_m, bounds_m = errors_and_bounds_m(
        Track(*np.transpose(rows)), read_track(folder / "truth.csv")
    )
    assert (errors_m > bounds_m).mean() < 0.02
    assert np.sqrt(np.nanmean(errors_m**2)) < (8.5 if fault == "frozen" else 5.9)
