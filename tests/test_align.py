import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import parselmouth
import pytest
import soundfile

import polezero_fast as pz
from benchmarks.accuracy.alignment import nasal_frames
from benchmarks.helpers import transmit
from polezero_fast.annotations.intervals import Interval
from polezero_fast.annotations.textgrid import read_textgrid
from polezero_fast.corpus.alignment import Labelled
from polezero_fast.corpus.transcripts import read_words, shared_out
from tests.helpers import polezero, write_speech
from training import known_sounds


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


@pytest.mark.parametrize("mark", "'\u2018\u2019\u00b4`\u02bc")
def test_any_apostrophe_stays_in_its_word(tmp_path, mark):
    (tmp_path / "a.txt").write_text(f"{mark}Don{mark}t,{mark} she said", "utf-8")
    assert read_words(str(tmp_path / "a.txt")) == ["don't", "she", "said"]


def test_hours_of_transcript_are_shared_out_in_little_time():
    rng = np.random.default_rng(0)
    words = [f"w{n}" for n in rng.zipf(1.2, 30_000)]
    spoken = [words[n : n + 60] for n in range(0, len(words), 60)]
    heard = [[word if rng.random() < 0.7 else "x" for word in chunk] for chunk in spoken]
    began = time.process_time()
    shares = shared_out(words, heard)
    assert time.process_time() - began < 3
    assert np.mean([a == b for a, b in zip(shares, spoken, strict=True)]) > 0.95


def test_threads_take_turns_at_the_decoder(paths, tmp_path):
    soundfile.write(tmp_path / "a.wav", soundfile.read(paths[0], 24_000)[0], 16000)
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda n: pz.align(tmp_path / "a.wav", tmp_path / n), "abcd"))
    assert len({run.written[0].read_bytes() for run in runs}) == 1


def test_one_long_recording_is_cut_among_the_workers(tmp_path, monkeypatch):
    def one_by_one(function, calls, jobs, holds_gil):
        batches.append((len(calls), jobs))
        return [function(*call) for call in reversed(calls)]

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
