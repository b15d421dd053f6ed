"""How well nasals are found without transcripts, and how well a wrong transcript is noticed.

python -m benchmarks.accuracy.alignment ../shared/data/librispeech SCRATCH_FOLDER [STEP]

With a STEP, only every STEP-th file of test-clean is used.
"""

import sys
import time
from pathlib import Path

import numpy as np
import soundfile

import polezero_fast as pz
from polezero_fast.annotations.textgrid import read_textgrid
from polezero_fast.corpus import alignment
from polezero_fast.corpus.recording import Recording
from training import known_sounds


def nasal_frames(path):
    """Whether each 10 ms lies in a nasal."""
    phones = read_textgrid(str(path))[-1].intervals
    times = np.arange(0.011, round(phones[-1].end_s, 2), 0.01)
    owners = np.searchsorted([phone.start_s for phone in phones], times) - 1
    return np.isin([phone.label for phone in phones], ["N", "M", "NG"])[owners]


def nasals(paths, scratch):
    began = time.process_time()
    pz.align(paths, scratch, jobs=1)
    speed = sum(soundfile.info(path).duration for path in paths) / (time.process_time() - began)
    found = np.concatenate([nasal_frames(scratch / f"{path.stem}.TextGrid") for path in paths])
    truth = np.concatenate([nasal_frames(path.with_suffix(".TextGrid")) for path in paths])
    print(f"Precision {truth[found].mean():.3f}, recall {found[truth].mean():.3f}")
    print(f"{speed:.1f} s of audio for each CPU second")


def transcripts(paths):
    """Each file with its own words, and with the other words that are nearest in number."""
    grids = (read_textgrid(str(path.with_suffix(".TextGrid"))) for path in paths)
    texts = [[word.label for word in grid[0].intervals if word.label] for grid in grids]
    flagged = []
    for path, own in zip(paths, texts, strict=True):
        other = min((t for t in texts if t != own), key=lambda t: abs(len(t) - len(own)))
        chunks = alignment.chunks_of(Recording(str(path)))[0]
        if len(chunks) == 1 and own:
            flagged.append(
                [alignment.label(chunks[0]._replace(words=w)).misfit for w in (own, other)]
            )
    alarms, hits = np.sum(flagged, axis=0)
    print(f"Of {len(flagged)} transcripts, {hits} swapped and {alarms} right ones do not fit")


def main(root, scratch, step=1):
    rows = known_sounds.librispeech_rows(root, "test-clean")[::step]
    paths = [root / row["path"] for row in rows]
    nasals(paths, scratch)
    transcripts(paths)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
