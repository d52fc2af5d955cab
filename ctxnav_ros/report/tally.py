"""Quantiles of a stream, in memory that does not grow with its length."""

import math
from collections import Counter


class Tally:
    """Counts values to three digits, so that there are few."""

    def __init__(self) -> None:
        self.counts: Counter[float] = Counter()

    def add(self, value: float) -> None:
        """Take the next value."""
        self.counts[float(f"{value:.3g}")] += 1

    def quantile(self, share: float) -> float:
        """Return the value that this share of all values does not exceed. NaN: there are none."""
        below, wanted = 0, round(share * self.counts.total())
        for value in sorted(self.counts):
            below += self.counts[value]
            if below >= wanted:
                return value
        return math.nan
