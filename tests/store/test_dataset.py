"""Reading a dataset from Python, and what its footers say."""

import json

import duckdb
import numpy as np
import pandas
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
    assert footer["format_version"] == 3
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


def test_sql_reaches_the_tokens_and_the_conditions(tmp_path):
    folder, audio = tmp_path / "set", write_speech(tmp_path / "a.wav", repeats=70)
    pz.extract_corpus(audio, folder, labels="N,M", features="polezero,bands")
    parts, dataset = f"'{folder}/*.parquet'", pz.Dataset(folder)
    tokens = pz.estimates(folder).to_pandas()
    found = duckdb.sql(f"FROM {parts} WHERE token_p_murmur IS NOT NULL ORDER BY segment").df()
    assert found.segment.tolist() == tokens.segment.tolist()
    assert found.token_next_label.tolist() == tokens.next_label.tolist()
    assert tokens.zero1_hz.notna().mean() > 0.5
    np.testing.assert_array_equal(found.murmur_zero1_hz, tokens.zero1_hz)
    chunks = duckdb.sql(f"FROM {parts} WHERE chunk_start_s IS NOT NULL ORDER BY time_s").df()
    assert len(chunks) > 2
    assert chunks.chunk_end_s.tolist() == [
        *chunks.chunk_start_s[1:],
        soundfile.info(audio).duration,
    ]
    assert chunks.chunk_f0_hz.to_numpy() == pytest.approx(found.f0_hz.median(), rel=0.1)
    assert chunks.chunk_snr_db.min() > 20
    for table in (pandas.read_parquet(folder), polars.read_parquet(folder)):
        assert table.shape == (dataset.rows, found.shape[1])
    for part in folder.iterdir():
        assert list(metadata := pq.read_metadata(part).metadata) == [b"polezero"]
        assert len(metadata[b"polezero"]) < 5000


def test_a_manifest_keeps_a_column_that_is_named_like_a_tokens(tmp_path):
    write_speech(tmp_path / "a.wav")
    (tmp_path / "m.csv").write_text("path,token_word,word\na.wav,mine,theirs\n")
    pz.extract_corpus(tmp_path / "m.csv", tmp_path / "set")
    row = pz.estimates(tmp_path / "set").to_pylist()[0]
    assert (row["manifest_token_word"], row["word"]) == ("mine", "theirs")
