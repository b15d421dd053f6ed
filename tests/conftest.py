from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return SHARED_DATA / name


@pytest.fixture(scope="session")
def librispeech():
    return shared("librispeech")


@pytest.fixture(scope="session")
def formats():
    return shared("formats")
