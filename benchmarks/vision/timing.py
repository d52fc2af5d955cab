"""Timing for the benchmarks of the cameras."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence

from ctxnav_ros.vision.images import Image

_RUNS = 100


def frame_ms(work: Callable[[Image], object], images: Sequence[Image]) -> float:
    """Return the median CPU time that one frame takes."""
    spans_s = []
    for image in itertools.islice(itertools.cycle(images), _RUNS):
        start_s = time.process_time()
        work(image)
        spans_s.append(time.process_time() - start_s)
    return 1000 * statistics.median(spans_s)
