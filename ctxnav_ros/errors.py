"""Errors that a user can act on. Each message is one line: the subject, the cause, the remedy."""


class CtxnavError(Exception):
    """Base of every expected failure."""


class InputError(CtxnavError):
    """A file, bag or stream cannot be used."""


class ConfigError(CtxnavError):
    """A parameter is unknown or has an impossible value."""


class SolverError(CtxnavError):
    """The graph could not be solved."""
