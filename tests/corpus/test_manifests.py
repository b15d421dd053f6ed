"""The columns that shape an experiment are read as meant, or refused."""

import pytest

import polezero_fast as pz
from polezero_fast import PolezeroError
from polezero_fast.corpus.design_columns import check_sexes, sex_code
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.sources import load_corpus
from tests.helpers import polezero, rewritten
from tests.texts import write_files


def loaded(tmp_path, header, *rows):
    lines = [f"{n}.wav,{row}" for n, row in enumerate(rows)]
    write_files(tmp_path, {"m.csv": "\n".join([f"path,{header}", *lines])})
    return load_corpus(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "header",
    [
        "Speaker,SEX,Session,Condition,Role",
        "speaker_id,gender,session_id,cond,roles",
        "Spk ID,Speaker Gender,SessionNo.,recording-condition,speaker_role",
    ],
)
def test_columns_under_other_names(tmp_path, header):
    (recording,) = loaded(tmp_path, header, "s1,F,2,call,test")
    cells = [recording.columns[name] for name in ("sex", "session", "condition", "role")]
    assert [recording.speaker, *cells] == ["s1", "F", "2", "call", "test"]
    assert len({name.lower() for name in recording.columns}) == len(recording.columns)


def test_our_name_wins_and_two_others_are_refused(tmp_path):
    assert loaded(tmp_path, "gender,sex", "x,F")[0].columns == {"gender": "x", "sex": "F"}
    with pytest.raises(PolezeroError, match="could both be the session"):
        loaded(tmp_path, "session_id,session_no", "1,2")


def test_one_session_or_condition_has_one_spelling(tmp_path):
    rows = "a,S01,Call", "a,s1,call", "a,NA,N/A", "b,s1,none", "b,s11,+5 dB", "b,s1-1,-5 dB"
    found = [(r.columns["session"], r.columns["condition"]) for r in loaded(
        tmp_path, "speaker,session,condition", *rows
    )]  # fmt: skip
    assert found == [
        ("S01", "Call"), ("S01", "Call"), ("", ""), ("s1", "none"),
        ("s11", "+5 dB"), ("s1-1", "-5 dB"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "names", [("S1089", "s1089"), ("007", "7"), ("19", "19.0"), ("Bo Li", "bo_li"), ("s1", "s 1")]
)
def test_a_speaker_spelt_in_two_ways_is_refused(tmp_path, names):
    with pytest.raises(PolezeroError, match=f"'{names[0]}' and '{names[1]}'"):
        loaded(tmp_path, "speaker", *names)
    write_files(
        tmp_path, {"s.csv": "enrol,test,score,speaker1,speaker2\na,b,1,{},{}".format(*names)}
    )
    with pytest.raises(PolezeroError, match="spell them alike"):
        pz.fuse(tmp_path / "s.csv", tmp_path / "out")


def test_speakers_with_like_names_stay_apart(tmp_path):
    names = "1-11", "11-1", "111", "10", "100", "1.1", "1.01", "a", "ä"
    assert tuple(r.speaker for r in loaded(tmp_path, "speaker", *names)) == names


def test_no_spelling_makes_a_sex_of_its_own():
    def check(*cells):
        check_sexes(Recording("a.wav", columns={"sex": cell}) for cell in cells)
        return {sex_code(cell) for cell in cells} - {""}

    assert check("F", "W", "female", "f.", "Male", "NA", "#N/A", "NULL", "") == {"f", "m"}
    assert check("1", "2", "NA") == {"1", "2"}
    for cells in (("M", "F", "Femal"), ("M", "FALSE"), ("1", "2", "9")):
        with pytest.raises(PolezeroError, match="Write M, F or X"):
            check(*cells)


def test_other_spellings_give_the_same_experiment(reference, tmp_path):
    def results(change):
        def with_roles(table):
            return change(table.assign(role=["background"] * 10 + ["test"] * 30))

        manifest = rewritten(reference, tmp_path / "m.csv", with_roles)
        return pz.evaluate(manifest, tmp_path / "results", "mfcc", labels="N")["systems"]

    names = {"role": "Role", "sex": "gender", "session": "session_id", "speaker": "Speaker ID"}
    assert results(lambda table: table.rename(columns=names)) == results(lambda table: table)


@pytest.mark.parametrize(
    ("column", "rows", "cell", "message"),
    [
        ("speaker", [0, 2], "NA", "pool them as one person"),
        ("session", [0], "NA", "has no session"),
        ("sex", [0, 1], "Mal", "Write M, F or X"),
    ],
)
def test_training_stops_at_a_cell_that_would_change_it(
    strangers, tmp_path, column, rows, cell, message
):
    def change(table):
        table.loc[rows, column] = cell
        return table[:4]

    manifest = rewritten(strangers, tmp_path / "m.csv", change)
    assert message in polezero(
        "train", manifest, "--system", "mfcc", "-o", tmp_path / "m.pz", status=1
    )
