"""One source's standing: its test, the faults of its stream, and the arbiter's verdict."""

import logging
import math

from ctxnav_ros.results import Health, SourceHealth

_log = logging.getLogger(__name__)

FAILING_SIGMAS = 4.0  # an innovation at which the test ratio is 1
_MEMORY_S, _RATIO_MEMORY_S = 5.0, 1.0
_FAILING_SHARE, _RELAPSE_SHARE = 0.5, 0.4  # of the recent time
_PROBATION_S, _LONGEST_WAIT_S = 15.0, 60.0


class Monitor:
    """A source flags what shows in its own stream. All else is for the arbiter to decide."""

    def __init__(self, source: str, title: str, wait_s: float = 2.0) -> None:
        """Start healthy. Once excluded it must fit for `wait_s`, and longer after each relapse."""
        self.source, self.title, self._first_wait_s = source, title, wait_s
        self.heard = False
        self._faults: dict[str, Health] = {}
        self._warned: set[str] = set()
        self.forget()

    def forget(self) -> None:
        """Drop the verdict and what led to it. Faults of the stream stay."""
        self.verdict, self._reason, self.test_ratio = Health.HEALTHY, "", 0.0
        self._failed_share = self._fitted_s = self._probation_s = 0.0
        self._wait_s = self._first_wait_s

    def flag(self, fault: str, warning: str, state: Health = Health.EXCLUDED) -> None:
        """Report a fault of the stream. The source itself keeps the faulty samples out."""
        self._faults[fault] = state
        self.warn(warning)

    def unflag(self, fault: str) -> None:
        """Report that a fault is not there, or no longer."""
        self._faults.pop(fault, None)

    def warn(self, warning: str) -> None:
        """Log a warning once."""
        if warning not in self._warned:
            self._warned.add(warning)
            _log.warning("%s", warning)

    def observe(self, test_ratio: float, dt_s: float) -> None:
        """Take in how its measurements fitted over an interval."""
        failed = test_ratio > 1
        self.test_ratio += (test_ratio - self.test_ratio) * -math.expm1(-dt_s / _RATIO_MEMORY_S)
        self._failed_share += (failed - self._failed_share) * -math.expm1(-dt_s / _MEMORY_S)
        self._fitted_s = 0.0 if failed else self._fitted_s + dt_s
        if self.verdict is Health.RECOVERING:
            self._probation_s -= dt_s
            if self._probation_s <= 0:
                self.verdict, self._reason, self._wait_s = Health.HEALTHY, "", self._first_wait_s

    @property
    def fails(self) -> bool:
        """Whether the test has failed for most of the last seconds."""
        return self._failed_share > _FAILING_SHARE and self._fitted_s == 0

    @property
    def passes(self) -> bool:
        """Whether it has fitted for long enough to be believed again."""
        return self._fitted_s >= self._wait_s

    @property
    def excluded(self) -> bool:
        """Whether the arbiter keeps its factors out."""
        return self.verdict is Health.EXCLUDED

    def exclude(self, reason: str) -> None:
        """Let its factors be watched only."""
        if self.verdict is Health.RECOVERING:
            self._wait_s = min(2 * self._wait_s, _LONGEST_WAIT_S)
        if not self.excluded:
            self._fitted_s = 0.0
        self.verdict, self._reason = Health.EXCLUDED, reason

    def suspect(self, reason: str) -> None:
        """Use it, in doubt."""
        self.verdict, self._reason = Health.SUSPECT, reason

    def acquit(self) -> None:
        """End an exclusion or a doubt."""
        if self.verdict in (Health.SUSPECT, Health.EXCLUDED):
            self.verdict, self._probation_s = Health.RECOVERING, _PROBATION_S
            self._failed_share = min(self._failed_share, _RELAPSE_SHARE)

    @property
    def health(self) -> SourceHealth:
        """What users are told."""
        state, reason = self.verdict, self._reason
        for fault, flagged in self._faults.items():
            if state is not Health.EXCLUDED or flagged is Health.EXCLUDED:
                state, reason = flagged, fault
        return SourceHealth(self.source, state, self.test_ratio, reason)
