"""Simulated drives run through the pipeline, for the tests of the localizer."""

from dataclasses import dataclass, replace

import numpy as np

from ctxnav_ros.config.files import config_from_dotted
from ctxnav_ros.geodesy import heading_deg, wrapped_deg
from ctxnav_ros.localizer.localizer import Localizer
from ctxnav_ros.measurements import GnssEpoch
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario

START_S = Scenario().start_utc_s
GNSS_ONLY = {"imu_hz": 0, "wheel_hz": 0}


@dataclass
class Result:
    drive: Drive
    estimates: list
    localizer: Localizer

    def between(self, start_s=0.0, end_s=np.inf):
        return [each for each in self.estimates if start_s <= each.utc_s - START_S < end_s]

    def errors_m(self, *span):
        return np.array(
            [
                self.drive.truth_at(each.utc_s).error_m(each.pose.lat_deg, each.pose.lon_deg)
                for each in self.between(*span)
            ]
        )

    def rms_m(self, *span):
        return np.sqrt(np.mean(self.errors_m(*span) ** 2))

    def bounds_m(self, *span):
        return np.array([each.pose.hpl_m for each in self.between(*span)])

    def heading_errors_deg(self, *span):
        errors_deg = [
            heading_deg(each.pose.enu_from_body) - self.drive.truth_at(each.utc_s).heading_deg
            for each in self.between(*span)
        ]
        return np.abs(wrapped_deg(np.array(errors_deg)))


def run_drive(edit=lambda _, measurement: measurement, settings=None, **scenario):
    """Run a drive. `edit(elapsed_s, measurement)` may change a measurement, or drop it as None."""
    drive, pipeline = Drive(Scenario(**scenario)), Pipeline(config_from_dotted(settings or {}))
    edited = (edit(each.utc_s - START_S, each) for each in drive.measurements())
    estimates = [step.estimate for step in pipeline.run(filter(None, edited))]
    return Result(drive, estimates, pipeline.localizer)


def on(kind, change, start_s=0.0, end_s=np.inf):
    """Return an edit that applies `change` to the measurements of a kind within a span."""
    return lambda elapsed_s, each: (
        change(each) if isinstance(each, kind) and start_s <= elapsed_s < end_s else each
    )


def without_fix(epoch):
    return replace(epoch, fix=None)


RAW_ONLY = on(GnssEpoch, without_fix)
