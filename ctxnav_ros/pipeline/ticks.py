"""When an estimate is due although no GNSS epoch has come."""

import math

_TICK_S = 1.0


class OutageTicks:
    """One tick a second after the last epoch."""

    def __init__(self, patience_s: float) -> None:
        """Start idle. An epoch that is up to `patience_s` overdue needs no tick before it."""
        self._patience_s = patience_s
        self.due_s = math.inf

    def start(self, utc_s: float) -> None:
        """Tick from now on, unless epochs have set the pace."""
        self.due_s = utc_s if self.due_s == math.inf else self.due_s

    def add_epoch(self, utc_s: float) -> None:
        """Put the next tick off."""
        self.due_s = utc_s + _TICK_S

    def is_due(self, utc_s: float) -> bool:
        """Tell whether the next tick can wait no longer."""
        return utc_s > self.due_s + self._patience_s

    def take(self) -> float:
        """Return the time of the next tick, and go on to the one after."""
        due_s, self.due_s = self.due_s, self.due_s + _TICK_S
        return due_s
