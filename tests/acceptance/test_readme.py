"""The README's commands, with real speech in place of the demo's."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd

import polezero_fast as pz
from benchmarks.accuracy import trials
from tests.helpers import polezero

README = Path(__file__).resolve().parents[2] / "README.md"


def test_the_readme_runs_on_real_speech(librispeech, tmp_path, monkeypatch):
    """The reference is dev-clean, and the case is two chapters of a speaker from test-clean."""
    monkeypatch.chdir(tmp_path)
    for recording in trials.librispeech(librispeech.parent, "dev-clean"):
        (folder := Path("demo/corpus", recording.speaker)).mkdir(parents=True, exist_ok=True)
        for path in recording.files:
            shutil.copy(path, folder)
    own = [r for r in trials.librispeech(librispeech.parent, "test-clean") if r.speaker == "7021"]
    sessions = sorted({r.columns["session"] for r in own})
    longest = (
        max(
            (r for r in own if r.columns["session"] == one),
            key=lambda r: float(r.columns["duration_s"]),
        )
        for one in sessions[:2]
    )
    text = README.read_text("utf-8").replace("\\\n", " ")
    for letter, recording in zip("ab", longest, strict=True):
        text = text.replace(
            f"demo/case/synth1-01/synth1-01{letter}.wav", Path(recording.path).as_posix()
        )

    commands = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    said = [polezero(*shlex.split(line, comments=True)[1:]) for line in commands.splitlines()]
    assert float(re.search(r"likelihood ratio (-?[\d.]+\d)", said[0])[1]) > 0
    tokens = pd.read_csv("tokens.csv")
    assert tokens.speaker.nunique() == 40
    assert tokens.zero1_hz.notna().mean() > 0.5
    assert pz.Dataset("features").rows == tokens.frames.sum()
    (code,) = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    exec(code, found := {})
    assert found["table"]["pole1_hz"].null_count < 0.5 * len(found["table"])
