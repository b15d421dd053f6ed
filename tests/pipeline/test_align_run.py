"""Aligning a whole corpus: its files, and its workers."""

import numpy as np
import pytest
import soundfile

import polezero_fast as pz
from polezero_fast.annotations.intervals import Interval
from polezero_fast.corpus.alignment import Labelled
from tests.annotations.helpers import tiers
from tests.helpers import polezero, write_speech


def test_annotations_are_never_overwritten_and_a_bad_file_stops_nothing(tmp_path):
    grid = write_speech(tmp_path / "a.wav").with_suffix(".TextGrid")
    write_speech(tmp_path / "b.wav", annotated=False).with_suffix(".PHN").write_text("0 100 n\n")
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 8000)
    (tmp_path / "junk.wav").write_text("not audio")
    before = grid.read_bytes()
    said = polezero("align", tmp_path, "--jobs", 1, status=1)
    assert "written: 1. Annotations kept: 2" in said
    assert "junk.wav" in said
    assert grid.read_bytes() == before
    assert tiers(tmp_path / "silent.wav") == [[], []]


def test_one_long_recording_is_cut_among_the_workers(tmp_path, monkeypatch):
    def one_by_one(function, calls, jobs, holds_gil):
        batches.append((len(calls), jobs))
        return [function(*call) for call in reversed(calls)][::-1]

    def label(chunk):
        phone = Interval(chunk.start / chunk.rate, chunk.stop / chunk.rate, "N")
        return Labelled([], [phone], False)

    batches = []
    monkeypatch.setattr("polezero_fast.pipeline.align_run.run_all", one_by_one)
    monkeypatch.setattr("polezero_fast.corpus.alignment.label", label)
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 10**6), 8000)
    pz.align(tmp_path, jobs=4)
    phones = tiers(tmp_path / "a.wav")[1]
    assert max(batches) == (len(phones), 4)
    assert sum(phone.end_s - phone.start_s for phone in phones) == pytest.approx(125)
