"""Runs in a simulated city, written straight as `ctxnav run` would store them.

No receiver and no localizer run here, so an hour of driving takes a fraction of a second.
"""

from pathlib import Path

import numpy as np

from ctxnav_ros import geodesy
from ctxnav_ros.gnss.quality.coverage import HORIZON_DEG
from ctxnav_ros.io.outputs.rays import BLOCK_EPOCHS, EPOCH, RAY, RAYS, Block, block_writer
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.sim.city import City
from ctxnav_ros.sim.route import Motion
from ctxnav_ros.sim.scenario import Scenario
from ctxnav_ros.sim.world import Site, Sky

_SIGMA_ENU_M = (2.0, 2.0, 4.0)
_ERRORS_LAST_S = 30.0
_OPEN_SKY_DBHZ = 45.0
_DIRECT_DROP_DB, _REFLECTED_DROP_DB = (0.0, 2.5), (12.0, 4.0)  # mean and standard deviation
_REFLECTED_SHARE = 0.5  # of the blocked signals; the others are not received


def write_run(folder: Path, city: City, scenario: Scenario) -> None:
    """Write the rays of one robot that laps a tour. Its poses are the true ones plus noise."""
    rng = np.random.default_rng(scenario.seed)
    route, sky, site = city.tour(rng), Sky(scenario.systems, rng), Site(scenario.origin)
    elapsed_s = np.arange(0.0, scenario.duration_s, 1 / scenario.gnss_hz)
    knots_s = np.arange(0.0, scenario.duration_s + _ERRORS_LAST_S, _ERRORS_LAST_S)
    errors_m = np.column_stack(
        [
            np.interp(elapsed_s, knots_s, rng.normal(0, sigma, len(knots_s)))
            for sigma in _SIGMA_ENU_M
        ]
    )
    folder.mkdir(parents=True)
    with block_writer(folder / RAYS) as write:
        for first in range(0, len(elapsed_s), BLOCK_EPOCHS):
            part = slice(first, first + BLOCK_EPOCHS)
            time_s = scenario.start_s + elapsed_s[part]
            motion = route.motion_at(time_s)
            antenna_m = motion.point_enu_m(np.array(scenario.antenna_body_m))
            block = _observe(city, site, sky, time_s, antenna_m, rng)
            block.epochs["utc_s"] = scenario.start_utc_s + elapsed_s[part]
            _locate(block, site, antenna_m + errors_m[part], motion)
            write(block)


def _observe(
    city: City, site: Site, sky: Sky, time_s: Array, antenna_m: Array, rng: np.random.Generator
) -> Block:
    sats_m = np.concatenate([sky.states_ecef(at_s)[0] for at_s in time_s])
    _, directions = site.sight_lines(np.zeros(3), sats_m)
    elevation_deg, azimuth_deg = geodesy.elevation_azimuth_deg(directions)
    up = np.flatnonzero(elevation_deg > HORIZON_DEG)
    epoch, sat = np.divmod(up, len(sky.sats))
    direct = np.isinf(city.blocks.first_hit_m(antenna_m[epoch], directions[up]))
    drop_db = rng.normal(*np.where(direct[:, None], _DIRECT_DROP_DB, _REFLECTED_DROP_DB).T)
    heard = direct | (rng.random(len(up)) < _REFLECTED_SHARE)

    block = Block(np.zeros(len(time_s), EPOCH), np.zeros(len(up), RAY))
    block.epochs["ray_count"] = np.bincount(epoch, minlength=len(time_s))
    block.rays["sat"] = sky.sats[sat]
    block.rays["elevation_deg"], block.rays["azimuth_deg"] = elevation_deg[up], azimuth_deg[up]
    block.rays["cn0_dbhz"] = np.where(heard, _OPEN_SKY_DBHZ - drop_db, 0.0)
    block.rays["cn0_drop_db"] = np.where(heard, drop_db, np.nan)
    return block


def _locate(block: Block, site: Site, estimate_m: Array, motion: Motion) -> None:
    epochs = block.epochs
    epochs["lat_deg"], epochs["lon_deg"], epochs["height_m"] = site.geodetics(estimate_m)
    epochs["sigma_enu_m"], epochs["hpl_m"] = _SIGMA_ENU_M, 3 * _SIGMA_ENU_M[0]
    epochs["speed_mps"], epochs["fix_sigma_m"], epochs["has_gnss"] = motion.speed_mps, np.nan, True
    epochs["context"] = [label is ContextLabel.URBAN_CANYON for label in ContextLabel]
