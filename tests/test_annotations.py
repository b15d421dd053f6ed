import random

import pytest
from praatio.utilities.textgrid_io import parseTextgridStr

from polezero_fast import PolezeroError
from polezero_fast.corpus.annotations import read_annotation
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection, read_segments
from tests.helpers import write_textgrid

INTERVALS = [(0.0, 0.25, "N"), (0.25, 0.5, "é")]
SHORT = """File type = "ooTextFile"
Object class = "TextGrid"

-0.2
1
<exists>
2
"TextTier" "tones" 0 1 1
0.5 "H*"
"IntervalTier"
"phones"
-0.2 1 ! a comment with 3 numbers and a " in it
2
-0.2 5e-05 "say ""é"" [1]
again! 2"
5E-05 1.0003 "N"
"""
FILES = {
    "a.PHN": "0 4000 N\n4000 8000 é\n",
    "a.lab": "#!MLF!#\n0 2500000 N -31.5\n\n2500000 5000000 é\n",
    "a.ctm": ";; made by hand\na 1 0 0.25 N 0.9\na 1 0.25 0.25 é\n",
    "a.csv": "Segments\n\nLabel;Start;End\nN;0;0,25\n;;\né;0,25;0,5\n",
    "a.tsv": "tmin\ttier\ttext\ttmax\n0\tphones\tN\t0.25\n0.25\tphones\té\t0.5\n",
}


def segments(path, tier=None, **recording):
    found = read_segments(Recording("a.wav", "a", annotation=str(path), **recording), tier, 16000)
    return [(s.label, s.speaker) for s in found if s.label]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_format_in_every_encoding(tmp_path, encoding, newline):
    for name, text in (FILES | {"a.TextGrid": SHORT}).items():
        (tmp_path / name).write_text(text, encoding, newline=newline)
        (tier,) = read_annotation(str(tmp_path / name), 16000)
        awkward = [(-0.2, 5e-05, 'say "é" [1]\nagain! 2'), (5e-05, 1.0003, "N")]
        assert tier.intervals == (awkward if text is SHORT else INTERVALS)


def test_other_tools_textgrids_read_as_praatio_reads_them(formats):
    paths = sorted(formats.glob("*/*.TextGrid"))
    assert len(paths) > 10
    for path in paths:
        text = path.read_text("utf-16" if path.read_bytes()[0] > 250 else "utf-8")
        expected = [
            [(float(start), float(end), label) for start, end, label in tier["entries"]]
            for tier in parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
        assert [tier.intervals for tier in read_annotation(str(path), 1)] == expected, path


@pytest.mark.parametrize("name", ["phones", "phone", "MAU", "Phones"])
def test_the_phone_tier_is_found(tmp_path, name):
    write_textgrid(tmp_path / "a.TextGrid", [("ORT-MAU", [(0, 1, "no")]), (name, [(0, 1, "n")])])
    assert segments(tmp_path / "a.TextGrid") == [("n", None)]


def test_a_tier_for_each_speaker_gives_the_speaker(tmp_path):
    names = ["Ann - word", "Ann - phone", "Bo Li - phones"]
    write_textgrid(path := tmp_path / "a.TextGrid", [(name, [(0, 1, "N")]) for name in names])
    assert segments(path) == segments(path, speaker="pair7") == [("N", "Ann"), ("N", "Bo Li")]
    assert segments(path, speaker="Ann") == segments(path, "Ann - phone") == [("N", "Ann")]


@pytest.mark.parametrize("names", [("one", "two"), ("phones", "phones"), ("phones", "MAU")])
def test_ambiguous_tiers_are_listed_and_can_be_chosen_by_number(tmp_path, names):
    write_textgrid(
        path := tmp_path / "a.TextGrid", zip(names, ([(0, 1, "x")], [(0, 1, "y")]), strict=True)
    )
    with pytest.raises(PolezeroError, match=f"1 '{names[0]}', 2 '{names[1]}'"):
        segments(path)
    assert segments(path, "2") == [("y", None)]


def test_one_ctm_serves_many_recordings_and_channels(tmp_path):
    (path := tmp_path / "all.ctm").write_text("b A 0 1 x\na A 0 1 y\na B 0 1 z\n")
    assert segments(path, channel=2) == [("z", None)]
    with pytest.raises(PolezeroError, match="--tier"):
        segments(path)


def test_labels_match_exactly_apart_from_stars():
    selection = Selection.of("n, AH*,?")
    labels = ["n", "N", "ng", "AH", "AH1", "?", "x", ""]
    assert list(filter(selection.matches, labels)) == ["n", "AH", "AH1", "?"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.lab", "the north wind", "transcript"),
        ("a.lab", "0 1600 N", "too small for HTK"),
        ("a.PHN", "0.1 0.2 N", "whole numbers"),
        ("a.csv", "start,end,label\n1,0.5,N", "before it starts"),
        ("a.csv", "start,end,label\n1,soon,N", "line 2: 'soon'"),
        ("a.TextGrid", SHORT[:-12], "ends early"),
        ("a.TextGrid", SHORT.replace("\n2\n-0.2 5e", "\n999999999999\n-0.2 5e"), "ends early"),
        ("a.TextGrid", SHORT.replace("\n2\n-0.2 5e", "\n1\n-0.2 5e"), "more than its sizes"),
        ("a.TextGrid", "ooBinaryFile", "binary"),
    ],
)
def test_a_bad_annotation_gets_a_message(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(PolezeroError, match=message):
        read_annotation(str(tmp_path / name), 16000)


def test_fuzzed_annotations_give_tiers_or_a_message(tmp_path):
    write_textgrid(tmp_path / "long.TextGrid", [("phones", INTERVALS)])
    texts = FILES | {
        "a.TextGrid": SHORT,
        "long.TextGrid": (tmp_path / "long.TextGrid").read_text("utf-8"),
    }
    bits = [
        b'"',
        b"\n",
        b"\r",
        b"-",
        b"1e999",
        b"nan",
        b"\xff",
        b"\0",
        b"[",
        b"!",
        b",",
        b" ",
        b"9" * 5000,
        "²".encode(),
        b"",
    ]
    rng, outcomes = random.Random(0), set()
    for _ in range(4000):
        name = rng.choice(sorted(texts))
        data = bytearray(texts[name].encode(rng.choice(["utf-8", "utf-8", "utf-16"])))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 4, 40])] = rng.choice(bits)
        (tmp_path / name).write_bytes(data)
        try:
            tiers = read_annotation(str(tmp_path / name), 16000)
            assert all(i.start_s <= i.end_s < float("inf") for t in tiers for i in t.intervals)
            outcomes.add("tiers")
        except PolezeroError as error:
            assert name in str(error)
            outcomes.add("message")
    assert outcomes == {"tiers", "message"}
