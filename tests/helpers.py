from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from click.testing import CliRunner

from polezero_fast.annotations.intervals import Interval, Tier
from polezero_fast.annotations.textgrid import textgrid_text
from polezero_fast.cli.main import main
from polezero_fast.simulate.synthetic import RATE, Speaker, utterance

STORED = Path(__file__).parent / "stored"


def polezero(*arguments, status=0):
    """Run the command in this process, and return all that it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@cache
def speech(seed=0, syllables=6):
    rng = np.random.default_rng(seed)
    return utterance(Speaker.random(rng, "M"), syllables, rng)


def write_textgrid(path, tiers, duration_s=10.0):
    tiers = [Tier(name, [Interval(*i) for i in intervals]) for name, intervals in tiers]
    path.write_text(textgrid_text(tiers, duration_s), "utf-8")


def write_speech(path, seed=0, repeats=1, annotated=True):
    samples, intervals = speech(seed)
    seconds = len(samples) / RATE
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.tile(samples, repeats), RATE)
    if annotated:
        every = [
            (a + n * seconds, b + n * seconds, x) for n in range(repeats) for a, b, x in intervals
        ]
        write_textgrid(path.with_suffix(".TextGrid"), [("phones", every)], repeats * seconds)
    return path


def extracted(corpus, output, *options, status=0):
    polezero("extract", corpus, "-o", output, *options, status=status)
    return pd.read_parquet(output)


def rewritten(manifest, path, change):
    """A copy of a manifest, with absolute paths, after ``change`` has edited its table."""
    table = pd.read_csv(manifest, dtype=str)
    table["path"] = [str(manifest.parent / name) for name in table["path"]]
    change(table).to_csv(path, index=False)
    return path


MARKUP = "<img src=x onerror=document.title='run'><b>$x^$"
