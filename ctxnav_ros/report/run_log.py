"""What the summary and the report need of a run, in memory that does not grow with its length."""

import math
from collections import defaultdict

from ctxnav_ros.pipeline import Step
from ctxnav_ros.results import ContextLabel

MAX_SAMPLES = 3000


class RunLog:
    """Exact totals, and an even sample of the steps that keeps the least certain ones."""

    def __init__(self) -> None:
        self.rows = 0
        self.positioned = 0
        self.first_utc_s = self.last_utc_s = math.nan
        self.context_s: dict[ContextLabel, float] = defaultdict(float)
        self.samples: list[Step] = []
        self._stride = 1  # steps for which one sample stands

    def add(self, step: Step) -> None:
        """Take the next step of the run."""
        estimate = step.estimate
        if self.rows:
            self.context_s[estimate.context] += estimate.utc_s - self.last_utc_s
        else:
            self.first_utc_s = estimate.utc_s
        self.last_utc_s = estimate.utc_s
        self.positioned += estimate.pose is not None

        if self.rows == MAX_SAMPLES * self._stride:
            self.samples = list(map(_less_certain, self.samples[::2], self.samples[1::2]))
            self._stride *= 2
        if self.rows % self._stride:
            self.samples[-1] = _less_certain(self.samples[-1], step)
        else:
            self.samples.append(step)
        self.rows += 1


def _less_certain(*steps: Step) -> Step:
    return max(steps, key=lambda step: pose.hpl_m if (pose := step.estimate.pose) else math.inf)
