"""A robot among four beacons, 10 to 30 m away, for the example sensor."""

import math

import numpy as np
from range_beacons import Range

from benchmarks.writers.tables import save_table
from ctxnav_ros.config.files import config_from_dotted, config_yaml
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef, to_geodetic
from ctxnav_ros.measurements import Fix, GnssEpoch, Odometry

START_S = 1_717_243_200.0
ORIGIN = 48.0, 11.0, 500.0
RADIUS_M, SPEED_MPS = 5.0, 1.0
UNEVEN_M, LEVEL_M = (3.0, 1.0, 4.0, 2.0), (2.5, 2.5, 2.5, 2.5)


def geodetic(enu_m):
    return to_geodetic(to_ecef(*ORIGIN) + np.array(enu_m) @ enu_from_ecef(*ORIGIN[:2]))


def place_m(utc_s):
    """Return where the robot is on its circle, which it drives anticlockwise."""
    angle_rad = (utc_s - START_S) * SPEED_MPS / RADIUS_M
    return RADIUS_M * np.array([math.cos(angle_rad), math.sin(angle_rad), 0.0])


def error_m(utc_s, lat_deg, lon_deg):
    way_m = enu_from_ecef(*ORIGIN[:2]) @ (to_ecef(lat_deg, lon_deg, ORIGIN[2]) - to_ecef(*ORIGIN))
    return math.dist(way_m[:2], place_m(utc_s)[:2])


class Yard:
    def __init__(self, heights_m=UNEVEN_M, seed=0):
        level_m = (15, 2), (-4, 20), (-24, -3), (5, -18)
        self.beacons_m = np.column_stack([level_m, heights_m])
        self.rng = np.random.default_rng(seed)
        self.biases_m = self.rng.normal(0, 0.1, 4)

    def settings(self, **more):
        places = enumerate(self.beacons_m, 1)
        given = {f"beacons.{n}": list(geodetic(place)) for n, place in places} | more
        return {f"sources.uwb.{key}": v for key, v in ({"type": "range_beacons"} | given).items()}

    def config(self, **more):
        return config_from_dotted(self.settings(**more))

    def prior(self, off_m=20.0):
        """Return one vague fix at the start."""
        bearing_rad = self.rng.uniform(0, math.tau)
        wrong_m = off_m * np.array([math.cos(bearing_rad), math.sin(bearing_rad), 0.0])
        return GnssEpoch(START_S, Fix(*geodetic(place_m(START_S) + wrong_m), np.full(3, off_m)))

    def measurements(self, duration_s, hz=5, wheels=False, tag_m=(0.0, 0.0, 0.0)):
        """Yield ranges with 5 cm of noise to all beacons at once, and perhaps odometry."""
        for tick in range(1, int(duration_s * hz)):
            utc_s = START_S + tick / hz
            body_m = place_m(utc_s)
            left = -body_m / RADIUS_M
            axes = np.array([np.cross(left, (0, 0, 1)), left, (0, 0, 1)])
            if wheels:
                noise = self.rng.normal(0, 0.01, 2)
                yield Odometry(utc_s, SPEED_MPS + noise[0], SPEED_MPS / RADIUS_M + noise[1])
            ranges_m = np.linalg.norm(self.beacons_m - body_m - tag_m @ axes, axis=1)
            ranges_m += self.biases_m + self.rng.normal(0, 0.05, 4)
            for number, range_m in enumerate(ranges_m.tolist(), 1):
                yield Range(utc_s, number, range_m, "uwb")

    def save(self, folder, duration_s, **more):
        """Write a prior and the ranges as tables. Return the file of parameters beside them."""
        folder.mkdir()
        fix, header = self.prior().fix, "utc_s,lat_deg,lon_deg,height_m,sigma_east_m,sigma_north_m"
        save_table(folder / "fix.csv", header, [(START_S, fix.lat_deg, fix.lon_deg, 500, 20, 20)])
        rows = [(m.utc_s, m.beacon, m.range_m) for m in self.measurements(duration_s)]
        save_table(folder / "ranges.csv", "utc_s,beacon,range_m", rows)
        parameters = folder.with_name("uwb.yaml")
        parameters.write_text(config_yaml(self.config(**more)))
        return parameters
