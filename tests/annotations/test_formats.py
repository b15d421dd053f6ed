"""Each annotation format, and the choice of its tier and labels."""

import random

import pytest
from parselmouth.praat import call

from polezero_fast import PolezeroError
from polezero_fast.annotations.formats import read_annotation
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import Selection, no_such_label, read_segments
from polezero_fast.corpus.sources import load_corpus
from tests.helpers import polezero, write_speech, write_textgrid
from tests.texts import write_files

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


@pytest.mark.parametrize("form", ["text", "short text", "chronological text"])
def test_praats_forms_and_trigraphs_read_as_praat_shows_them(tmp_path, form):
    grid = call("Create TextGrid", 0, 1, "tones phones", "tones")
    call(grid, "Insert point", 1, 0.1, "H*")
    labels = [r"\ng", r"a\~^\:f", r't\sh\e"', "r\\", r"J\_0"]
    for n, label in enumerate(labels):
        if n:
            call(grid, "Insert boundary", 2, n / 5)
        call(grid, "Set interval text", 2, n + 1, label)
    call(grid, f"Save as {form} file", str(path := tmp_path / "a.TextGrid"))
    assert [label for label, _ in segments(path)] == ["ŋ", "ã\u02d0", "tʃë", "r\\", r"J\_0"]
    assert Selection.of(r"\ng").matches("ŋ")


@pytest.mark.parametrize(
    "text",
    [
        "0.0 0.25 N\n0.25 0.5 é",
        "0\t0,25\tN -31.5\n0,25\t0,5\té",
        "signal a\nnfields 1\n#\n 0.25 121 N; note\n 0.5 121 é",
        "0 2500000.0 N\n2500000.0 5000000.0 \\303\\251\n///\n0 5000000 M",
        "0 2500000 'N'\n2500000 5000000 \"\\351\" -2.5",
        '#!MLF!#\n"*/a.lab"\n0 2500000 \\N\n2500000 5000000 é\n.\n',
    ],
)
def test_every_kind_of_lab_file(tmp_path, text):
    (tmp_path / "a.lab").write_text(text, "utf-8")
    assert [tier.intervals for tier in read_annotation(str(tmp_path / "a.lab"), 1)] == [INTERVALS]


@pytest.mark.parametrize("pattern", ["*/a.rec", "a.lab", "/old/mfc/a.lab", "labs\\a.lab", "*a.lab"])
def test_a_master_label_file_gives_phones_above_states(tmp_path, pattern):
    other = pattern.replace("a.", "b.")
    rows = "0 900000 s2 -1 N -3 no\n900000 1800000 s3 -2\n1800000 2700000 s2 -1 OW -1"
    (tmp_path / "all.mlf").write_text(
        f'#!MLF!#\n"{other}"\n0 900000 M\n.\n"{pattern}"\n{rows}\n.\n'
    )
    found = read_segments(Recording("a.wav", "a", annotation=str(tmp_path / "all.mlf")), None, 1)
    assert [(s.label, s.end_s, s.word) for s in found] == [("N", 0.18, "no"), ("OW", 0.27, "no")]


def test_json_that_is_not_an_annotation_is_passed_over(tmp_path):
    write_files(tmp_path, {"a.wav": "", "a.json": '{"microphone": 3}', "a.lab": "0.1 0.2 N"})
    assert load_corpus(tmp_path)[0].annotation == str(tmp_path / "a.lab")


@pytest.mark.parametrize(
    ("wanted", "found", "option"),
    [
        ("N", "N_B N_I NG_E", "N_*"),
        ("AH", "AH0 AH1_E AA1", "AH*"),
        ("a", "a1 a2 ai1", "a1,a2"),
        ("n", "a-n+t a-ng+t", "*-n+*"),
    ],
)
def test_a_label_that_lacks_its_suffix_gets_a_pattern(wanted, found, option):
    assert f"--labels '{option}'" in no_such_label(wanted, found.split())


def test_a_label_that_matches_only_some_of_its_forms_gets_a_warning(tmp_path):
    audio = write_speech(tmp_path / "a.wav", annotated=False)
    write_files(tmp_path, {"a.lab": "0.1 0.2 N\n0.2 0.3 N_B\n0.3 0.4 NG_E"})
    assert "'N,N_*'" in polezero("extract", audio, "--labels", "N", "-o", tmp_path / "a")
    polezero("extract", audio, "-o", tmp_path / "all")
    assert "'N,N_*'" in polezero(
        "export", tmp_path / "all", "--labels", "N", "-o", tmp_path / "t.csv"
    )
    assert "take in" not in polezero("extract", audio, "--labels", "N,N_*", "-o", tmp_path / "b")


@pytest.mark.parametrize(("name", "text"), [("a.PHN", ""), ("a.csv", "start,end,label")])
def test_an_empty_annotation_is_refused(tmp_path, name, text):
    write_files(tmp_path, {name: text})
    with pytest.raises(PolezeroError, match="holds no intervals"):
        segments(tmp_path / name)
