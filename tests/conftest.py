import os
from pathlib import Path

import pytest

import polezero_fast as pz
from polezero_fast.simulate.synthetic import write_corpus

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker ends alone with one."""
    longest = ["test_workflow", "test_cases", "test_docs", "test_extract", "test_runs"]
    items.sort(key=lambda item: item.path.stem not in longest)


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


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The manifest of 20 synthetic speakers."""
    return write_corpus(tmp_path_factory.mktemp("reference"), speakers=20, syllables=15)


@pytest.fixture(scope="session")
def strangers(tmp_path_factory):
    """The manifest of 6 others."""
    return write_corpus(tmp_path_factory.mktemp("strangers"), speakers=6, syllables=15, seed=1)


@pytest.fixture(scope="session")
def model(reference, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.pz"
    pz.train(reference, path, labels="N,M", components=2)
    return path
