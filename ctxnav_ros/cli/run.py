"""`ctxnav run`."""

from typing import Annotated

import typer

from ctxnav_ros.cli.options import ConfigFile, Inputs, OutFolder, Overrides


def run(
    inputs: Inputs,
    out: OutFolder,
    config_file: ConfigFile = None,
    overrides: Overrides = None,
    *,
    smooth: Annotated[
        bool, typer.Option("--smooth", help="Also solve in batch, into smoothed.csv.")
    ] = False,
) -> None:
    """Localize a recording.

    Writes trajectory.csv, config.yaml and report.html into DIR, and with --smooth smoothed.csv.
    """
    from ctxnav_ros.cli.console import print_results
    from ctxnav_ros.cli.localize import localize
    from ctxnav_ros.errors import CtxnavError, InputError
    from ctxnav_ros.io.config_file import config_yaml, load_config
    from ctxnav_ros.io.recording import open_recording
    from ctxnav_ros.io.run_folder import CONFIG, REPORT, SMOOTHED, TRAJECTORY, staged
    from ctxnav_ros.report.page import write_report
    from ctxnav_ros.report.summary import input_rows, result_rows

    config = load_config(config_file, overrides or ())
    if out.is_dir() and any(path.is_dir() and path.samefile(out) for path in inputs):
        raise CtxnavError(f"{out}: results would mix with the inputs; choose another --out")
    recording = open_recording(inputs, config)
    protected = [*inputs, *(source.path for source in recording.sources)]
    protected += [config_file] if config_file else []
    title = ", ".join(path.resolve().name for path in inputs)

    with staged(out, [TRAJECTORY, SMOOTHED, CONFIG, REPORT], protected) as folder:
        log, localizer = localize(
            config,
            recording.measurements(),
            folder / TRAJECTORY,
            lambda _: recording.progress(),
            folder / SMOOTHED if smooth else None,
        )
        if not log.positioned:
            skipped = f" (skipped: {', '.join(recording.skipped)})" if recording.skipped else ""
            raise InputError(
                f"{', '.join(map(str, inputs))}: no epoch gave a position{skipped}; "
                "add the receiver's fixes, or raw signals from five or more satellites"
            )
        summary = input_rows(recording) + result_rows(log, localizer)
        (folder / CONFIG).write_text(config_yaml(config), encoding="utf-8")
        write_report(folder / REPORT, title, summary, log)
    print_results(summary, out)
