"""Trial lists in, and tables of scores out and in again."""

import json
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import polezero_fast as pz
from polezero_fast.corpus.recording import Recording
from polezero_fast.scores.files.headerless import SCORE_LAYOUTS
from polezero_fast.scores.files.tables import read_table
from polezero_fast.scores.files.trials import resolve
from polezero_fast.store.scores import check_scores_output, write_scores

KEY = [True, False]


def written(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list").write_bytes(text.encode(encoding))
    return tmp_path / "list"


def plain(trials):
    return [None if part is None else list(part) for part in trials]


@pytest.mark.parametrize(
    ("text", "target", "channel"),
    [
        ("enrol,test\n19,x\n26,y\n", None, None),
        ("Test;Enroll;Label\r\nx;19;TRUE\r\n;;\r\ny;26;FALSE\r\n", KEY, None),
        ("My trials\n\nenrol, test, key\n19, x, target\n26, y, nontarget\n", KEY, None),
        ("enrol,test,target,channel\n19,x,1.0,phone\n26,y,0.0,room", KEY, None),
        ("enrol test target\n19 x 1\n26 y 0\n", KEY, None),
        ("19 x\n26 y\n", None, None),
        ("# Kaldi\n19  x target\n\n26\ty nontarget \n", KEY, None),
        ("19 x target Y N\r26 y nontarget N N\r", KEY, None),
        ("19 x 1\n26 y 0\n", KEY, None),
        ("1 19 x\r\n0 26 y\r\n", KEY, None),
        ("modelid\tsegmentid\tside\n19\tx\ta\n26\ty\tb\n", None, [1, 2]),
        (
            "modelid\tsegmentid\tside\ttargettype\n19\tx\ta\ttarget\n26\ty\ta\tnontarget",
            KEY,
            [1, 1],
        ),
        ("19 m x:A\n26 f y:B\n", None, [1, 2]),
        ("19 m x a\n26 f y b\n", None, [1, 2]),
        ("19,x,A\n26,y,B\n", None, [1, 2]),
        ("19,x,a,target,Y,N\n26,y,b,nontarget,Y,Y\n", KEY, [1, 2]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_gives_the_same_trials(text, target, channel, encoding, tmp_path):
    trials = pz.read_trials(written(tmp_path, text, encoding))
    assert plain(trials) == [["19", "26"], ["x", "y"], target, channel]


def test_a_digit_is_a_name_where_it_cannot_be_the_key(tmp_path):
    kaldi = pz.read_trials(written(tmp_path, "1 0 nontarget\n0 0 target\n"))
    assert plain(kaldi)[:3] == [["1", "0"], ["0", "0"], [False, True]]
    vox = pz.read_trials(written(tmp_path, "1 19 19\n0 1 26\n"))
    assert plain(vox)[:3] == [["19", "1"], ["19", "26"], KEY]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 19 1\n0 26 1\n", "'enrol test key' or as 'key enrol test'"),
        ("1 x target\n0 y maybe\n", "'0 y maybe' is not in a form"),
        ("a b target\nc d\n", "line 2 has 2 fields"),
        ("a b 0.5\nc d 0.7\n", "no header"),
        ("enrol,test,target\na,b,2\n", "'2' is no key"),
        ("enrol,test,target\na,b,1\nc,d,\n", "'c' against 'd' has no key"),
        ("enrol,test\na,\n", "lacks a name"),
        ("enrol,test,test\na,b,c\n", "two columns"),
        ("modelid\tsegmentid\tside\na\tb\tq\n", "no channel"),
        ("enrol,test\n", "lists no trial"),
        ("", "lists no trial"),
    ],
)
def test_a_doubtful_list_is_refused(text, cause, tmp_path):
    with pytest.raises(pz.PolezeroError, match=cause) as refusal:
        pz.read_trials(written(tmp_path, text))
    assert str(tmp_path) in str(refusal.value)


RECORDINGS = [
    Recording("/data/id1/v/00001.wav", "id1/v/00001", "id1"),
    Recording("/data/id2/v/00001.wav", "id2/v/00001", "id2"),
    Recording("/data/id2/w/take.1.flac", "take.1", "id2"),
    Recording("/data/call.sph", "call#1", channel=1),
    Recording("/data/call.sph", "call#2", channel=2),
    Recording("/data/stereo.sph", "stereo"),
    Recording("/data/7.wav", "7", "id1"),
]
SPEAKERS = ["id1", "id2", "7"]


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("id1", "id1"),
        ("take.1", RECORDINGS[2]),
        ("id2/v/00001.wav", RECORDINGS[1]),
        ("id2\\v\\00001.m4a", RECORDINGS[1]),
        ("./data/id1/v/00001", RECORDINGS[0]),
        ("/data/id2/w/take.1.flac", RECORDINGS[2]),
        ("7.wav", RECORDINGS[6]),
    ],
)
def test_a_name_means_a_speaker_or_a_recording(name, meaning):
    found = resolve([name, "id2", name], SPEAKERS, RECORDINGS, "list")
    assert (found.names, found.meanings) == ([name, "id2"], [meaning, "id2"])
    assert list(found.numbers) == [0, 1, 0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("v/00001.wav", "could be"),
        ("call", "could be"),
        ("7", "both a speaker and a recording"),
        ("d1/v/00001.wav", "not on that side"),
        ("take", "not on that side"),
    ],
)
def test_an_unknown_or_ambiguous_name_is_refused(name, cause):
    with pytest.raises(pz.PolezeroError, match=cause):
        resolve([name], SPEAKERS, RECORDINGS, "list")


