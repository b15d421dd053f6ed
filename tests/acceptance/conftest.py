"""The corpora of real speech. Only the tests in this folder may use them."""

import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared(name):
    """A corpus of real speech. Without it a test skips, except under .ci/run."""
    if not (SHARED_DATA / name).exists():
        give_up = pytest.fail if os.environ.get("POLEZERO_NEEDS_REAL_SPEECH") else pytest.skip
        give_up(f"needs ../shared/data/{name}")
    return SHARED_DATA / name


@pytest.fixture(scope="session")
def librispeech():
    return shared("librispeech")


@pytest.fixture(scope="session")
def an4():
    return shared("an4")


@pytest.fixture(scope="session")
def formats():
    return shared("formats")
