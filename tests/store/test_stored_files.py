"""Files that a release wrote open in every later one.

tests/stored/ has a folder of synthetic files for each format version. Never rewrite one. Its
systems/ holds audio, a model of each system, and the scores that the release gave that audio.
"""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import polezero_fast as pz
from polezero_fast.simulate.synthetic import write_corpus
from polezero_fast.store import files
from tests.helpers import STORED

VERSIONS = sorted(STORED.iterdir())
MODELS = sorted(STORED.glob("*/systems/*.pz"))


def assert_same_scores(table, path, tolerance):
    again, stored = table.to_pandas(), pd.read_parquet(path)
    assert again[["enrol", "test"]].equals(stored[["enrol", "test"]])
    np.testing.assert_allclose(again.score, stored.score, atol=tolerance)


def sides(folder):
    return [sorted(folder.glob(f"audio/*{session}.flac")) for session in "ab"]


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_stored_features_give_the_stored_scores(folder):
    again = pz.score_corpora(folder / "model.pz", folder / "speakers.pz", folder / "dataset")
    assert_same_scores(again, folder / "scores.parquet", 1e-3)
    stored = pd.read_parquet(folder / "scores.parquet")
    if folder.name == "1":  # such a model cannot check a trial's conditions
        assert again["log10_lr"].null_count == len(again)
        assert all("Train it again" in reason for reason in again["reason"].to_pylist())
    else:
        np.testing.assert_allclose(again["log10_lr"], stored.log10_lr, atol=1e-3)
    assert pz.Dataset(folder / "dataset").rows == len(pd.read_parquet(folder / "dataset"))
    header = json.loads(pq.read_metadata(folder / "scores.parquet").metadata[b"polezero"])
    assert str(header["format_version"]) == folder.name


@pytest.mark.parametrize("per", ["token", "speaker"])
@pytest.mark.parametrize("folder", VERSIONS[1:], ids=lambda folder: folder.name)
def test_a_stored_dataset_gives_the_stored_estimates(folder, per):
    stored = pd.read_csv(folder / f"{per}s.csv").filter(regex=r"^(pole|zero)\d_(bw_)?hz$")
    again = pz.estimates(folder / "dataset", per).to_pandas()
    assert stored.zero1_hz.notna().any()
    np.testing.assert_allclose(again[stored.columns], stored, rtol=1e-5)


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_stored_audio_gives_the_stored_scores(model):
    """A change in extraction that spoils old models fails here."""
    again = pz.score_corpora(model, *sides(model.parent))
    # Another processor's BLAS has moved a score of version 2, of about 14, by 0.03.
    tolerance = 0.01 if model.parts[-3] == "1" else 0.1
    assert_same_scores(again, model.with_suffix(".parquet"), tolerance)


@pytest.mark.parametrize("system", ["polezero-six", "formants", "mfcc", "mfcc-paper1", "generic"])
def test_the_papers_systems_still_train_to_the_stored_scores(system, tmp_path):
    folder = STORED / "1" / "systems"
    reference = write_corpus(tmp_path, speakers=10, syllables=9, seed=5)
    again = pz.score_corpora(pz.train(reference, system=system, components=2), *sides(folder))
    assert_same_scores(again, folder / f"{system}.parquet", 0.01)


def test_a_version_1_model_is_whole_and_gives_a_case_no_number(tmp_path):
    folder = STORED / "1" / "systems"
    pz.Model.load(folder / "polezero.pz").save(tmp_path / "again.pz")
    again = pz.score_corpora(tmp_path / "again.pz", *sides(folder))
    assert_same_scores(again, folder / "polezero.parquet", 0.01)
    model = pz.Model.load(tmp_path / "again.pz")
    assert len(model.reference["speakers"]) == len(model.validation_lrs()[0]) == 10
    case = pz.compare(model, *(side[0] for side in sides(folder)), tmp_path / "case.html")
    assert case.log10_lr is None
    assert "Train it again" in (tmp_path / "case.html").read_text()


def test_a_file_from_a_later_release_is_refused(monkeypatch):
    monkeypatch.setattr(files, "FORMAT_VERSIONS", dict.fromkeys(files.FORMAT_VERSIONS, 0))
    for read, name in ((pz.Model.load, "model.pz"), (pz.Dataset, "dataset")):
        with pytest.raises(pz.PolezeroError, match="later release"):
            read(VERSIONS[0] / name)
