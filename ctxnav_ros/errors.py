"""Errors that a user can act on. Each message is one line: the subject, the cause, the remedy."""

_MAPS_EXTRA = ("affine", "cryptography", "dask", "distributed", "pyogrio", "rasterio")


class CtxnavError(Exception):
    """Base of every expected failure."""


class InputError(CtxnavError):
    """A file, bag or stream cannot be used."""


class ConfigError(CtxnavError):
    """A parameter is unknown or has an impossible value."""


class SensorError(CtxnavError):
    """A measurement has no sensor, or a sensor does not keep to its interface."""


class SolverError(CtxnavError):
    """The graph could not be solved."""


def how_to_install(error: ModuleNotFoundError) -> str:
    """Return the remedy for a missing library of the `maps` extra. Raise the error of any other."""
    if error.name not in _MAPS_EXTRA:
        raise error
    return f"this needs {error.name}: in ctxnav's checkout, run pip install '.[maps]'"
