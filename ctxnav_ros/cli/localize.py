"""The work that `run` and `demo` share: measurements in, trajectory out."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from ctxnav_ros.cli.console import progress_bar
from ctxnav_ros.config import Config
from ctxnav_ros.io.trajectory import trajectory_writer
from ctxnav_ros.localizer.localizer import Localizer
from ctxnav_ros.measurements import Measurement
from ctxnav_ros.pipeline import Pipeline
from ctxnav_ros.report.run_log import RunLog


def localize(
    config: Config,
    measurements: Iterable[Measurement],
    trajectory: Path,
    share_done: Callable[[float], float],
    smoothed: Path | None = None,
) -> tuple[RunLog, Localizer]:
    """Stream the estimates into a file. `share_done` maps the latest stamp to the progress."""
    pipeline, log = Pipeline(config), RunLog()
    label = "Localizing" if config.context.enabled else "Localizing without context"
    with ExitStack() as stack, progress_bar(label) as show:
        write = stack.enter_context(trajectory_writer(trajectory))
        if smoothed is not None:
            pipeline.localizer.smooth_into(stack.enter_context(trajectory_writer(smoothed)))
        for step in pipeline.run(measurements):
            write(step.estimate)
            log.add(step.estimate, step.sky)
            show(share_done(step.estimate.utc_s))
        pipeline.localizer.finish()
    log.unused_frames = pipeline.skipped
    return log, pipeline.localizer
