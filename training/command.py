"""How every training command is run."""

import sys
from collections.abc import Callable

import typer

from ctxnav_ros.errors import CtxnavError


def run(main: Callable[..., None]) -> None:
    """Run a training command, with one line for an expected failure."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(main)
    try:
        app()
    except (CtxnavError, OSError) as error:
        sys.exit(f"error: {error}")
