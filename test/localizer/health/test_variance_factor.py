"""The doubt of a position from ranges comes with its first epoch, and goes with its cause."""

from dataclasses import replace

import numpy as np
import pytest
from drives import GNSS_ONLY, RAW_ONLY, START_S, on, run_drive, without_fix

from ctxnav_ros.localizer.health import variance_factor
from ctxnav_ros.measurements import GnssEpoch

IN_A_CANYON = {"start_s": 60, "duration_s": 70, **GNSS_ONLY}


def widenings(monkeypatch, edit, **scenario):
    """Return the times, and each bound over what it is without the doubt of one spot."""
    doubted = run_drive(edit, {"context.enabled": False}, **IN_A_CANYON | scenario)
    monkeypatch.setattr(variance_factor, "_ONE_SPOT_FACTOR", 1.0)
    plain = run_drive(edit, {"context.enabled": False}, **IN_A_CANYON | scenario)
    rows = zip(doubted.estimates, plain.estimates, strict=True)
    return np.transpose(
        [(a.utc_s - START_S, a.pose.hpl_m / b.pose.hpl_m) for a, b in rows if a.pose]
    )


@pytest.mark.parametrize("hz", [0.2, 1])
def test_the_first_position_is_doubted_and_travel_ends_that_at_any_rate(hz, monkeypatch):
    _, widening = widenings(monkeypatch, RAW_ONLY, gnss_hz=hz)
    assert widening[0] == pytest.approx(2)
    assert widening[-5:] == pytest.approx(1, abs=0.02)


def test_the_first_position_after_an_outage_is_doubted(monkeypatch):
    def edit(elapsed_s, epoch):
        return None if 30 <= elapsed_s < 50 else without_fix(epoch)

    elapsed_s, widening = widenings(monkeypatch, edit)
    assert widening[elapsed_s < 30][-1] < 1.1
    assert widening[elapsed_s >= 50][0] > 1.8


def test_the_doubt_ends_when_fixes_take_over(monkeypatch):
    edit = on(GnssEpoch, lambda epoch: replace(epoch, signals=None), 2)
    assert widenings(monkeypatch, edit)[1][-1] < 1.02
