"""Reading a dataset from Python, and what its footers say."""

import json

import duckdb
import polars
import pyarrow.parquet as pq
import pytest
import soundfile

import polezero_fast as pz
from polezero_fast.features.resonances.weights import Weights, shipped_weights
from tests.helpers import STORED, write_speech, write_textgrid


def test_read_gives_every_part_as_one_table(tmp_path):
    summary = pz.extract_corpus(write_speech(tmp_path / "a.wav", repeats=70), tmp_path / "set")
    dataset, expected = pz.Dataset(tmp_path / "set"), pq.read_table(tmp_path / "set")
    assert len(dataset.parts) > 1
    assert dataset.read().equals(expected)
    assert dataset.read(["pole1_hz", "label"]).equals(expected.select(["pole1_hz", "label"]))
    with pytest.raises(pz.PolezeroError, match=r"'f1'.*pole1_hz"):
        dataset.read(["f1"])
    assert isinstance(summary, pz.Summary)
    assert isinstance(dataset.recordings["a"].recording, pz.Recording)


def test_other_readers_decode_the_values_that_were_measured(tmp_path):
    audio = write_speech(tmp_path / "a.wav", repeats=3)
    pz.extract_corpus(audio, tmp_path / "set")
    expected = pz.extract(*soundfile.read(audio))
    expected = expected.select(expected.schema.names[6:])
    (part,) = (tmp_path / "set").iterdir()
    by_duckdb = duckdb.read_parquet(str(part)).to_arrow_table()
    for table in (pq.read_table(part), polars.read_parquet(part).to_arrow(), by_duckdb):
        assert table.select(expected.schema.names).to_pydict() == expected.to_pydict()


def test_a_dataset_without_frames_reads_as_an_empty_table(tmp_path):
    write_speech(tmp_path / "a.wav")
    write_textgrid(tmp_path / "a.TextGrid", [("phones", [(0, 0.01, "N")])])
    (problem,) = pz.extract_corpus(tmp_path / "a.wav", tmp_path / "set", labels="N").problems
    assert isinstance(problem, pz.Problem)
    table = pz.Dataset(tmp_path / "set").read(["zero1_hz", "label"])
    assert (len(table), table.schema.names) == (0, ["zero1_hz", "label"])


def test_parts_made_with_other_weights_are_measured_again(tmp_path, monkeypatch):
    audio, output = write_speech(tmp_path / "a.wav"), tmp_path / "set"
    first = pz.extract_corpus(audio, output)
    (part,) = output.iterdir()
    footer = json.loads(pq.read_metadata(part).metadata[b"polezero"])
    assert footer["format_version"] == 2
    assert footer["weights_hash"] == shipped_weights().weights_hash
    assert pz.extract_corpus(audio, output).kept_frames == first.frames
    monkeypatch.setattr(Weights, "weights_hash", property(lambda self: "retrained"))
    assert pz.extract_corpus(audio, output).kept_frames == 0
    dataset = pz.Dataset(output)
    assert (dataset.weights_hash, dataset.rows) == ("retrained", first.frames)


def test_a_dataset_of_format_version_1_has_no_hash():
    dataset = pz.Dataset(STORED / "1" / "dataset")
    assert dataset.weights_hash is None
    assert len(dataset.read()) == dataset.rows > 0