def test_a_side_picks_the_channel():
    wanted, channel = ["call.sph", "call.sph", "stereo", "stereo"], np.array([2, 1, 1, 2])
    found = resolve(wanted, SPEAKERS, RECORDINGS, "list", channel)
    assert [(found.names[n], found.meanings[n].name) for n in found.numbers] == [
        ("call.sph:B", "call#2"),
        ("call.sph", "call#1"),
        ("stereo", "stereo"),
        ("stereo:B", "stereo#2"),
    ]
    assert [found.meanings[n].channel for n in found.numbers] == list(channel)


def test_many_files_of_one_stem_resolve_in_linear_time():
    names = [f"id{n}/v/00001.wav" for n in range(20000)]
    recordings = [Recording(f"/data/{name}", name[:-4]) for name in names]
    start = time.process_time()
    assert resolve(names * 10, [], recordings, "list").meanings == recordings
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    "text",
    [
        "19 26 1.5\n26 26 -2e-1\n",
        "19 26 1.5 nontarget\n26 26 -0.2 target\n",
        "19 26 0 1.5\n26 26 1 -0.2\n",
        "1.5 19 26\n-0.2 26 26\n",
        "19 26 1,5\n26 26 -0,2\n",
        "enrol;test;score\n19;26;1,5\n26;26;\N{MINUS SIGN}0,2\n",
        ',enrol,test,score\n0,19,26,1.5\n,enrol,test,score\n1, "26",26, -.2\n',
    ],
)
def test_every_form_gives_the_same_scores(text, tmp_path):
    table = read_table(written(tmp_path, text), SCORE_LAYOUTS)
    assert (table.enrol.tolist(), table.test.tolist()) == (["19", "26"], ["26", "26"])
    assert list(table.scores("score")) == [1.5, -0.2]


@pytest.mark.parametrize("cells", [("1,234", "0.5"), ("1,234", "987"), ("-inf", "1"), ("?", "1")])
def test_a_doubtful_score_is_refused(cells, tmp_path):
    path = written(tmp_path, "enrol;test;score\na;b;{}\nc;d;{}\n".format(*cells))
    with pytest.raises(pz.PolezeroError, match="'a' against 'b'"):
        read_table(path, SCORE_LAYOUTS).scores("score")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_round_trip_keeps_names_and_values(suffix, tmp_path):
    names = ["=1+1", "'=1+1", "@SUM(A1)", "'t Hart", "007", "NA", 'a,"b"', "Zoë", "-"]
    scores = [None, *np.random.default_rng(0).normal(size=len(names) - 1)]
    table = pa.table({"enrol": names, "test": names[::-1], "log10_lr": scores})
    for _ in range(2):  # over its own earlier output too
        write_scores(path := tmp_path / f"scores{suffix}", table)
    again = read_table(path, SCORE_LAYOUTS)
    assert (again.enrol.tolist(), again.test.tolist()) == (names, names[::-1])
    np.testing.assert_array_equal(again.scores("log10_lr"), np.array(scores, float))
    assert suffix != ".csv" or not pd.read_csv(path).enrol.str.match("[=@]").any()


def test_metadata_is_kept_and_a_later_version_refused(tmp_path):
    table = pa.table({"enrol": ["a"], "test": ["b"], "score": [1.0]})
    later = {"polezero": json.dumps({"model": "abc", "kind": "scores", "format_version": 99})}
    write_scores(tmp_path / "a.parquet", table.replace_schema_metadata(later))
    header = json.loads(pq.read_schema(tmp_path / "a.parquet").metadata[b"polezero"])
    assert (header["model"], header["format_version"]) == ("abc", 2)
    pq.write_table(table.replace_schema_metadata(later), tmp_path / "b.parquet")
    with pytest.raises(pz.PolezeroError, match="later release"):
        read_table(tmp_path / "b.parquet", SCORE_LAYOUTS)


def test_only_our_own_scores_are_written_over(tmp_path):
    table = pa.table({"enrol": ["a"], "test": ["b"], "score": [1.0], "log10_lr": [1.0]})
    pq.write_table(table, tmp_path / "theirs.parquet")
    table.to_pandas().to_csv(tmp_path / "theirs.csv", index=False)
    (tmp_path / "noted.csv").write_text('"enrol","test","score","log10_lr","notes"\n')
    for path in list(tmp_path.iterdir()):
        with pytest.raises(pz.PolezeroError, match="not a table of scores that"):
            write_scores(path, table)
    write_scores(tmp_path / "ours.csv", table)
    (tmp_path / "link.csv").hardlink_to(tmp_path / "ours.csv")
    with pytest.raises(pz.PolezeroError, match="also an input"):
        check_scores_output(tmp_path / "ours.csv", [None, tmp_path / "link.csv"])
