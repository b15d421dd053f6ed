"""Aligning real speech, with and without transcripts."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import parselmouth
import pytest
import soundfile

import polezero_fast as pz
from benchmarks.accuracy.alignment import nasal_frames
from benchmarks.helpers import transmit
from tests.annotations.helpers import tiers
from tests.helpers import polezero
from training import known_sounds


@pytest.fixture(scope="module")
def paths(librispeech):
    return [
        librispeech / row["path"]
        for row in known_sounds.librispeech_rows(librispeech, "test-clean")[::40]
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


def test_another_utterances_transcript_is_reported_and_its_own_is_not(paths, tmp_path):
    shortest = min(paths, key=lambda path: soundfile.info(path).frames)
    spoken = [word.label for word in tiers(shortest)[0]]
    samples, rate = transmit(*soundfile.read(shortest), "noise:10+gsm")
    for name, text in (("own", " ".join(spoken)), ("other", "nine men ran in the sun")):
        soundfile.write(tmp_path / f"{name}.wav", samples, rate)
        (tmp_path / f"{name}.txt").write_text(text)
    said = polezero("align", tmp_path, "--jobs", 1)
    assert "other.txt does not fit" in said
    assert "own.txt" not in said
    assert [word.label for word in tiers(tmp_path / "own.wav")[0]] == spoken
    assert "nine" not in [word.label for word in tiers(tmp_path / "other.wav")[0]]


def test_threads_take_turns_at_the_decoder(paths, tmp_path):
    soundfile.write(tmp_path / "a.wav", soundfile.read(paths[0], 24_000)[0], 16000)
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda n: pz.align(tmp_path / "a.wav", tmp_path / n), "abcd"))
    assert len({run.written[0].read_bytes() for run in runs}) == 1
