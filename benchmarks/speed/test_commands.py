"""Whole commands, by the clock, start-up included."""

import shutil
import subprocess
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import soundfile

import polezero_fast as pz
from benchmarks.helpers import COMMAND, transmit
from benchmarks.speed.praat import burg
from polezero_fast.corpus.sources import load_corpus


def peak_mb(arguments, folder):
    """Run the command in an emptied folder, and return its peak memory."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run, peak = psutil.Popen([*COMMAND, *map(str, arguments)], cwd=folder, **quiet), 0
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, run.memory_info().rss)
        time.sleep(0.005)
    assert run.returncode == 0 or "compare" in arguments  # a case may get no number
    return peak / 2**20


@pytest.fixture
def command(timed, tmp_path):
    def run(group, name, *arguments, rounds=3):
        peak, row = timed(
            group, name, lambda: peak_mb(arguments, tmp_path / "run"), wall=True, rounds=rounds
        )
        row[3] = f" ({peak:.0f} MB)"
        shutil.rmtree(tmp_path)

    return run


@pytest.fixture(scope="module")
def made(manifest, speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    soundfile.write(folder / "2s.wav", speech[:32000], 16000)
    # The first speaker makes the case, so the model must not be trained on them.
    recordings = load_corpus(manifest)
    own = [r for r in recordings if r.speaker == recordings[0].speaker]
    pz.train([r for r in recordings if r not in own], folder / "model")
    known, questioned = (
        np.concatenate([soundfile.read(r.path)[0] for r in own[n::2]]) for n in (0, 1)
    )
    soundfile.write(folder / "known.wav", known, 16000)
    soundfile.write(folder / "questioned.wav", questioned, 16000)
    soundfile.write(folder / "call.wav", *transmit(questioned, 16000, "noise:20+telephone+gsm"))
    pz.extract_corpus(manifest, folder / "set", labels="N,M")
    return folder


@pytest.mark.parametrize("who", ["Praat", "pz.extract"])
def test_corpus_in_memory(timed, manifest, who):
    audio = [soundfile.read(recording.path) for recording in load_corpus(manifest)]
    analyse, peer = burg if who == "Praat" else pz.extract, who == "Praat"
    name, rounds = f"{who} in memory, one core", 1 if peer else 3
    timed(
        "the corpus",
        name,
        lambda: [len(analyse(*a)) for a in audio],
        peer=peer,
        wall=True,
        rounds=rounds,
    )


@pytest.mark.parametrize("options", ["--jobs 2", "--jobs 1", "--labels N,M", "--ceiling auto"])
def test_corpus_to_parquet(command, manifest, options):
    command("the corpus", f"extract {options}", "extract", manifest, "-o", "out", *options.split())


@pytest.mark.parametrize(
    "name",
    [
        "--help",
        "extract, 2 s",
        "align, 2 s",
        "plot, 2 s",
        "export frames",
        "export tokens",
        "export speakers",
        "export for Praat",
        "train",
        "enrol",
        "score",
        "enrol, one core",
        "compare",
        "compare with a corpus",
        "evaluate",
    ],
)
def test_command(command, manifest, made, name):
    model, sides = (
        made / "model",
        ["--known", made / "known.wav", "--questioned", made / "call.wav"],
    )
    if name == "compare":
        sides[-1] = made / "questioned.wav"
    arguments = {
        "--help": ["--help"],
        "extract, 2 s": ["extract", made / "2s.wav", "-o", "out"],
        "align, 2 s": ["align", made / "2s.wav", "-o", "out"],
        "plot, 2 s": ["plot", made / "2s.wav", "-o", "out.png"],
        "export frames": ["export", made / "set", "-o", "out.csv"],
        "export tokens": ["export", made / "set", "--per", "token", "-o", "out.csv"],
        "export speakers": ["export", made / "set", "--per", "speaker", "-o", "out.csv"],
        "export for Praat": ["export", made / "set", "--praat", "-o", "out"],
        "train": ["train", manifest, "-o", "out"],
        "enrol": ["enrol", model, manifest, "-o", "out"],
        "score": ["score", model, "--enrol", manifest, "--test", manifest, "-o", "out.parquet"],
        "compare": ["compare", model, *sides, "-o", "out.html"],
        "enrol, one core": ["enrol", model, manifest, "-o", "out", "--jobs", 1],
        "compare with a corpus": ["compare", manifest, *sides, "-o", "out.html"],
        "evaluate": ["evaluate", manifest, "-o", "out"],
    }[name]
    command("commands", name, *arguments, rounds=1 if manifest in arguments else 3)


@pytest.mark.parametrize("hours", [1, 10])
def test_one_long_file(command, speech, tmp_path, hours):
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 16000, 1) as file:
        for _ in range(60 * hours):
            file.write(np.resize(speech, 60 * 16000))
    command(
        "scale", f"one file of {hours} h", "extract", tmp_path / "long.wav", "-o", "out", rounds=1
    )


@pytest.mark.parametrize("count", [10_000, 100_000])
def test_many_short_files(command, speech, tmp_path, count):
    for n in range(count):
        (folder := tmp_path / "in" / str(n // 1000)).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{n}.wav", speech[n * 997 % 900_000 :][:4800], 16000)
    command("scale", f"{count:,} files of 0.3 s", "extract", tmp_path / "in", "-o", "out", rounds=1)
