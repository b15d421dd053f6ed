"""What stops a run from outside gives one message, and leaves nothing behind."""

import os
import signal
import subprocess
import sys
import tempfile
import time

import psutil
import pytest
from distributed import LocalCluster

import polezero_fast as pz
from benchmarks.helpers import COMMAND
from polezero_fast.pipeline import plan
from polezero_fast.pipeline.dispatch import run_all
from tests.helpers import polezero, write_speech

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")


def test_a_killed_worker_gets_a_message():
    with pytest.raises(pz.PolezeroError, match="worker was killed"):
        list(run_all(os._exit, [(9,), (9,)], 2, holds_gil=True))


def test_worker_processes_read_the_headers_as_the_parent_does(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_HEADERS_AT_ONCE", 1)
    monkeypatch.setattr("polezero_fast.pipeline.dispatch._MOST_THREADS", 1)
    recordings = [pz.Recording(str(write_speech(tmp_path / f"{n}.wav", n % 3))) for n in range(9)]
    recordings += [pz.Recording(recordings[0].path, start_s=0.5), pz.Recording("gone.wav")]
    expected = [plan.probe(recording, pz.Settings()) for recording in recordings]
    monkeypatch.setattr(plan, "open_audio", None)  # in this process only
    assert plan.probe_all(recordings, pz.Settings(), 2, {}) == expected


@posix
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_stopped_command_leaves_no_workers(tmp_path, stop):
    write_speech(tmp_path / "a.wav", repeats=1000, annotated=False)
    (scratch := tmp_path / "scratch").mkdir()
    two_processes = "from polezero_fast.pipeline import dispatch; dispatch._MOST_THREADS = 1"
    script = f"{two_processes}; import polezero_fast.__main__"
    run = psutil.Popen(
        [
            sys.executable,
            "-c",
            script,
            "export",
            tmp_path / "a.wav",
            "-j2",
            "-o",
            tmp_path / "a.csv",
        ],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
    )
    while not any(scratch.glob("*/_unfinished/*.staged")):
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.005)
    assert len(run.children()) >= 2
    run.send_signal(getattr(signal, stop))
    said = run.communicate(timeout=60)[1]  # the pipe stays open as long as any worker lives
    assert "Traceback" not in said
    if stop == "SIGTERM":
        assert (run.returncode, said.split(".")[0].strip()) == (143, "Stopped")
        assert "Warning" not in said
        assert not list(scratch.iterdir())


@posix
@pytest.mark.parametrize("command", ["export", "train"])
def test_a_full_scratch_disk_is_named(reference, tmp_path, monkeypatch, command):
    import resource

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    arguments = [command, reference, "--labels", "N", "-j1", "-o", tmp_path / "out.csv"]
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        said = polezero(*arguments, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert f"Scratch files in {tmp_path} could not be written" in said
    assert not list(tmp_path.iterdir())


def test_a_lost_scheduler_gets_a_message(tmp_path):
    audio = write_speech(tmp_path / "a.wav")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **local) as cluster:
        options = ["-o", tmp_path / "d", "--scheduler", cluster.scheduler_address]
        run = subprocess.Popen([*COMMAND, "extract", audio, *options], stderr=subprocess.PIPE)
        while not cluster.scheduler.tasks:
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.01)
    said = run.communicate(timeout=60)[1].decode()
    assert (run.returncode, "was lost" in said, "Traceback" in said) == (1, True, False), said
