import shutil

import numpy as np
import parselmouth
import pytest
import soundfile

import polezero_fast as pz
from benchmarks import known_sounds
from benchmarks.alignment import nasal_frames
from polezero_fast.corpus.textgrid import read_textgrid
from tests.helpers import polezero, write_speech


@pytest.fixture(scope="module")
def paths(librispeech):
    return [
        librispeech / row["path"]
        for row in known_sounds.librispeech_rows(librispeech, "test-clean")[::40]
    ]


def tiers(path):
    return [
        [i for i in tier.intervals if i.label]
        for tier in read_textgrid(str(path.with_suffix(".TextGrid")))
    ]


def test_nasals_are_found_in_bare_audio_by_any_number_of_workers(paths, tmp_path):
    polezero("align", *paths, "-o", tmp_path)
    pairs = [
        (nasal_frames(tmp_path / f"{p.stem}.TextGrid"), nasal_frames(p.with_suffix(".TextGrid")))
        for p in paths
    ]
    found, truth = map(np.concatenate, zip(*pairs, strict=True))
    assert (found & truth).sum() > 0.8 * found.sum()
    assert (found & truth).sum() > 0.6 * truth.sum()
    (alone,) = pz.align(paths[-1], tmp_path / "alone", jobs=1).written
    assert alone.read_bytes() == (tmp_path / alone.name).read_bytes()
    assert parselmouth.praat.call(parselmouth.read(str(alone)), "Get tier name", 2) == "phones"
    assert pz.extract_corpus(paths, tmp_path / "set", labels="N", annotations=tmp_path).frames > 500


def test_a_long_transcript_with_unknown_words(paths, tmp_path):
    pieces = [soundfile.read(path)[0] for path in paths]
    soundfile.write(tmp_path / "long.wav", np.concatenate(pieces), 16000)
    offsets = np.cumsum([0, *map(len, pieces)]) / 16000
    assert offsets[-1] > 40
    truth = [
        (w.start_s + offset, w.label)
        for p, offset in zip(paths, offsets, strict=False)
        for w in tiers(p)[0]
    ]
    words = [label for _, label in truth]
    words[5] += "hh"
    (tmp_path / "long.txt").write_text(", ".join(words).title() + " [noise]")
    polezero("align", tmp_path)
    found, phones = tiers(tmp_path / "long.wav")
    assert [word.label for word in found] == words
    assert (
        np.mean([abs(w.start_s - start) < 0.04 for w, (start, _) in zip(found, truth, strict=True)])
        > 0.9
    )
    assert [phone[:2] for phone in phones if phone.label == "spn"] == [found[5][:2]]


def test_a_transcript_that_cannot_fit_is_reported(paths, tmp_path):
    audio = shutil.copy(paths[0], tmp_path / "a.flac")
    (tmp_path / "a.lab").write_text("no " * 3000)
    assert "recognised instead" in polezero("align", tmp_path)
    assert len(tiers(audio)[1]) > 10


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
