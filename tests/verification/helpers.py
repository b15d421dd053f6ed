"""Scoring by the command, and altered copies of recordings."""

import shutil

import pandas as pd
import soundfile
import soxr

from tests.helpers import polezero


def scored(model, enrol, test, output, *options, status=0):
    polezero(
        "score", model, "--enrol", enrol, "--test", test, "-o", output, *options, status=status
    )
    return pd.read_parquet(output)


def classes(table):
    table = table.dropna(subset="log10_lr")
    return table.log10_lr[table.enrol == table.test], table.log10_lr[table.enrol != table.test]


def copied(path, folder, change=lambda samples: (samples, 16000)):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / path.name, *change(soundfile.read(path)[0]))
    shutil.copy(path.with_suffix(".TextGrid"), folder)
    return folder / path.name


def upsampled(samples):
    return soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000), 16000
