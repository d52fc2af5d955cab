"""How raw signals are weighed: each is direct or reflected, with a prior from the context."""

import numpy as np

from ctxnav_ros.localizer.core.factor import Term
from ctxnav_ros.localizer.core.kernels import reflection_mixture
from ctxnav_ros.localizer.sensors.gnss.geometry import Sky
from ctxnav_ros.measurements import Array
from ctxnav_ros.results import Context, SatelliteWeights

_LOW_SATELLITE_SCALE = 3.0
_KEPT_SATELLITES = 8  # blocked signals are dropped only while this many satellites remain
_CLEAN_RANGE = (0.01, 0.85)  # a signal in line of sight may still carry a reflection
_CLEAN_ODDS = 0.25


class SignalTerm(Term):
    """One row per signal. A reflected rate is off either way, by about `tail`."""

    one_sided = False
    mixture = True  # False: `kernel` judges the misfits, and the context only scales its weights

    def __init__(
        self, sky: Sky, model: tuple[Array, Array], sigma: Array, news: float, tail: float = 0.0
    ) -> None:
        """Keep the usable rows. `news` is the share of their errors that earlier epochs lack."""
        jacobian, residual = model
        self._picked = picked = np.flatnonzero(np.isfinite(residual + sigma))
        super().__init__(jacobian[picked], residual[picked], sigma[picked])
        self._sky, self._direct_sigma, self._news, self._tail = sky, self.sigma, news, tail
        self._sats = [sky.signals.sats[row] for row in picked.tolist()]
        self._in_sight: Array | None = None
        self._clean: Array | None = None

    def apply(self, context: Context | None) -> None:
        """Set the priors and the admitted share; start the weights afresh from them."""
        super().apply(context)
        self.share = self._news
        if context is None:
            return
        by_sat = dict(zip(context.sats, context.los_probability.tolist(), strict=True))
        self._in_sight = in_sight = np.array([by_sat.get(sat, 0.5) for sat in self._sats])
        clean = in_sight * _CLEAN_ODDS / (1 - in_sight * (1 - _CLEAN_ODDS))
        self._clean = self.weight = np.clip(clean, *_CLEAN_RANGE)
        self.share = self._news * context.policy.weight
        low = self._sky.elevation_deg[self._picked] < context.policy.low_elevation_deg
        self.sigma = self._direct_sigma * np.where(low, _LOW_SATELLITE_SCALE, 1.0)

    def weigh(self) -> Array:
        """Return mixture weights, or without a context symmetric ones."""
        if self._clean is None:
            return super().weigh()
        if not self.mixture:
            return super().weigh() * self._clean / _CLEAN_RANGE[1]
        return reflection_mixture(
            self.misfit, self.width(), self._clean, self._tail, one_sided=self.one_sided
        )

    def trust(self) -> Array:
        """Return how far each misfit can be believed, from evidence other than itself."""
        prior = (
            (self.sigma.min() / self.sigma) ** 2 if self._in_sight is None else self._in_sight**2
        )
        return prior * self.share / self._news * (self.sigma / self.width()) ** 2


class RangeTerm(SignalTerm):
    """Pseudoranges. A reflection makes them long, never short."""

    one_sided = True

    def apply(self, context: Context | None) -> None:
        """Also drop the signals that are surely blocked, while geometry allows."""
        super().apply(context)
        if context is None or self._in_sight is None:
            return
        policy = context.policy
        self.sigma = self.sigma * policy.range_scale
        self._tail = policy.reflection_m
        kept = self._in_sight >= policy.drop_below
        if (
            len({sat for sat, keep in zip(self._sats, kept, strict=True) if keep})
            >= _KEPT_SATELLITES
        ):
            self.share = np.where(kept, self.share, 0.0)

    def satellite_weights(self) -> SatelliteWeights:
        """Return each satellite's weight, which is that of its best pseudorange."""
        sky = self._sky
        weight = np.zeros(len(sky.names))
        weight[self._picked] = self.weight * self.share / self._news
        best = {sky.signals.sats[row]: row for row in np.argsort(weight).tolist()}
        sats = tuple(sorted(best))
        picked = [best[sat] for sat in sats]
        return SatelliteWeights(
            sats, sky.elevation_deg[picked], sky.azimuth_deg[picked], weight[picked]
        )
