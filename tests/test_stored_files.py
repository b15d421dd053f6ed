"""Files that a release wrote open in every later one.

tests/stored/ has a folder of synthetic files for each format version. Never rewrite one.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import polezero_fast as pz
from polezero_fast.store import files

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_stored_files_give_the_stored_scores(folder):
    stored = pd.read_parquet(folder / "scores.parquet")
    again = pz.score_corpora(
        folder / "model.pz", folder / "speakers.pz", folder / "dataset"
    ).to_pandas()
    assert again[["enrol", "test"]].equals(stored[["enrol", "test"]])
    np.testing.assert_allclose(
        again[["score", "log10_lr"]], stored[["score", "log10_lr"]], atol=1e-3
    )
    assert pz.Dataset(folder / "dataset").rows == len(pd.read_parquet(folder / "dataset"))
    header = json.loads(pq.read_metadata(folder / "scores.parquet").metadata[b"polezero"])
    assert str(header["format_version"]) == folder.name


def test_a_file_from_a_later_release_is_refused(monkeypatch):
    monkeypatch.setattr(files, "FORMAT_VERSIONS", dict.fromkeys(files.FORMAT_VERSIONS, 0))
    for read, name in ((pz.Model.load, "model.pz"), (pz.Dataset, "dataset")):
        with pytest.raises(pz.PolezeroError, match="later release"):
            read(VERSIONS[0] / name)
