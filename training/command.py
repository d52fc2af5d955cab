"""How every training command and benchmark is run."""

import sys
from collections.abc import Callable

import typer

from ctxnav_ros.errors import CtxnavError


def run(
    main: Callable[..., None], arguments: list[str] | None = None, name: str | None = None
) -> None:
    """Run a function as a command, with one line for an expected failure."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(main)
    try:
        app(arguments, prog_name=name)
    except (CtxnavError, OSError) as error:
        sys.exit(f"error: {error}")
