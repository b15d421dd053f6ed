"""Make the detector's training examples, as files in a scratch folder. A rerun keeps those made.

    python -m training.prepare path/to/data scratch

The data folder holds the corpora ``librispeech``, ``librispeech-singles`` and ``children``. Every
other dev-clean speaker is kept for tuning, and test-clean and every other child for testing.
"""

import csv
import shutil
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from joblib import Parallel, delayed

from polezero_fast import align
from training.examples import examples_of
from training.known_sounds import librispeech_rows
from training.praat_labels import labelled
from training.real_sounds import excitations, real_sounds, voiced_by
from training.synthetic_sounds import random_tubes, synthetic_sound
from training.truth import Sound

# The first word of each random seed, so that no test's seed can draw a training sound.
STREAM = 1
SYNTHETIC_JOBS, ALIKE_JOBS, SOUNDS_PER_JOB, TUBES_PER_JOB = 10, 6, 18_000, 320
RECORDINGS_PER_JOB, COPIES, NASALS_PER_EXCITATION = 60, 6, 14


def every_other_speaker(rows: list[dict[str, str]], first: int) -> list[dict[str, str]]:
    """The rows of half of the speakers: 0 for the half that trains, 1 for the other."""
    chosen = sorted({row["speaker"] for row in rows})[first::2]
    return [row for row in rows if row["speaker"] in chosen]


def manifest_rows(folder: Path) -> list[dict[str, str]]:
    with (folder / "manifest.csv").open() as file:
        return list(csv.DictReader(file))


def training_recordings(data: Path, scratch: Path) -> list[tuple[Path, str]]:
    """The path and the kind of voice of each recording. The singles are aligned in a copy."""
    adults, children, singles = data / "librispeech", data / "children", scratch / "singles"
    if not singles.exists():
        shutil.copytree(data / "librispeech-singles", singles)
    align(singles / "audio")
    development = every_other_speaker(librispeech_rows(adults, "dev-clean"), 0)
    return [
        *((singles / row["path"], row["sex"]) for row in manifest_rows(singles)),
        *((adults / row["path"], row["sex"]) for row in development),
        *((children / r["path"], "child") for r in every_other_speaker(manifest_rows(children), 0)),
    ]


def synthetic_job(rng: np.random.Generator, alike: bool = False) -> list[list[Sound]]:
    tubes = random_tubes(rng, TUBES_PER_JOB // (6 if alike else 1))
    return [
        [synthetic_sound(rng, tubes, alike) for _ in range(SOUNDS_PER_JOB // 3)] for _ in range(3)
    ]


def real_job(rng: np.random.Generator, paths: list[tuple[Path, str]]) -> list[list[Sound]]:
    recordings = [labelled(*one) for one in paths]
    murmurs = [tube for name, tube in random_tubes(rng, 150) if name == "murmur"]
    voices = [found for one in recordings for found in excitations(one)]
    copies = [COPIES * (2 if voice == "child" else 1) for _, voice in paths]  # they are few
    return [
        [s for one, n in zip(recordings, copies, strict=True) for s in real_sounds(rng, one, n)],
        [voiced_by(rng, one, murmurs) for one in voices * NASALS_PER_EXCITATION],
    ]


def write_examples(path: Path, seed: list[int], job, *arguments) -> None:
    """Store a job's examples, in arrays named for their number of cells and their field."""
    arrays = defaultdict(list)
    for sounds in job(np.random.default_rng(seed), *arguments):
        for some in examples_of(sounds):
            for field, values in some._asdict().items():
                arrays[f"{some.inputs.shape[1]} {field}"].append(values)
    np.savez(path, **{name: np.concatenate(parts) for name, parts in arrays.items()})


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("scratch", type=click.Path(file_okay=False, path_type=Path))
@click.option("--jobs", default=-1, help="Workers.  [default: all cores]")
def main(data: Path, scratch: Path, jobs: int) -> None:
    paths = training_recordings(data, scratch)
    work = [(synthetic_job,)] * SYNTHETIC_JOBS + [
        (real_job, paths[first : first + RECORDINGS_PER_JOB])
        for first in range(0, len(paths), RECORDINGS_PER_JOB)
    ]
    work += [(synthetic_job, True)] * ALIKE_JOBS
    Parallel(jobs)(
        delayed(write_examples)(path, [STREAM, n], *job)
        for n, job in enumerate(work)
        if not (path := scratch / f"examples-{n:02}.npz").exists()
    )


if __name__ == "__main__":
    main()
