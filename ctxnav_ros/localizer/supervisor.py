"""What happens between two keyframes: the health checks, and then the alignment."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.alignment.aligner import Aligner
from ctxnav_ros.localizer.alignment.walker import WalkAligner
from ctxnav_ros.localizer.core.factor import Factor
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.sensor import Sensor
from ctxnav_ros.localizer.core.state import Mode
from ctxnav_ros.localizer.core.transition import Transition
from ctxnav_ros.localizer.health.aid_watch import AidWatch
from ctxnav_ros.localizer.health.path_watch import PathWatch
from ctxnav_ros.localizer.health.position_watch import PositionWatch
from ctxnav_ros.localizer.health.recovery import Recovery
from ctxnav_ros.localizer.health.stall import StallWatch
from ctxnav_ros.localizer.health.variance_factor import VarianceFactor
from ctxnav_ros.localizer.sensors.aids import AidFactor
from ctxnav_ros.localizer.sensors.constraints import Constraints
from ctxnav_ros.localizer.sensors.gnss.fix_factor import FixFactor
from ctxnav_ros.localizer.sensors.gtsam_factors import GtsamFactors
from ctxnav_ros.measurements import Array

_FINE_M = 1.0  # GNSS without corrections gives no smaller level sigma


class Supervisor:
    """Inflates or resets an estimate that has diverged, and finds its attitude."""

    def __init__(self, config: Config, sensors: Sequence[Sensor]) -> None:
        self._sensors, self._wheeled = sensors, PLATFORMS[config.platform].wheeled
        self._wheels = next(each for each in sensors if isinstance(each, Constraints)).non_holonomic
        self._recovery, self._stall_watch = Recovery(wheeled=self._wheeled), StallWatch()
        self.aid_watch = AidWatch()
        factors = (each.name for each in sensors if isinstance(each, GtsamFactors))
        self._position_watch = PositionWatch({*config.sources, *factors})
        self._range_fit, self._path_watch = VarianceFactor(), PathWatch()
        self._aligner, self._walk_aligner = Aligner(config), WalkAligner()

    def is_paused(self, utc_s: float) -> bool:
        """Tell whether no turn is to be believed, and nothing aligned, after a divergence."""
        return utc_s <= self._recovery.paused_until_s

    def rival_m(self, keyframe: Keyframe) -> Array:
        """Return the way to where else the body may be, by refused aids or a refused source."""
        rivals = self.aid_watch.rival_m, self._position_watch.rival_m(keyframe)
        return max(rivals, key=lambda gap_m: math.hypot(*gap_m[:2]))

    def variance_factor(self, keyframe: Keyframe) -> float:
        """Return by how much an unfinished keyframe understates its position's variance."""
        if _is_fine(keyframe):
            return 1.0
        return max(self._range_fit.of(keyframe), self._path_watch.factor)

    def update(self, keyframe: Keyframe, new: list[Factor], change: Transition, rig: Rig) -> Rig:
        """Enter into `change` what a finished keyframe and the new factors tell. Return the rig."""
        aids = [factor for factor in new if isinstance(factor, AidFactor)]
        keyframe.variance_factor, fine = self.variance_factor(keyframe), _is_fine(keyframe)
        self._range_fit.learn(keyframe, fine=fine)
        self._path_watch.learn(keyframe, fine=fine)
        inertial = keyframe.nominal.has_tilt
        sliding = inertial and not self._wheels.holds
        claim, disputed = self._position_watch.update(keyframe), self._position_watch.disputed
        diverged = self._recovery.update(
            keyframe, change, claim, sliding=sliding, disputed=disputed
        )
        if self._stall_watch.update(keyframe, change, claim):
            for sensor in self._sensors:
                sensor.refute_rest(keyframe.interval)
            self._walk_aligner.give_up(change)
        if self.aid_watch.update(keyframe, aids, change) or diverged:
            change.state.mode = Mode.KINEMATIC
            self._walk_aligner.give_up(change)
            self._aligner = self._aligner.successor()
            self._wheels.forget()  # the attitude that contradicted them is gone
            if diverged and inertial and self._wheeled:  # a given mounting may be what is wrong
                rig = replace(rig, body_from_imu=None)
        if not self.is_paused(keyframe.utc_s):
            self._aligner.update(keyframe, aids, change, rig)
            self._walk_aligner.update(keyframe, aids, change)
        return rig


def _is_fine(keyframe: Keyframe) -> bool:
    """Tell whether a better source than plain GNSS holds the position."""
    if (fix := keyframe.find(FixFactor)) and fix.corrected:
        return True
    return bool(keyframe.level_variance_m2 < _FINE_M**2)
