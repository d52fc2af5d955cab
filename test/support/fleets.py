"""Small simulated fleets, and their maps made without a cluster."""

import numpy as np

from ctxnav_ros.io.outputs.rays import RAYS, Block, block_writer, find_runs, read_rays
from ctxnav_ros.maps.build.buildings import Jobs
from ctxnav_ros.maps.build.spool import Spool
from ctxnav_ros.maps.build.tiles import CORE, MARGIN, tiles_around
from ctxnav_ros.sim.city import City
from ctxnav_ros.sim.fleet import write_run
from ctxnav_ros.sim.scenario import Scenario

CITY = City(1)
((TILE, _),) = tiles_around(np.array([48.0]), np.array([11.0]))


def origin_at(east, north):
    """Return the place at these shares of the way across TILE."""
    lon_deg, lat_deg = TILE.degrees(MARGIN + CORE * np.array([east, north]))
    return lat_deg, lon_deg, 550.0


MIDDLE = origin_at(0.5, 0.5)


def write_fleet(folder, count, origin=MIDDLE, duration_s=90):
    runs = [folder / f"run {seed}" for seed in range(count)]
    for seed, run in enumerate(runs):
        write_run(run, CITY, Scenario(seed=seed, duration_s=duration_s, origin=origin))
    return runs


def rewrite(run, change):
    blocks = [Block(epochs.copy(), rays.copy()) for epochs, rays in read_rays(run / RAYS)]
    with block_writer(run / RAYS) as write:
        for block in blocks:
            change(*block)
            write(block)


def jobs_of(runs, folder, warm_start=None):
    folder.mkdir()
    return Jobs(Spool(find_runs(runs), folder, lambda _: None), warm_start)
