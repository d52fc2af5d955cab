"""How a base station has served a run."""

import math
from collections import Counter

from ctxnav_ros.report.words import duration, percent
from ctxnav_ros.results import Estimate, Solution


class RtkLog:
    """Exact totals over the rows that have a position."""

    def __init__(self) -> None:
        self._solutions: Counter[Solution] = Counter()
        self._corrected = self._fixed = self._ambiguities = 0
        self._ages_s = self._oldest_s = 0.0
        self._first_s = self._first_fix_s = math.inf

    def add(self, estimate: Estimate) -> None:
        """Take the next row."""
        self._first_s = min(self._first_s, estimate.utc_s)
        self._solutions[estimate.solution] += estimate.pose is not None
        if (status := estimate.rtk) is None:
            return
        self._corrected += 1
        self._ages_s, self._oldest_s = (
            self._ages_s + status.age_s,
            max(self._oldest_s, status.age_s),
        )
        if status.fixed_ambiguities:
            self._fixed += 1
            self._ambiguities += status.fixed_ambiguities
            self._first_fix_s = min(self._first_fix_s, estimate.utc_s)

    def rows(self) -> list[tuple[str, str]]:
        """Return the summary's rows, of which a run without corrections has none."""
        if not self._corrected:
            return []
        counts, total = self._solutions, self._solutions.total()
        shares = (f"{each} {percent(counts[each] / total)}" for each in Solution if counts[each])
        age = (
            f"{self._ages_s / self._corrected:.1f} s old on average, {self._oldest_s:.1f} s at most"
        )
        fixed = "never"
        if self._fixed:
            first = duration(self._first_fix_s - self._first_s)
            count = self._ambiguities / self._fixed
            fixed = f"first after {first}, with {count:.0f} ambiguities on average"
        return [("Solution", ", ".join(shares)), ("Corrections", age), ("Fixed", fixed)]
