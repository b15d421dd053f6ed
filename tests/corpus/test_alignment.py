"""Reading a transcript, and sharing its words among the pieces of a recording."""

import time

import numpy as np
import pytest

from polezero_fast.corpus.transcripts import read_words, shared_out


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
