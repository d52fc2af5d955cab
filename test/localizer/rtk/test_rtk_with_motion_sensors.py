"""RTK beside an IMU and wheels, in the simulator: no real recording has them and a base."""

from dataclasses import replace

import numpy as np
import pytest
from drives import on, run_drive

from ctxnav_ros.measurements import GnssEpoch
from ctxnav_ros.results import Solution


def test_the_health_system_leaves_a_lap_alone():
    result = run_drive(base=True, seed=1, imu_hz=25)
    fixed = np.array([each.solution is Solution.FIXED for each in result.estimates])
    errors_m = result.errors_m()
    assert fixed[5:45].all()
    assert fixed[-8:].all()  # after the tunnel
    assert errors_m[fixed].max() < 0.1
    assert (errors_m < result.bounds_m()).all()
    assert not any(each.distrusted for each in result.estimates)
    assert result.localizer.restarts == 0


@pytest.mark.parametrize("seed", [2, 5])
def test_corrections_that_come_while_parked_in_a_canyon_are_used(seed):
    late = on(GnssEpoch, lambda epoch: replace(epoch, corrections=None), end_s=60)
    result = run_drive(
        late, base=True, seed=seed, start_s=50, stop_s=300, duration_s=170, imu_hz=25
    )
    assert result.errors_m(150).max() < 1
    assert result.bounds_m(160).max() < 0.85 * result.bounds_m(50, 60).min()
    assert not any(each.distrusted for each in result.estimates)
