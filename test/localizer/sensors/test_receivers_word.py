"""How a receiver says that it solved a fix limits the trust that its sigma can buy."""

from dataclasses import replace

import numpy as np
import pytest
from drives import GNSS_ONLY, START_S, on, run_drive, without_fix
from ros_messages import ENCODER

from ctxnav_ros.config import Config
from ctxnav_ros.geodesy import Plane
from ctxnav_ros.measurements import Fix, FixQuality, GnssEpoch
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.ros.decoder import Decoder
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

TIGHT_M = np.array([0.014, 0.014, 0.02])


def floating(drift_s):
    """Return an edit to RTK that is float from 30 to 70 s, and drifts 0.8 m in that time."""
    drive = Drive(Scenario())

    def change(epoch):
        elapsed_s, truth = epoch.utc_s - START_S, drive.truth_at(epoch.utc_s)
        is_float = 30 <= elapsed_s < 70
        drift_m = 0.8 * min((elapsed_s - 30) / drift_s, 1) * is_float
        place = Plane(truth.lat_deg, truth.lon_deg).to_geodetic(drift_m * np.array([0.6, 0.8]))
        quality = FixQuality.RTK_FLOAT if is_float else FixQuality.RTK_FIXED
        return replace(epoch, fix=Fix(*place, truth.height_m, TIGHT_M, quality=quality))

    return on(GnssEpoch, change)


@pytest.mark.parametrize("drift_s", [5, 40])
@pytest.mark.parametrize("sensors", [{}, {"imu_hz": 0}, GNSS_ONLY])
@pytest.mark.parametrize("hz", [1, 5])
def test_rtk_float_that_drifts_under_a_tight_sigma_stays_within_the_bound(sensors, drift_s, hz):
    result = run_drive(floating(drift_s), gnss="fix", gnss_hz=hz, duration_s=75, **sensors)
    assert np.mean(result.errors_m(30, 70) > result.bounds_m(30, 70)) < 0.05
    assert result.bounds_m(30, 70).max() < 1.5
    assert result.errors_m(72).max() < 0.1
    assert result.bounds_m(72).max() < 0.15


@pytest.mark.parametrize(
    "quality", [FixQuality.DEAD_RECKONING, FixQuality.STANDALONE, FixQuality.DIFFERENTIAL]
)
def test_centimetres_are_not_believed_of_a_fix_that_is_not_rtk(quality):
    def change(epoch):
        return replace(epoch, fix=replace(epoch.fix, sigma_enu_m=TIGHT_M, quality=quality))

    result = run_drive(on(GnssEpoch, change), gnss="fix", duration_s=10, **GNSS_ONLY)
    assert result.bounds_m().min() > 3


def test_floats_drift_stays_in_the_bound_through_an_outage():
    edit = floating(5)
    result = run_drive(
        lambda s, each: on(GnssEpoch, without_fix, 40)(s, edit(s, each)), gnss="fix", duration_s=45
    )
    assert (result.errors_m(40) < result.bounds_m(40)).all()


def test_a_covariance_from_hdop_is_no_evidence_of_rtk_or_open_sky():
    decoder = Decoder(Config())

    def through_driver(epoch):
        message = ENCODER.fix(epoch.utc_s, replace(epoch.fix, sigma_enu_m=np.full(3, 0.07)))
        message.position_covariance = np.eye(3).ravel() * 0.07**2
        message.status.status, message.position_covariance_type = 1, 1
        return decoder.fix(message, epoch.utc_s)

    result = run_drive(on(GnssEpoch, through_driver), gnss="fix", duration_s=40, **GNSS_ONLY)
    assert (result.errors_m() < result.bounds_m()).all()
    assert ContextLabel.OPEN_SKY not in {each.context for each in result.estimates}
