import os

import pytest

from training.data import DEFAULT_DATA


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real recordings, which is not part of the repository."""
    if not DEFAULT_DATA.is_dir():
        reason = f"no recordings in {DEFAULT_DATA}; set CTXNAV_DATA to their folder"
        if os.environ.get("CTXNAV_REQUIRE_DATA") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return DEFAULT_DATA
