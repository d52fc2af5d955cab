"""The motion gate: still or moving? In doubt, moving, for a false standstill costs far more."""

import math

from ctxnav_ros.config import Config
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import ImuSample, Odometry
from ctxnav_ros.motion.inertial import MAX_GAP_S, Block, ImuWindow, Rest
from ctxnav_ros.motion.witness import SpeedWitness
from ctxnav_ros.results import MotionState

_REPORT_S = 0.19


class MotionGate:
    """Declares a standstill when the IMU is quiet and a speed confirms it."""

    def __init__(self, config: Config) -> None:
        motion = config.motion
        self._settle_s = motion.settle_s
        self._aerial = config.platform == "aerial"
        self._imu = ImuWindow(motion.settle_s)
        self._wheel = SpeedWitness(motion.still_speed_mps / 4, motion.settle_s, timeout_s=1.2)
        self._gnss = SpeedWitness(motion.still_speed_mps, motion.settle_s, timeout_s=1.5)
        self._rest: Rest | None = None
        self._utc_s = -math.inf
        self._reported = MotionState(-math.inf, still=False, from_imu=False, speed_mps=math.nan)

    def add_imu(self, sample: ImuSample) -> MotionState | None:
        """Take in an IMU sample."""
        block = self._imu.add(sample)
        if block is None:
            return None
        self._judge_imu(sample.utc_s, block)
        return self._report(sample.utc_s)

    def add_odometry(self, odometry: Odometry) -> MotionState | None:
        """Take in a wheel or other odometry velocity."""
        parts = (odometry.forward_mps, odometry.left_mps, odometry.up_mps)
        if not math.isnan(odometry.forward_mps):
            speed_mps = math.hypot(*(part for part in parts if not math.isnan(part)))
            self._wheel.add(odometry.utc_s, speed_mps, 0.0)
        return self._report(odometry.utc_s)

    def add_indicators(self, indicators: GnssIndicators) -> MotionState | None:
        """Take in the GNSS speed."""
        if not math.isnan(indicators.speed_mps):
            self._gnss.add(indicators.utc_s, indicators.speed_mps, indicators.speed_sigma_mps)
        return self._report(indicators.utc_s)

    def _judge_imu(self, utc_s: float, block: Block) -> None:
        witnesses = [w for w in (self._wheel, self._gnss) if w.fresh(utc_s)]
        if not self._imu.full or any(w.moving for w in witnesses):
            self._rest = None
        elif self._rest is not None:
            speed_mps, angle_rad = self._rest.add(block)
            if speed_mps > 0.06 or angle_rad > 0.008:
                self._rest = None
        elif any(w.stopped for w in witnesses):
            seen = self._imu.agitation()
            rate_radps = math.hypot(*seen.mean[3:].tolist())
            if seen.sway_mps < 0.03 and seen.rock_rad < 0.003 and rate_radps < 0.03:
                self._rest = Rest(seen.mean, self._settle_s)

    def _report(self, utc_s: float) -> MotionState | None:
        utc_s = self._utc_s = max(utc_s, self._utc_s)
        witnesses = [w for w in (self._wheel, self._gnss) if w.fresh(utc_s)]
        from_imu = utc_s - self._imu.utc_s <= MAX_GAP_S
        if any(w.moving for w in witnesses):
            still = False
        elif from_imu:
            still = self._rest is not None
        else:
            still = not self._aerial and any(w.stopped for w in witnesses)
        last = self._reported
        if (still, from_imu) == (last.still, last.from_imu) and utc_s - last.utc_s < _REPORT_S:
            return None
        speed_mps = witnesses[0].speed_mps if witnesses else math.nan
        self._reported = MotionState(utc_s, still, from_imu, speed_mps)
        return self._reported
