"""What shows that a receiver's fixes have strayed, and what does not."""

import numpy as np
import pytest

from ctxnav_ros.geodesy import Plane
from ctxnav_ros.localizer.sensors.gnss.fix_noise import FixNoise
from ctxnav_ros.measurements import Fix


def followed(hz, error_m, lag_s=0.0):
    """Return the noise and the last scatter of a minute in which the speed swings."""
    plane, noise = Plane(48.0, 11.0), FixNoise()
    for time_s in np.arange(60 * hz) / hz:
        east_m, north_m, up_m = error_m(time_s)
        place = plane.to_geodetic(
            np.array([10 * time_s - 16 * np.cos(time_s / 3) + east_m, north_m])
        )
        velocity_mps = np.array([10 + 16 / 3 * np.sin((time_s - lag_s) / 3), 0, np.nan])
        scatter = noise.follow(time_s, Fix(*map(float, place), up_m, velocity_enu_mps=velocity_mps))
    return noise, scatter


@pytest.mark.parametrize("hz", [1, 10])
@pytest.mark.parametrize(
    ("error_m", "sigma_m"),
    [
        (lambda t: (0, 200 * (t >= 30), 0), 76),  # a leap that lasts
        (lambda t: (0, 0, 8 * max(t - 40, 0)), 30),  # a climb that no road has
        (lambda t: (0, 200 * (30 <= t < 31), 0), 0),  # a glitch
        (lambda t: (0, 200 * (30 <= t < 40), 0), 0),  # out and back again
        (lambda t: (0, 0, 100 * (t >= 30)), 0),  # another datum
        (lambda t: (0, 0, 1.2 * t), 0),  # a steep road
        (lambda _: (0, 0, np.nan), 0),
    ],
)
def test_only_a_lasting_leap_or_an_impossible_climb_counts(hz, error_m, sigma_m):
    assert followed(hz, error_m)[0].straying.sigma_m == pytest.approx(sigma_m, rel=0.15)


def test_a_velocity_that_lags_is_no_drift_of_the_position():
    assert followed(1, lambda _: (0, 0, 0), lag_s=0.8)[1].drift_mps < 0.05
    assert followed(1, lambda _: (0, 0, 0), lag_s=-0.8)[1].drift_mps > 0.4
