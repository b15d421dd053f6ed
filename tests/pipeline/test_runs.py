"""Datasets, and runs that are stopped, repeated, shared out or starved."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars
import pytest
import soundfile
from distributed import Client

import polezero_fast as pz
from benchmarks.helpers import COMMAND
from tests.helpers import extracted, polezero, speech, write_speech, write_textgrid

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for n in range(12):
        write_speech(folder / f"{n:02}.wav", n % 3, repeats=150 if n == 5 else 25)
    return folder


@pytest.fixture(scope="module")
def undisturbed(corpus, tmp_path_factory):
    return extracted(corpus, tmp_path_factory.mktemp("undisturbed"), "--jobs", 1)


def started(corpus, output, *options):
    """A run that has finished some of its parts."""
    run = subprocess.Popen(
        [*COMMAND, "extract", corpus, "-o", output, *options],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs, such as these tests may be, inherit a deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(output.glob("_unfinished/*.staged")):
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.005)
    return run


def limited(limit, value, *arguments):
    script = (
        f"import resource, runpy; resource.setrlimit(resource.{limit}, ({value}, {value}));"
        "runpy.run_module('polezero_fast', run_name='__main__')"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=60
    )
    assert run.returncode == 1
    assert "Traceback" not in run.stderr
    return run.stderr


def test_pandas_polars_and_duckdb_read_a_dataset_as_it_is(corpus, undisturbed, tmp_path):
    found = extracted(corpus, tmp_path, "--labels", "N,M")
    assert found.equals(undisturbed[undisturbed.label.isin(["N", "M"])].reset_index(drop=True))
    assert (
        (found.segment_start_s - 1e-9 <= found.time_s) & (found.time_s < found.segment_end_s)
    ).all()
    assert polars.read_parquet(tmp_path).shape == found.shape
    assert duckdb.read_parquet(str(tmp_path / "*.parquet")).df().shape == found.shape


def test_the_command_gives_what_the_python_call_gives(corpus, undisturbed):
    in_memory = pz.extract(*soundfile.read(corpus / "05.wav")).to_pandas()
    from_file = undisturbed[undisturbed.recording == "05"].reset_index(drop=True)
    assert from_file.loc[:, "time_s":"status"].equals(in_memory.loc[:, "time_s":])
    assert list(from_file)[: in_memory.shape[1]] == list(in_memory)
    assert {name.split("_")[0] for name in from_file if name not in in_memory} == {
        "token",
        "murmur",
    }


@pytest.mark.parametrize("jobs", [2, 5])
def test_workers_and_file_order_do_not_matter(corpus, undisturbed, tmp_path, jobs):
    polezero("extract", *sorted(corpus.glob("*.wav"), reverse=True), "-o", tmp_path, "--jobs", jobs)
    assert pd.read_parquet(tmp_path).equals(undisturbed)


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_resumes(corpus, undisturbed, tmp_path, stop):
    run = started(corpus, tmp_path)
    run.send_signal(getattr(signal, stop))
    assert "Traceback" not in run.communicate()[1]
    assert run.returncode != 0
    assert not list(tmp_path.rglob("*.parquet"))
    with pytest.raises(pz.PolezeroError, match="unfinished"):
        pz.Dataset(tmp_path)
    assert "kept from an earlier run" in polezero("extract", corpus, "-o", tmp_path)
    assert pd.read_parquet(tmp_path).equals(undisturbed)
    assert {path.suffix for path in tmp_path.iterdir()} == {".parquet"}


@posix
def test_a_run_resumes_after_the_disk_fills(corpus, undisturbed, tmp_path):
    assert "could not be written" in limited(
        "RLIMIT_FSIZE", 10**5, "extract", corpus, "-o", tmp_path
    )
    assert extracted(corpus, tmp_path).equals(undisturbed)


def test_changed_added_and_removed_files_are_taken_in(corpus, tmp_path):
    copy, output = shutil.copytree(corpus, tmp_path / "in"), tmp_path / "out"
    first = pz.extract_corpus(copy, output, labels="N")
    assert pz.extract_corpus(copy, output, labels="N").kept_frames == first.frames
    before, (samples, rate) = (copy / "00.wav").stat(), soundfile.read(copy / "00.wav")
    soundfile.write(copy / "00.wav", samples[::-1], rate)
    os.utime(copy / "00.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    write_textgrid(copy / "07.TextGrid", [("phones", [(1, 2, "N")])])
    write_speech(copy / "12.wav")
    (copy / "11.wav").unlink()
    sorted(output.iterdir())[3].write_bytes(b"damaged")
    again = pz.extract_corpus(copy, output, labels="N")
    assert 0 < again.kept_frames < again.frames
    assert pd.read_parquet(output).equals(extracted(copy, tmp_path / "fresh", "--labels", "N"))


def test_other_settings_corpora_and_folders_are_refused(tmp_path):
    first, second = write_speech(tmp_path / "a.wav"), write_speech(tmp_path / "b.wav")
    output = tmp_path / "out"
    before = extracted(first, output)
    assert "poles 11, not 12" in polezero("extract", first, "-o", output, "--poles", 12, status=1)
    assert "not labels N" in polezero("extract", first, "-o", output, "--labels", "N", status=1)
    assert "would be lost" in polezero("extract", second, "-o", output, status=1)
    assert "did not write" in polezero("extract", first, "-o", tmp_path, status=1)
    assert pd.read_parquet(output).equals(before)


def test_bad_files_and_empty_segments_are_recorded_and_the_rest_is_done(tmp_path):
    folder = tmp_path / "in"
    for name in ("good.wav", "no_match.wav", "bad_grid.wav", "cut.flac"):
        write_speech(folder / name)
    write_speech(folder / "no_grid.wav", annotated=False)
    write_textgrid(
        folder / "good.TextGrid",
        [("phones", [(0.3005, 0.3015, "N"), (0.5, 1.9, "N"), (5, 6, "N")])],
    )
    write_textgrid(folder / "no_match.TextGrid", [("phones", [(0, 1, "M")])])
    (folder / "bad_grid.TextGrid").write_text("nonsense")
    (folder / "cut.flac").write_bytes((folder / "cut.flac").read_bytes()[:9000])
    (folder / "junk.wav").write_text("not audio")
    soundfile.write(folder / "short.wav", speech()[0][:100], 16000)
    soundfile.write(folder / "slow.wav", speech()[0], 6000)
    for _ in range(2):
        said = polezero("extract", folder, "-o", tmp_path / "out", "--labels", "N", status=1)
        for line in ("Failed recordings: 6", "no matching label: 1", "gave no frame: 2"):
            assert line in said
    assert set(pd.read_parquet(tmp_path / "out").recording) == {"good"}
    polezero("export", tmp_path / "out", "--per", "problem", "-o", tmp_path / "problems.csv")
    reasons = pd.read_csv(tmp_path / "problems.csv").groupby("recording").reason.sum()
    causes = {
        "bad_grid": "TextGrid",
        "cut": "cut.flac",
        "junk": "as audio",
        "no_grid": "no annotation",
        "short": "shorter than",
        "slow": "ceiling",
        "good": "past the end",
    }
    assert all(cause in reasons[name] for name, cause in causes.items())


def test_a_label_that_matches_nothing_lists_near_misses_first(corpus, tmp_path):
    said = polezero("extract", corpus, "-o", tmp_path / "out", "--labels", "M,n", status=1)
    assert "labelled 'n'" in said
    assert "nearest first: 'N' " in said
    assert not (tmp_path / "out").exists()


def test_short_files_are_packed(tmp_path):
    (tmp_path / "in").mkdir()
    for n in range(600):
        soundfile.write(tmp_path / "in" / f"{n}.wav", speech()[0][2000:6000], 16000)
    assert extracted(tmp_path / "in", tmp_path / "out").recording.nunique() == 600
    assert len(list((tmp_path / "out").iterdir())) <= 4


def test_an_address_that_is_no_scheduler_gets_a_message(corpus, tmp_path):
    said = polezero("extract", corpus, "-o", tmp_path, "--scheduler", "odd://127.0.0.1:1", status=1)
    assert "No Dask scheduler" in said


def test_shards_fill_one_dataset(corpus, undisturbed, tmp_path):
    assert "Other shards" in polezero("extract", corpus, "-o", tmp_path, "--shard", "2/3")
    with pytest.raises(pz.PolezeroError, match="unfinished"):
        pz.Dataset(tmp_path)
    runs = [
        subprocess.Popen([*COMMAND, "extract", corpus, "-o", tmp_path, "--shard", s])
        for s in ("1/3", "3/3")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert pd.read_parquet(pz.Dataset(tmp_path).folder).equals(undisturbed)
    assert "from 1 to N" in polezero("extract", corpus, "-o", tmp_path, "--shard", "0/3", status=1)


def test_a_dask_cluster_that_loses_a_worker(corpus, undisturbed, tmp_path, monkeypatch):
    dask, found_at = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        found_at,
    ]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    cluster = [
        subprocess.Popen([*dask, *c, *local], cwd=tmp_path, stderr=subprocess.DEVNULL)
        for c in commands
    ]
    try:
        with Client(scheduler_file=found_at, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            monkeypatch.setattr("polezero_fast.pipeline.dispatch.__version__", "0.0")
            with pytest.raises(pz.PolezeroError, match=r"lack polezero_fast 0\.0"):
                pz.extract_corpus(corpus, tmp_path / "other", scheduler=client.scheduler.address)
            run = started(corpus, tmp_path / "out", "--scheduler", client.scheduler.address)
        cluster[1].kill()
        assert run.poll() is None
        assert "Traceback" not in run.communicate(timeout=120)[1]
        assert run.returncode == 0
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert pd.read_parquet(pz.Dataset(tmp_path / "out").folder).equals(undisturbed)


@posix
def test_input_past_the_limits_is_refused_under_a_cap_on_memory(tmp_path):
    soundfile.write(tmp_path / "fast.wav", np.zeros(1000), 2_000_000)
    soundfile.write(tmp_path / "wide.wav", np.zeros((1000, 500)), 16000)
    big = write_speech(tmp_path / "big.wav")
    os.truncate(big.with_suffix(".TextGrid"), 2**33)
    for arguments, message in (
        ([tmp_path / "fast.wav"], "up to 384000"),
        ([tmp_path / "wide.wav"], "limit of 64"),
        ([big, "--labels", "N"], "limit of 128 MB"),
        ([big, "--poles", "100000"], "from 2 to 32"),
    ):
        assert message in limited(
            "RLIMIT_DATA", 2**30, "extract", *arguments, "-o", tmp_path / "out"
        )


def test_a_read_only_install_with_no_cache_works(tmp_path):
    # Root can write anywhere, so files stand where the cache folders would go.
    package = shutil.copytree(
        Path(pz.__file__).parent,
        tmp_path / "polezero_fast",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (blocked := package / "kernels" / "__pycache__").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    arguments = ["extract", write_speech(tmp_path / "a.wav"), "-o", "out"]
    subprocess.run([*COMMAND, *arguments], env=os.environ | homes, cwd=tmp_path, check=True)
    assert not list(tmp_path.rglob("*.nbi"))
    assert pd.read_parquet(tmp_path / "out").equals(
        extracted(tmp_path / "a.wav", tmp_path / "usual")
    )
