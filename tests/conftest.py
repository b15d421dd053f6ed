import pytest

import polezero_fast as pz
from polezero_fast.simulate.synthetic import write_corpus
from tests.helpers import rewritten, write_speech


def pytest_collection_modifyitems(items):
    """The longest files go first, so that neither worker ends alone with one."""
    longest = ["test_training", "test_likelihood_ratios", "test_docs", "test_extract", "test_runs"]
    items.sort(key=lambda item: item.path.stem not in longest)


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


@pytest.fixture
def audio(tmp_path):
    return write_speech(tmp_path / "a.wav")


@pytest.fixture(scope="session")
def sessions(strangers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sessions")
    return [
        rewritten(strangers, folder / f"{s}.csv", lambda t, s=s: t[t.session == s]) for s in "ab"
    ]


@pytest.fixture(scope="session")
def files(strangers):
    return sorted(strangers.parent.glob("*/*.wav"))
