"""`ctxnav demo`."""

from pathlib import Path

from ctxnav_ros.cli.options import Force, OutFolder


def demo(out: OutFolder = Path("ctxnav-demo"), *, force: Force = False) -> None:
    """Localize a simulated robot, with and without context.

    Needs no data and no network.
    """
    from ctxnav_ros.cli.demo_drive import run_demo

    run_demo(out, force=force)
