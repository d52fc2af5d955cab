"""Robust weights: 1 keeps a measurement in full and 0 drops it."""

import math

import numpy as np

from ctxnav_ros.measurements import Array

_CAUCHY_SIGMAS = 2.0
_STRAY_SIGMAS = 4.0  # the width of the errors that are neither noise nor reflection
_STRAY_SHARE = 0.02
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


def cauchy(normalised: Array) -> Array:
    """Return Cauchy weights for misfits in standard deviations."""
    return 1 / (1 + (normalised / _CAUCHY_SIGMAS) ** 2)


def mixture(misfit: Array, width: Array, direct: Array, tail: float, one_sided: bool) -> Array:
    """Return weights under a mixture of direct signals and reflected ones.

    `width` is the standard deviation of a direct signal's misfit, and `direct` its prior
    probability. A reflection is off by about `tail`: late only for a range, either way for a rate.
    """
    z = misfit / width
    near = direct * np.exp(-0.5 * np.minimum(z * z, 200.0)) / (_ROOT_TWO_PI * width)
    reach = tail + width
    far = (1 - direct) / (reach * (1 + np.abs(misfit) / (2 * reach)) ** 3)
    far *= 0.5 + 0.5 * np.tanh(0.8 * z) if one_sided else 0.5
    stray_weight = 1 / (1 + (z / _STRAY_SIGMAS) ** 2)
    stray = _STRAY_SHARE * stray_weight / (math.pi * _STRAY_SIGMAS * width)
    pull = 2 / _STRAY_SIGMAS**2 * stray_weight
    return (near + stray * pull) / (near + far + stray)
