"""One instant of the graph: its nominal state and the measurements that speak of it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ctxnav_ros.errors import SolverError
from ctxnav_ros.localizer.core.factor import Term, reweigh, settle
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.state import SIZE, Mode, State, Transition
from ctxnav_ros.localizer.motion.kinematic import Turn
from ctxnav_ros.localizer.sensors.aids import AidTerm
from ctxnav_ros.localizer.sensors.gnss.geometry import Sky
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context

_LOST_M = 500.0
DISTRUSTED = 0.5  # a policy weight


@dataclass(slots=True, eq=False)
class Keyframe:
    """The nominal state is the prediction; `error` and `covariance` are the estimate around it."""

    key: int
    transition: Transition
    previous_error: Array  # of the previous keyframe, as estimated when this one was predicted
    prior_covariance: Array
    interval: Interval
    turn: Turn | None
    earlier_support_s: float  # the previous keyframe's `supported_s`
    rival_m: Array = field(default_factory=lambda: np.zeros(3))  # where refused aids put the body
    terms: dict[str, Term] = field(default_factory=dict)
    sky: Sky | None = None
    context: Context | None = None
    error: Array = field(default_factory=lambda: np.zeros(SIZE))
    covariance: Array = field(init=False)
    supported_s: float = field(init=False)  # when something last measured or carried the position

    def __post_init__(self) -> None:
        """Start from the prediction."""
        self.covariance, self.supported_s = self.prior_covariance.copy(), self.earlier_support_s

    @property
    def nominal(self) -> State:
        """The state at which all factors are linearised."""
        return self.transition.state

    @property
    def utc_s(self) -> float:
        """The keyframe's time."""
        return self.nominal.utc_s

    @property
    def aids(self) -> list[AidTerm]:
        """The position aids, in the order of their arrival."""
        return [term for term in self.terms.values() if isinstance(term, AidTerm)]

    @property
    def has_trusted_gnss(self) -> bool:
        """Whether there is GNSS that the context does not warn of."""
        trusted = self.context is None or self.context.policy.weight >= DISTRUSTED
        return trusted and ("ranges" in self.terms or "fix" in self.terms)

    @property
    def is_carried(self) -> bool:
        """Whether a sensor measured the motion since the previous keyframe."""
        interval, mode = self.interval, self.nominal.mode
        return (
            mode is Mode.INERTIAL
            or "steps" in self.terms
            or (mode is Mode.PLANAR and interval.odometry is not None)
            or (interval.still_throughout and bool(interval.imu or interval.odometry))
        )

    def add(self, terms: Mapping[str, Term]) -> None:
        """Take in the terms that have any rows."""
        self.terms |= {name: term for name, term in terms.items() if len(term.residual)}

    def apply(self, context: Context | None) -> None:
        """Let a context set the priors and the admitted share of every term."""
        self.context = context
        for term in self.terms.values():
            term.apply(context)

    def settle(self) -> None:
        """Weigh the terms against the prediction and each other."""
        self.error, self.covariance = settle(list(self.terms.values()), self.prior_covariance)
        if not math.isfinite(self.error.sum() + self.covariance.sum() + self.nominal.values.sum()):
            raise SolverError("the solution is not finite")
        self.supported_s = self.utc_s if self._is_supported() else self.earlier_support_s

    def support(self, utc_s: float) -> None:
        """Note that a late measurement has located the keyframe of this time."""
        self.earlier_support_s = max(self.earlier_support_s, utc_s)
        self.supported_s = max(self.supported_s, utc_s)

    def reweigh(self) -> bool:
        """Weigh the terms against the smoothed estimate; tell whether that changed much."""
        return reweigh(list(self.terms.values()), self.error, self.covariance)

    def estimate(self) -> State:
        """Return the best state."""
        return self.nominal.corrected(self.error)

    def _is_supported(self) -> bool:
        located = any(
            np.any(self.terms[name].share) for name in self.terms.keys() & {"ranges", "fix"}
        ) or any(aid.admitted for aid in self.aids)
        return (located or self.is_carried) and bool(
            self.covariance[0, 0] + self.covariance[1, 1] < _LOST_M**2
        )
