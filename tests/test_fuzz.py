"""Our parsers on damaged and on hostile text: values or a message, soon, and in little memory.

POLEZERO_FUZZ_ROUNDS sets a longer run.
"""

import os
import random
import time
import tracemalloc

import pytest

from polezero_fast import PolezeroError
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import read_segments
from polezero_fast.corpus.sources import load_corpus
from polezero_fast.corpus.transcripts import read_words
from polezero_fast.scores.files.headerless import SCORE_LAYOUTS
from polezero_fast.scores.files.tables import read_table
from polezero_fast.scores.files.trials import read_trials
from tests.texts import write_files

ROUNDS = int(os.environ.get("POLEZERO_FUZZ_ROUNDS", "120"))
SAMPLES = {
    "a.TextGrid": '"ooTextFile" "TextGrid" 0 1 1\n"IntervalTier" "phones" 0 1 1\n0 1 "\\ng"',
    "b.TextGrid": '"Praat chronological TextGrid text file"\n0 1 2\n"TextTier" "t" 0 1\n'
    '"IntervalTier" "phones" 0 1\n! t:\n1 0.5 "H"\n2 0 1\n"N"\n',
    "a.ctm": ";; note\na A 0 0.25 N 0.9\na B 0.25 0.25 M\nb 1 0 1 N\n",
    "a.PHN": "0 4000 N\n4000 8000 h#\n",
    "a.lab": '0 2500000 N -3 "a b" -1\n2500000 5000000 \\303\\251\n///\n0 5000000 M\n',
    "b.lab": "separator ;\n#\n0.25 121 N; x\n0.5 121 M\n",
    "a.mlf": '#!MLF!#\n"*/a.rec"\n0 2500000 s2 -1 N -3 no\n.\n"/x/b.rec"\n0.0 0.5 M\n.\n',
    "a.json": '{"tiers": {"phones": {"type": "interval", "entries": [[0, 0.5, "N"]]}}}',
    "a.csv": "file,channel,start,end,label,word\nx/a.wav,B,0,0.5,N,no\na,2,0.5,1,M,\n",
    "a.txt": "Don\u2019t [noise] <x> go\n",
    "manifest.csv": "path,speaker,channel,start,end,gender,session\na.wav,x,1,0,1,F,1\nb.wav,y\n",
    "wav.scp": "a flac -cd -s 'a.flac' |\nb sph2pipe -f wav -c 1 b.sph |\nc c.wav\n",
    "segments": "u a 0 1 1\nv b 1 -1\n",
    "utt2spk": "u x\nv y\n",
    "kaldi.trials": "a b target\na c nontarget\n",
    "csv.trials": 'enrol,test,side,target\na,"b",A,1\na,c,B,0\n',
    "kaldi.scores": "a b 1.5\na c -2e3\n",
    "csv.scores": "enrol;test;score\na;b;1,5\na;c;NA\n",
}
BITS = [
    *(bytes([byte]) for byte in b"\"'\n\r\t -,;:.|/\\[]{}<*#!~0\0\xff"),
    *(b"", b"1e999", b"1e308", b"nan", b"-1", b"null", b"\\ud800", b"\\000", b"///", b"9" * 5000),
    *(text.encode() for text in "\u00b2\u0663\u2028\u0130\ufeff"),
]


def read(path):
    """Whatever the file holds, by the reader that its name calls for."""
    if path.suffix == ".trials":
        return read_trials(path).enrol
    if path.suffix == ".scores":
        table = read_table(path, SCORE_LAYOUTS)
        return [table.key(), *(table.scores(name) for name in table.columns.keys() & {"score"})]
    if path.suffix == ".txt":
        return read_words(str(path))
    if path.name in ("manifest.csv", "wav.scp", "segments", "utt2spk"):
        return load_corpus(path if path.suffix == ".csv" else path.parent)
    recording = Recording("/x/a.wav", "a", channel=2, annotation=str(path))
    segments = read_segments(recording, None, 16000)
    assert all(-float("inf") < s.start_s <= s.end_s < float("inf") for s in segments)
    return [segment.label.encode() for segment in segments]


def outcome(path, data):
    path.unlink()  # a new file, whose times cannot be mistaken for the last one's
    path.write_bytes(data)
    began = time.process_time()
    try:
        read(path)
    except PolezeroError:
        return "message"
    finally:
        assert time.process_time() - began < 2, data[:200]
    return "values"


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_text_gives_values_or_a_message(tmp_path, name):
    write_files(tmp_path, SAMPLES)
    assert read(tmp_path / name)
    rng, outcomes = random.Random(0), set()
    for _ in range(ROUNDS):
        data = bytearray(SAMPLES[name].encode(rng.choice(["utf-8"] * 5 + ["utf-16"])))
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
            bit = rng.choice([rng.choice(BITS)] * 3 + [data[other : other + 12]])
            data[at : at + rng.choice([0, 0, 1, 4, 40])] = bit
        outcomes.add(outcome(tmp_path / name, data))
    assert outcomes == {"values", "message"}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_long_run_of_anything_takes_linear_time_and_memory(tmp_path, name):
    write_files(tmp_path, SAMPLES)
    rng, sample = random.Random(0), SAMPLES[name].encode()
    read(tmp_path / name)
    for n in range(ROUNDS // 30):
        at = rng.randrange(len(sample))
        bit = rng.choice([rng.choice(BITS[:22]), sample[at : at + rng.randint(1, 12)]])
        data = sample[:at] + bit * (30_000 // len(bit)) + sample[at:]
        if n % 4:
            outcome(tmp_path / name, data)
            continue
        tracemalloc.start()
        try:
            outcome(tmp_path / name, data)
            assert tracemalloc.get_traced_memory()[1] < 50 * 2**20, (at, bit)
        finally:
            tracemalloc.stop()


def test_a_header_is_one_line_whatever_unicode_calls_a_line_break(tmp_path):
    write_files(tmp_path, {"a.trials": "title\nenrol,test,no\u2028te\na,b,c\n"})
    assert read(tmp_path / "a.trials") == ["a"]


def test_a_channel_of_thousands_of_digits_gets_a_message(tmp_path):
    write_files(tmp_path, {"a.trials": f"enrol,test,side\na,b,{'9' * 5000}\n"})
    with pytest.raises(PolezeroError, match="is no channel"):
        read(tmp_path / "a.trials")
