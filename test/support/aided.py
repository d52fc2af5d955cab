"""Simulated position aids, run through the localizer beside a drive's or a walk's sensors."""

import heapq
import math

import numpy as np
from drives import START_S, Result

from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.geodesy import enu_from_ecef, to_ecef, to_geodetic
from ctxnav_ros.measurements import Tick
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.results import AidSource, PositionAid


def aid_at(truth, error_m=(0.0, 0.0), sigma_m=2.0, **parts):
    place = truth.lat_deg, truth.lon_deg
    moved_m = to_ecef(*place, truth.height_m) + np.array(error_m) @ enu_from_ecef(*place)[:2]
    lat_deg, lon_deg, _ = to_geodetic(moved_m)
    cov_m2 = sigma_m**2 * np.eye(2)
    return PositionAid(truth.utc_s, AidSource.PLACES, lat_deg, lon_deg, cov_m2, **parts)


def noisy_aids(
    world, times_s, sigma_m=2.0, wrong=lambda _: 0.0, heading_sigma_deg=math.nan, seed=0
):
    """Yield an aid at each time. `wrong(elapsed_s)` is added to its error, east and north."""
    rng = np.random.default_rng(seed)
    for elapsed_s in times_s:
        truth = world.truth_at(START_S + elapsed_s)
        yield aid_at(
            truth,
            rng.normal(0, sigma_m, 2) + wrong(elapsed_s),
            sigma_m,
            heading_deg=truth.heading_deg + heading_sigma_deg * rng.normal(),
            heading_sigma_deg=heading_sigma_deg,
        )


def during(start_s, end_s, error_m):
    return lambda elapsed_s: np.array(error_m) * (start_s <= elapsed_s < end_s)


def run_aided(world, aids, edit=lambda _, measurement: measurement, late_s=0.0, settings=None):
    """Return an estimate a second. `edit` is as in `run_drive`."""
    seconds = range(int(world.scenario.duration_s))
    pipeline, estimates = Pipeline(config_from_dotted(settings or {})), []
    arrivals = heapq.merge(
        ((each.utc_s, each) for each in world.measurements()),
        ((aid.utc_s + late_s, aid) for aid in aids),
        ((START_S + second, Tick(START_S + second)) for second in seconds),
        key=lambda pair: pair[0],
    )

    def measurements():
        for _, each in arrivals:
            if isinstance(each, PositionAid):
                pipeline.localizer.add_aid(each)
            elif isinstance(each, Tick):
                estimates.append(pipeline.localizer.tick(each.utc_s))
            elif edited := edit(each.utc_s - START_S, each):
                yield edited

    list(pipeline.run(measurements()))
    return Result(world, estimates, pipeline.localizer)
