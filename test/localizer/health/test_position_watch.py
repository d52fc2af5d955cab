"""Further sources of position against dead wheels, and against each other."""

import heapq
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
from beacons import START_S, Yard, error_m, geodetic, place_m

from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.measurements import Fix, GnssEpoch, Odometry
from ctxnav_ros.pipeline import Pipeline


def run(config, *streams):
    """Return the elapsed time, the error and the bound of each row."""
    steps = Pipeline(config).run(heapq.merge(*streams, key=attrgetter("utc_s")))
    poses = [(step.estimate.utc_s, step.estimate.pose) for step in steps]
    return np.transpose(
        [(s - START_S, error_m(s, p.lat_deg, p.lon_deg), p.hpl_m) for s, p in poses]
    )


def fixes(source, hz, sigma_m, north_m=0.0, from_s=0.0):
    for utc_s in (START_S + np.arange(from_s, 80, 1 / hz)).tolist():
        place = geodetic(place_m(utc_s) + np.array([0.0, north_m, 0.0]))
        yield GnssEpoch(utc_s, Fix(*place, np.full(3, sigma_m)), source=source)


def test_beacons_outvote_wheels_that_have_died(caplog):
    yard = Yard()
    measurements = (
        replace(each, forward_mps=0.0, yaw_rate_radps=0.0)
        if isinstance(each, Odometry) and each.utc_s > START_S + 30
        else each
        for each in yard.measurements(80, wheels=True)
    )
    elapsed_s, errors_m, bounds_m = run(yard.config(), measurements)
    assert "The odometry reads zero on the move" in caplog.text
    assert errors_m[elapsed_s > 45].max() < 0.3
    assert errors_m[errors_m > 1.1 * bounds_m].size <= 2  # until the ranges contradict


@pytest.mark.parametrize(("hz", "sigma_m", "north_m"), [(1, 1.5, 40), (10, 1.5, 40), (10, 0.02, 3)])
def test_two_receivers_that_disagree_are_both_named_and_both_covered(hz, sigma_m, north_m, caplog):
    config = config_from_dotted({"sources.rear.type": "fix"})
    rear = fixes("rear", hz, sigma_m, north_m, from_s=20.03)
    _, errors_m, bounds_m = run(config, fixes("gnss", 1, sigma_m), rear)
    assert "gnss and rear disagree on the position" in caplog.text
    assert (errors_m > bounds_m).mean() < 0.03


def test_multipath_on_a_plain_fix_does_not_widen_the_bound_of_beacons(caplog):
    yard = Yard()
    elapsed_s, errors_m, bounds_m = run(
        yard.config(), fixes("gnss", 1, 1.5, 10), yard.measurements(80)
    )
    assert "disagree on the position" in caplog.text
    assert errors_m[elapsed_s > 10].max() < 0.3
    assert bounds_m[elapsed_s > 10].max() < 1.0


def test_receivers_that_agree_draw_no_warning(caplog):
    config = config_from_dotted({"sources.rear.type": "fix"})
    _, _, bounds_m = run(config, fixes("gnss", 1, 1.5), fixes("rear", 5, 1.5, 1.0, from_s=0.03))
    assert not caplog.text
    assert np.median(bounds_m) < np.median(run(config, fixes("gnss", 1, 1.5))[2])
