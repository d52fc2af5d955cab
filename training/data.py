"""Where the real recordings are. They are not part of the repository."""

import os
from pathlib import Path
from typing import Annotated

import typer

_CHECKOUT = Path(__file__).resolve().parents[1]

DEFAULT_DATA = Path(os.environ.get("CTXNAV_DATA") or _CHECKOUT.parent / "shared" / "data")

DataFolder = Annotated[
    Path,
    typer.Option(
        "--data", metavar="DIR", exists=True, file_okay=False, help="Folder with the recordings."
    ),
]
