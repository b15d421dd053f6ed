"""An output replaces only our own earlier file of its kind, and a CSV file runs nothing."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure

import polezero_fast as pz
from polezero_fast.plots.style import save
from polezero_fast.store.outputs import PAGES, check_output
from polezero_fast.store.spreadsheet import unescaped, write_csv
from tests.helpers import STORED, polezero, write_speech

VERSION_1 = STORED / "1"
COMMANDS = {
    "export a.wav": "x.csv",
    "plot a.wav": "x.png",
    "train a.wav": "x",
    "enrol model.pz a.wav": "x",
    "score model.pz --enrol a.wav --test a.wav": "x.parquet",
    "compare model.pz --known a.wav --questioned a.wav": "x.html",
    "fuse s.csv --calibration c.json": "x.csv",
}
FOLDER_COMMANDS = ["extract a.wav", "export a.wav --praat", "evaluate a.wav", "fuse s.csv", "demo"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_speech(Path("a.wav"))
    shutil.copyfile(VERSION_1 / "model.pz", "model.pz")


def assert_refused(command, message):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    before = everything()
    assert message in polezero(*command.split(), status=1)
    assert everything() == before


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_no_command_replaces_a_file_of_the_users(command, name):
    Path(name).write_text("mine")
    assert_refused(f"{command} -o {name}", "did not write")


@pytest.mark.parametrize("command", [*COMMANDS, *FOLDER_COMMANDS, "align a.wav"])
def test_no_command_writes_into_a_dataset(command):
    shutil.copytree(VERSION_1 / "dataset", "d")
    assert_refused(f"{command} -o d/new/{COMMANDS.get(command, '')}", "inside the dataset")


@pytest.mark.parametrize("name", ["report.html", "metrics.json", "scores.parquet", "2-det.png"])
@pytest.mark.parametrize("command", ["evaluate a.wav", "fuse s.csv"])
def test_no_file_in_a_folder_of_results_is_replaced(command, name):
    Path(name).write_text("mine")
    assert_refused(f"{command} -o .", f"{name} exists")


def test_inputs_are_kept_even_where_we_wrote_them():
    Path("m.csv").write_text('"recording","speaker","segment","path"\na,ann,1,a.wav\n')
    assert_refused("export m.csv -o m.csv", "also an input")
    Path("p.csv").write_text('"recording","path","kind","reason"\n"a","a.wav","failed","x"\n')
    assert_refused("export p.csv -o ./p.csv", "also an input")
    assert_refused("enrol model.pz a.wav -o model.pz", "not a speakers file")
    assert_refused(
        "compare . --known a.wav --questioned a.wav -o x.html --save-model x.html", "both"
    )
    (part,) = Path(shutil.copytree(VERSION_1 / "dataset", "d")).iterdir()
    assert_refused(f"score model.pz --enrol d --test d -o {part}", "inside the dataset")
    pq.write_table(pa.table({"log10_lr": [1.0]}), "theirs.parquet")
    assert_refused("score model.pz --enrol d --test d -o theirs.parquet", "did not write")


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_our_pictures_are_replaced_and_others_from_matplotlib_are_not(name):
    for inches in (1, 2):
        before = Path(name).exists() and Path(name).read_bytes()
        save(Figure((inches, inches)), name)
        assert Path(name).read_bytes() != before
    Figure((1, 1)).savefig(name)
    assert_refused(f"plot a.wav -o {name}", "did not write")


def test_our_exports_are_replaced_and_a_formant_file_saved_by_praat_is_not():
    import parselmouth

    for options in ("-o t.csv", "-o t.csv --per token", "-o t.csv --per problem", "-o t.csv"):
        polezero("export", "a.wav", *options.split())
    assert "time_s" in pd.read_csv("t.csv")
    for _ in range(2):
        polezero("export", "a.wav", "--praat", "-o", "p")
    parselmouth.Sound("a.wav").to_formant_burg().save("p/a.poles.Formant", "SHORT_TEXT")
    assert_refused("export a.wav --praat -o p", "did not write")


def test_a_case_report_replaces_only_a_case_report():
    audio = sorted((VERSION_1 / "systems" / "audio").glob("*.flac"))
    for note in ("first", "second"):
        pz.compare(VERSION_1 / "systems" / "mfcc.pz", *audio[:2], "report.html", note=note)
    assert "second" in Path("report.html").read_text("utf-8")
    with pytest.raises(pz.PolezeroError, match="not an evaluation's report"):
        check_output("report.html", PAGES["evaluation.html"])


def test_formulas_are_text_in_cells_and_in_names():
    live = [
        "=2+2", "-A1+B1", "+1.5*2", "-A1", "+A1", "@A1+1", "@SUM(A1)", "-1-1", "\t=1", " -B2",
        "-pi", "=\\+cmd|x!A1", "-2+3\n", "\uff1d1+1", "'=1", "+\n1+1",
    ]  # fmt: skip
    inert = [
        "@",
        "-",
        "+",
        "=",
        "=\\",
        "@U",
        "@:",
        "@`",
        "@\\",
        "@_^",
        "+NSN+",
        "-1.5",
        "-1e-3",
        "a=b",
    ]
    table = pa.table({"=2+2": [*live, *inert, None], "-1": [-1.5] * (len(live + inert) + 1)})
    write_csv([table], "t.csv")
    found = pd.read_csv("t.csv", keep_default_na=False)
    assert list(found) == ["'=2+2", "-1"]
    assert list(found["'=2+2"]) == [*(f"'{text}" for text in live), *inert, ""]
    assert set(found["-1"]) == {-1.5}
    assert unescaped(pa.chunked_array([list(found["'=2+2"])])).to_pylist() == [*live, *inert, ""]
