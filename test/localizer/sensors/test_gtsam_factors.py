"""GTSAM's own factors, and custom ones, handed in as measurements."""

import heapq
from operator import attrgetter

import gtsam
import numpy as np
import pytest
from drives import START_S, Result
from gtsam.symbol_shorthand import L, N, V, X

from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.errors import SensorError
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef
from ctxnav_ros.localizer.sensors.gtsam_factors import GtsamMeasurement
from ctxnav_ros.measurements import GnssEpoch
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

TIMES_S = START_S + np.arange(0.13, 49, 0.5)


def sigmas(*values):
    return gtsam.noiseModel.Diagonal.Sigmas(np.array(values))


class World:
    """A drive, in a local frame at its start."""

    def __init__(self, **scenario):
        self.drive = Drive(Scenario(duration_s=50, **scenario))
        start = self.drive.truth_at(START_S)
        self.origin = start.lat_deg, start.lon_deg, start.height_m

    def ecef_m(self, utc_s):
        truth = self.drive.truth_at(utc_s)
        return to_ecef(truth.lat_deg, truth.lon_deg, truth.height_m)

    def place_m(self, utc_s):
        return enu_from_ecef(*self.origin[:2]) @ (self.ecef_m(utc_s) - to_ecef(*self.origin))

    def pose(self, utc_s):
        yaw_rad = np.radians(90 - self.drive.truth_at(utc_s).heading_deg)
        return gtsam.Pose3(gtsam.Rot3.Yaw(yaw_rad), self.place_m(utc_s))

    def run(self, make, gnss_s=0.0, settings=None):
        """Run with GNSS for the first seconds only, and with the factors made for each time."""
        sensed = (
            each
            for each in self.drive.measurements()
            if not isinstance(each, GnssEpoch) or each.utc_s < START_S + gnss_s
        )
        made = (each for utc_s in TIMES_S.tolist() for each in make(self, utc_s))
        pipeline = Pipeline(config_from_dotted(settings or {}))
        steps = pipeline.run(heapq.merge(sensed, made, key=attrgetter("utc_s")))
        result = Result(self.drive, [step.estimate for step in steps], pipeline.localizer)
        assert result.localizer.restarts == 0
        return result


def pose_prior(world, utc_s):
    prior = gtsam.PriorFactorPose3(X(7), world.pose(utc_s), sigmas(0.05, 0.05, 0.02, 0.1, 0.1, 0.1))
    yield GtsamMeasurement(utc_s, prior, world.origin)


def gps_in_ecef(world, utc_s):
    yield GtsamMeasurement(
        utc_s, gtsam.GPSFactor2(N(0), world.ecef_m(utc_s), sigmas(0.1, 0.1, 0.1))
    )


def ranges_to_landmarks(world, utc_s):
    for way_m in ([20.0, 0, 5], [-10.0, 15, 8], [-5.0, -20, 3], [5.0, 5, 20]):
        landmark = gtsam.Values()
        landmark.insert(L(1), world.place_m(utc_s) + way_m)
        factor = gtsam.RangeFactor3D(X(0), L(1), np.linalg.norm(way_m), sigmas(0.1))
        yield GtsamMeasurement(utc_s, factor, world.origin, landmark)


def custom_position(world, utc_s):
    def error(factor, values, jacobians):
        pose = values.atPose3(factor.keys()[0])
        if jacobians is not None:
            jacobians[0] = np.hstack([np.zeros((3, 3)), pose.rotation().matrix()])
        return pose.translation() - world.place_m(utc_s)

    factor = gtsam.CustomFactor(sigmas(0.1, 0.1, 0.1), [0], error)
    yield GtsamMeasurement(utc_s, factor, world.origin)


@pytest.mark.parametrize("sensors", [{}, {"imu_hz": 0}, {"imu_hz": 0, "wheel_hz": 0}], ids=str)
@pytest.mark.parametrize(
    ("make", "gnss_s"),
    [(pose_prior, 0), (gps_in_ecef, 0), (custom_position, 0), (ranges_to_landmarks, 1)],
)
def test_a_factor_holds_the_track_without_gnss_however_much_attitude_is_known(
    make, gnss_s, sensors
):
    result = World(**sensors).run(make, gnss_s)
    assert len(result.between(5)) >= 44
    assert result.rms_m(5, 49) < 0.25
    assert (result.errors_m(5, 49) < result.bounds_m(5, 49)).mean() > 0.95


def test_a_factor_on_the_velocity_carries_the_track():
    def velocity(world, utc_s):
        velocity_mps = (world.place_m(utc_s + 0.01) - world.place_m(utc_s - 0.01)) / 0.02
        prior = gtsam.PriorFactorVector(V(0), velocity_mps, sigmas(0.02, 0.02, 0.02))
        yield GtsamMeasurement(utc_s, prior, world.origin)

    world = World(imu_hz=0, wheel_hz=0)
    assert np.linalg.norm(world.place_m(START_S + 49) - world.place_m(START_S + 10)) > 150
    assert world.run(velocity, gnss_s=10).errors_m(10, 49).max() < 5


def test_a_wrong_factor_is_outweighed_like_any_other():
    def now_and_then_wrong(world, utc_s):
        off_m = 15.0 * (round(utc_s * 2) % 7 == 0 and utc_s > START_S + 5)
        factor = gtsam.GPSFactor(X(0), world.place_m(utc_s) + off_m, sigmas(0.1, 0.1, 0.1))
        yield GtsamMeasurement(utc_s, factor, world.origin)

    assert World().run(now_and_then_wrong).errors_m(5, 49).max() < 0.5


@pytest.mark.parametrize(
    ("factor", "cause"),
    [
        (gtsam.BetweenFactorPose3(X(0), X(1), gtsam.Pose3(), sigmas(*[1.0] * 6)), "2 free keys"),
        (gtsam.PriorFactorPose2(X(0), gtsam.Pose2(), sigmas(1.0, 1.0, 1.0)), "Pose3 as X"),
        (gtsam.GPSFactor(X(0), np.zeros(3), sigmas(1.0, 1.0, 0.0)), "sigma of zero"),
    ],
)
def test_a_factor_that_does_not_fit_the_body_is_refused_at_once(factor, cause):
    with pytest.raises(SensorError, match=cause):
        Pipeline(config_from_dotted({})).localizer.add(GtsamMeasurement(START_S, factor))


def test_a_robust_noise_model_starts_a_track_and_a_nan_is_counted():
    def robust(world, utc_s):
        noise = gtsam.noiseModel.Robust(
            gtsam.noiseModel.mEstimator.Tukey(3.0), sigmas(0.1, 0.1, 0.1)
        )
        yield GtsamMeasurement(utc_s, gtsam.GPSFactor(X(0), world.ecef_m(utc_s), noise))
        yield GtsamMeasurement(utc_s, gtsam.GPSFactor(X(0), np.full(3, np.nan), noise))

    result = World().run(robust)
    assert result.rms_m(5, 49) < 0.25
    assert result.localizer.refused == {"factors samples that are not finite": len(TIMES_S)}
