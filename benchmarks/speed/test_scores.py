"""Trial lists and fusion, at a million trials and at ten million."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import polezero_fast as pz
from polezero_fast.corpus.recording import Recording
from polezero_fast.scores.files.trials import resolve

sizes = pytest.mark.parametrize("speakers", [1000, 3163])


def write_systems(folder, speakers):
    """Every speaker against a recording of each: as CSV with a key, and shuffled as Parquet."""
    enrol, test = np.divmod(np.arange(speakers**2), speakers)
    rng = np.random.default_rng(0)
    sides = {
        "enrol": pa.array([f"s{n}" for n in range(speakers)]).take(enrol),
        "test": pa.array([f"r{n}" for n in range(speakers)]).take(test),
    }
    first, second = rng.normal(np.where(enrol == test, 3.5, 0), 1, (2, len(enrol)))
    keyed = pa.table(sides | {"score": first, "target": enrol == test})
    pyarrow.csv.write_csv(keyed, folder / "a.csv")
    shuffled = pa.table(sides | {"score": second}).take(rng.permutation(len(enrol)))
    pq.write_table(shuffled, folder / "b.parquet")
    return [folder / "a.csv", folder / "b.parquet"]


@sizes
def test_fuse(timed, speakers, tmp_path):
    paths = write_systems(tmp_path, speakers)
    name = f"{speakers:,} x {speakers:,} trials"
    summary, _ = timed(
        "fuse, two systems", name, lambda: pz.fuse(paths, tmp_path / "out"), rounds=1
    )
    assert summary["systems"]["fusion"]["eer"] < summary["systems"]["a"]["eer"]


@sizes
def test_trial_list(timed, speakers, tmp_path):
    names = [f"id{n // 100}/video{n % 100}/00001.wav" for n in range(100 * speakers)]
    recordings = [Recording(f"/data/{name}", name.removesuffix(".wav")) for name in names]
    pairs = np.random.default_rng(0).integers(len(names), size=(speakers**2, 2))
    with (tmp_path / "list").open("w") as file:
        file.writelines(f"{int(a // 100 == b // 100)} {names[a]} {names[b]}\n" for a, b in pairs)

    def call():
        trials = pz.read_trials(tmp_path / "list")
        return [resolve(side, [], recordings, "list") for side in (trials.enrol, trials.test)]

    name = f"{len(pairs):,} trials of {len(names):,} files"
    sides, _ = timed("reading and resolving VoxCeleb's form", name, call, rounds=1)
    assert sides[1].meanings[sides[1].numbers[-1]] == recordings[pairs[-1, 1]]
