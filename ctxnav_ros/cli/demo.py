"""`ctxnav demo`."""

from pathlib import Path

from ctxnav_ros.cli.options import OutFolder


def demo(out: OutFolder = Path("ctxnav-demo")) -> None:
    """Localize a simulated robot, with and without context.

    Needs no data and no network.
    """
    from ctxnav_ros.cli.demo_drive import run_demo

    run_demo(out)
