"""Each segment's word and neighbours, and the formats that hold them."""

import json

import pytest
import soundfile

import polezero_fast as pz
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import read_segments
from tests.helpers import speech, write_textgrid
from tests.texts import write_files

PHONES = [(0, 1, "sil"), (1, 2, "AE"), (2, 3, "N"), (3, 4, "M"), (4, 5, "IY"), (6, 7, "N")]
WORDS = [(1, 3, "an"), (3, 5, "me")]
EXPECTED = [
    ("AE", "an", None, "N"),
    ("N", "an", "AE", "M"),
    ("M", "me", "N", "IY"),
    ("IY", "me", "M", None),
    ("N", None, None, None),
]


def rows(form, intervals, scale=1):
    return "".join(form.format(a * scale, b * scale, label) + "\n" for a, b, label in intervals)


def context(path, *span, **recording):
    found = read_segments(Recording("a.wav", annotation=str(path), **recording), None, 100, *span)
    return [
        (s.label, s.word, s.previous_label, s.next_label)
        for s in found
        if s.label not in ("", "sil")
    ]


ENTRIES = {"words": WORDS, "phones": PHONES}
FILES = {
    "a.json": json.dumps(
        {"tiers": {k: {"type": "interval", "entries": own} for k, own in ENTRIES.items()}}
    ),
    "b.json": json.dumps({"tiers": [{"name": k, "entries": own} for k, own in ENTRIES.items()]}),
    "a.PHN": rows("{} {} {}", PHONES, 100),
    "a.csv": "Begin,End,Label,Type,Speaker\n"
    + rows("{},{},{},words,Ann", WORDS)
    + rows("{},{},{},phones,Ann", PHONES),
    "b.csv": "start,end,phone,Word\n0,1,sil,\n1,2,AE,an\n2,3,N,an\n3,4,M,me\n4,5,IY,me\n6,7,N,",
    "a.lab": "0 1e7 sil -1.5\n1e7 2e7 AE -1.5 an\n2e7 3e7 N -9\n3e7 3e7 sp 0\n3e7 4e7 M me -3\n"
    "4e7 5e7 IY\n6e7 7e7 N -2 <eps>",
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_words_and_neighbours(tmp_path, name):
    write_files(tmp_path, FILES | {"a.WRD": rows("{} {} {}", WORDS, 100)})
    assert context(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    "names", [("words", "phones"), ("ORT-MAU", "MAU"), ("Ann - word", "Ann - phone")]
)
def test_a_textgrid_gives_the_words_of_the_same_speaker(tmp_path, names):
    tiers = [("Bo - words", [(0, 7, "no")]), *zip(names, (WORDS, PHONES), strict=True)]
    write_textgrid(tmp_path / "a.TextGrid", tiers)
    assert context(tmp_path / "a.TextGrid") == EXPECTED


def test_neighbours_cross_pieces_but_not_utterances_and_follow_time(tmp_path):
    write_files(tmp_path, {"a.csv": "start,end,label\n" + rows("{},{},{}", PHONES[::-1])})
    assert context(tmp_path / "a.csv", 2.4, 2.6) == [("N", None, "AE", "M")]
    assert context(tmp_path / "a.csv", start_s=2, end_s=4) == [
        ("M", None, "N", None),
        ("N", None, None, "M"),
    ]


def test_a_rerun_takes_in_a_corrected_word_file(tmp_path):
    soundfile.write(tmp_path / "a.wav", speech()[0][:16000], 16000)
    write_files(tmp_path, {"a.PHN": "0 16000 n"})
    for word in ("no", "on"):
        write_files(tmp_path, {"a.WRD": f"0 16000 {word}"})
        pz.extract_corpus(tmp_path / "a.wav", tmp_path / "set")
        assert pz.estimates(tmp_path / "set")["word"].to_pylist() == [word]
