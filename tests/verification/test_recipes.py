"""The table of systems, and what it takes to add one."""

import json
import shutil

import numpy as np
import pytest

import polezero_fast as pz
from polezero_fast.backends.linear import Linear
from polezero_fast.features.columns import measurement, numbered_names
from polezero_fast.features.front_end import FrontEnd
from polezero_fast.pipeline.selection.detected import DetectedSpeech
from polezero_fast.verification import recipes
from polezero_fast.verification.names import USUAL_SYSTEMS
from polezero_fast.verification.systems import Stream, System
from tests.helpers import STORED


class LinearCepstra(FrontEnd, kind="linear_cepstra"):
    """A front end that the package knows nothing of, in plain NumPy."""

    names = numbered_names("linear", 1, 20)

    def columns(self, settings):
        return [measurement(name, "", "cepstrum on a linear axis") for name in self.names]

    def measure(self, batch):
        frames = [
            excerpt.samples.take(160 * frame - excerpt.offset + np.arange(640), mode="clip")
            for excerpt in batch.excerpts
            for frame in excerpt.frames
        ]
        spectra = abs(np.fft.rfft(frames * np.hanning(640))) + 1e-9
        yield self.names, np.fft.irfft(np.log(spectra))[:, 1:21]


def test_a_new_front_end_needs_only_its_class_and_a_row(
    reference, sessions, files, tmp_path, monkeypatch
):
    def with_one_more(band, paper="paper1", table=recipes.recipes):
        settings = pz.Settings(ceiling_hz=8000, hop_s=0.01)
        streams = (Stream(LinearCepstra.names, Linear(4, "diag", 4)),)
        row = System("linear", settings, (LinearCepstra(),), DetectedSpeech(band), streams)
        return table(band, paper) | {row.name: row}

    monkeypatch.setattr(recipes, "recipes", with_one_more)
    bare = [
        pz.Recording(str(shutil.copy(path, tmp_path)), speaker=path.parent.name)
        for path in sorted(reference.parent.glob("*/*.wav"))
    ]
    pz.train(bare, model := tmp_path / "model.pz", "linear")
    scores = pz.score_corpora(model, *sessions).to_pandas()
    same = scores.enrol == scores.test
    assert pz.metrics.eer(scores.score[same], scores.score[~same]) < 0.2
    pz.extract_corpus(sessions[1], tmp_path / "set", for_model=model)
    assert set(LinearCepstra.names) < set(pz.Dataset(tmp_path / "set").columns)
    assert pz.score_corpora(model, sessions[0], tmp_path / "set").to_pandas().equals(scores)
    pz.compare(model, files[0], files[1], tmp_path / "case.html")
    assert "linear1, linear2" in (tmp_path / "case.html").read_text()


@pytest.mark.parametrize("band", [recipes.WIDE, recipes.NARROW, recipes.TELEPHONE], ids=str)
def test_every_row_is_stored_whole_and_models_only_columns_that_it_measures(band):
    table = recipes.recipes(band)
    assert {*USUAL_SYSTEMS, *np.ravel(list(recipes.FOR_PHONES.values()))} == table.keys()
    for system in table.values():
        assert recipes.stored_system(json.loads(json.dumps(system.to_dict()))) == system
        streams = system.streams + system.nasal_streams
        assert {name for stream in streams for name in stream.columns} == set(system.columns)


@pytest.mark.parametrize("path", sorted(STORED.glob("2/systems/*.pz")), ids=lambda path: path.stem)
def test_a_stored_system_becomes_its_row_of_the_table(path):
    stored = pz.Model.load(path).system
    row = recipes.recipes(recipes.WIDE)[path.stem].changed(stored.backend.components)
    assert stored.to_dict() == row.to_dict() | {"filled_hz": stored.filled_hz}
