"""Keeps the warnings that readers and stages log, so that they can be shown with the results."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_MAX_WARNINGS = 50


class _Keeper(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self.messages and len(self.messages) < _MAX_WARNINGS:
            self.messages.append(message)


@contextmanager
def kept_warnings(*, shown: bool = True) -> Iterator[list[str]]:
    """Yield a list that fills with each distinct warning. Unless `shown`, they go only there."""
    logger, keeper = logging.getLogger("ctxnav_ros"), _Keeper()
    propagated, logger.propagate = logger.propagate, shown
    logger.addHandler(keeper)
    try:
        yield keeper.messages
    finally:
        logger.removeHandler(keeper)
        logger.propagate = propagated
