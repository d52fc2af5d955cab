import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real recordings, which is not part of the repository."""
    path = Path(os.environ.get("CTXNAV_DATA") or CHECKOUT.parent / "shared" / "data")
    if not path.is_dir():
        reason = f"no recordings in {path}; set CTXNAV_DATA to their folder"
        if os.environ.get("CTXNAV_REQUIRE_DATA") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return path
