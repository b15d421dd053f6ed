"""How well nasals are found without transcripts.

python -m benchmarks.alignment ../shared/data/librispeech SCRATCH_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import polezero_fast as pz
from benchmarks import known_sounds
from polezero_fast.corpus.textgrid import read_textgrid


def nasal_frames(path):
    """Whether each 10 ms lies in a nasal."""
    phones = read_textgrid(str(path))[-1].intervals
    times = np.arange(0.011, round(phones[-1].end_s, 2), 0.01)
    owners = np.searchsorted([phone.start_s for phone in phones], times) - 1
    return np.isin([phone.label for phone in phones], ["N", "M", "NG"])[owners]


def main(root, scratch):
    pz.align(root / "manifest.csv", scratch, progress=True)
    paths = [root / row["path"] for row in known_sounds.librispeech_rows(root, "test-clean")]
    found = np.concatenate([nasal_frames(scratch / f"{path.stem}.TextGrid") for path in paths])
    truth = np.concatenate([nasal_frames(path.with_suffix(".TextGrid")) for path in paths])
    print(f"Precision {truth[found].mean():.2f}, recall {found[truth].mean():.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
