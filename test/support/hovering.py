"""A UAV at 550 m with a heading of 60°, under a declination of 8°. GNSS ends after 30 s of 70."""

import numpy as np

from ctxnav_ros.measurements import Fix, GnssEpoch, ImuSample, MagneticField, Pressure
from ctxnav_ros.rotations import about_up


def hover(start_s=1_717_243_200.0):
    rng = np.random.default_rng(0)
    field_t = about_up(np.radians(-8 - 30)) @ [0, 20e-6, -44e-6]
    for tick in range(70 * 20):
        utc_s = start_s + tick / 20
        accel_mps2 = rng.normal([0, 0, 9.8 + 0.02 * (tick > 600)], 0.05)  # its bias shifts
        yield ImuSample(utc_s, accel_mps2, rng.normal(0, 0.002, 3))
        yield Pressure(utc_s, rng.normal(96_000, 3))
        yield MagneticField(utc_s, field_t)
        if tick % 20 == 0 and tick <= 600:
            yield GnssEpoch(utc_s, Fix(48.0, 11.0, 550.0))
