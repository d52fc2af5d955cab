"""How regularly one sensor reports, in memory that does not grow with the recording."""

import math

from ctxnav_ros.report.tally import Tally

_GAP_PERIODS = 2.5  # one lost record is no gap
_MIN_GAP_S = 0.25  # nor is a fast sensor's jitter


class Cadence:
    """The rate, span and gaps of a stream of rising stamps."""

    def __init__(self) -> None:
        self.count = 0
        self.first_s = self.last_s = math.nan
        self.longest = 0.0, math.nan  # the longest step, and the stamp before it
        self._steps_s = Tally()

    def add(self, utc_s: float) -> None:
        """Take the next stamp."""
        if self.count:
            step_s = utc_s - self.last_s
            self._steps_s.add(step_s)
            if step_s > self.longest[0]:
                self.longest = step_s, self.last_s
        else:
            self.first_s = utc_s
        self.count += 1
        self.last_s = utc_s

    def gaps(self) -> tuple[int, float]:
        """Return how many gaps there are, and their whole length."""
        return self._total(gaps=True)

    def rate_hz(self) -> float:
        """Return the mean rate between the gaps. NaN: there is only one instant."""
        count, span_s = self._total(gaps=False)
        return count / span_s if span_s else math.nan

    def _total(self, *, gaps: bool) -> tuple[int, float]:
        # Not the median, which is zero for records that are stamped in pairs.
        limit_s = max(_GAP_PERIODS * self._steps_s.quantile(0.7), _MIN_GAP_S)
        counts = self._steps_s.counts.items()
        steps = [(n, step_s) for step_s, n in counts if (step_s > limit_s) == gaps]
        return sum(n for n, _ in steps), sum(n * step_s for n, step_s in steps)
