"""What would hold `polezero extract` back on many cores, in CPU seconds.

    python -m benchmarks.speed.scaling CORPUS [HOURS]

The corpus is repeated, by links, to that many hours (100 by default). The parent then runs in full
over worker processes that measure nothing, and a few real tasks give the cost of the rest.
"""

import heapq
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pyarrow.parquet as pq
import soundfile
from numba.extending import is_jitted

import polezero_fast as pz
from polezero_fast.audio import identity
from polezero_fast.corpus.sources import load_corpus
from polezero_fast.pipeline import dataset_run
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.pipeline.tasks import Done, Task, complete
from polezero_fast.store.staging import Staging

PROCESSES, REAL_TASKS = 5, 3
START_UP = """
import time
from polezero_fast.pipeline import dataset_run
imported = time.process_time()
dataset_run._compile(dataset_run.Settings())
print(imported, time.process_time())
"""


def linked(corpus, hours, folder):
    """Fill a folder with links, and return the number of recordings."""
    recordings, seconds, total = load_corpus(corpus), 0, 0
    durations = [soundfile.info(recording.path).duration for recording in recordings]
    for copy in count():
        (folder / str(copy)).mkdir(parents=True)
        for n, recording in enumerate(recordings):
            for path in map(Path, recording.files):
                (folder / str(copy) / f"{copy}-{n}{path.suffix}").symlink_to(path)
            seconds, total = seconds + durations[n], total + 1
            if seconds >= 3600 * hours:
                return total


def timed(spent, places):
    """A context in which the CPU time of each function goes into ``spent``, under its words."""

    def wrapped(words, function):
        def call(*args, **kwargs):
            start = time.process_time()
            try:
                return function(*args, **kwargs)
            finally:
                spent[words.split()[0]] += time.process_time() - start

        return call

    stack = ExitStack()
    for words, (owner, name) in places.items():
        stack.enter_context(patch.object(owner, name, wrapped(words, getattr(owner, name))))
    return stack


def measure_nothing(job, footer, task, path, earlier):
    path.touch()
    return Done(0, [], False)


def parent(corpus, output):
    """The parent's time by stage, and the calls that it gave out."""
    spent, calls, run_all = Counter(), [], dataset_run.run_all

    def run_nothing(function, given, *options):
        calls.extend(given)
        return run_all(measure_nothing, given, *options)

    stages = {
        "listing": (LoadedCorpus, "open"),
        "headers": (LoadedCorpus, "pieces"),
        "planning": (dataset_run, "plan"),
        "planning keys": (Task, "of"),
        "dispatch": (dataset_run, "_complete_all"),
        "publishing": (Staging, "publish"),
    }
    dataset_run._compile(dataset_run.Settings())  # this counts as start-up
    with patch.object(dataset_run, "run_all", run_nothing), timed(spent, stages):
        start = time.process_time()
        pz.extract_corpus(corpus, output, jobs=PROCESSES)
        spent["the rest"] = time.process_time() - start - spent.total()
    return spent, calls


def tasks(calls, folder):
    """The time of real tasks by stage, their seconds of audio, and the bytes of a frame."""
    kernels = {
        f"kernels {module.__name__} {name}": (module, name)
        for module in list(sys.modules.values())
        if module.__name__.startswith("polezero_fast.features")
        for name, value in vars(module).items()
        if is_jitted(value)
    }
    stages = kernels | {  # all these release the GIL
        "decoding": (soundfile.SoundFile, "_cdata_io"),
        "hashing": (identity, "sha256"),
        "Parquet": (pq.ParquetWriter, "write_table"),
        "syncing": (os, "fsync"),
    }
    spent, done = Counter(), []
    with timed(spent, stages):
        start = time.process_time()
        for job, footer, task, *_ in calls:
            done.append(complete(job, footer, task, folder / task.key, None))
        spent["Python and NumPy, which may hold the GIL"] = (
            time.process_time() - start - spent.total()
        )
    size = sum((folder / task.key).stat().st_size for _, _, task, *_ in calls)
    return (
        spent,
        sum(task.seconds for _, _, task, *_ in calls),
        size / sum(one.rows for one in done),
    )


def longest_queue(lengths, workers):
    """When the last worker ends, if each takes the next task as soon as it is free."""
    ends = [0.0] * workers
    for length in lengths:
        heapq.heapreplace(ends, ends[0] + length)
    return max(ends)


def main(corpus, hours=100):
    with TemporaryDirectory() as scratch:
        files = linked(corpus, float(hours), Path(scratch, "corpus"))
        serial, calls = parent(Path(scratch, "corpus"), Path(scratch, "dataset"))
        work, audio_s, frame_bytes = tasks(calls[len(calls) // 2 :][:REAL_TASKS], Path(scratch))
    started = subprocess.check_output([sys.executable, "-c", START_UP])
    import_s, start_s = map(float, started.split())
    lengths = [task.seconds * work.total() / audio_s for _, _, task, *_ in calls]
    serial_s, total_s = start_s + serial.total(), start_s + serial.total() + sum(lengths)
    print(f"{hours} h, {files:,} files, {len(calls):,} tasks, {total_s:.0f} s on one core")
    print(f"Start-up of a process: {start_s:.2f} s, of which imports {import_s:.2f} s")
    print("The parent:")
    for words, seconds in serial.items():
        per_file, per_task = 1e6 * seconds / files, 1e3 * seconds / len(calls)
        print(f"  {words}: {seconds:.2f} s ({per_file:.1f} µs a file, {per_task:.2f} ms a task)")
    print(f"Serial share, with start-up: {serial_s / total_s:.2%}")
    print(f"A task, at {frame_bytes:.1f} bytes a frame:")
    for words, seconds in work.items():
        print(f"  {words}: {seconds / work.total():.1%}")
    for workers in (2, 16, 32, 64, 128):
        busy_s = longest_queue(lengths, workers)
        print(
            f"Estimate for {workers} cores: {total_s / (serial_s + start_s + busy_s):.1f}x, "
            f"with {1 - sum(lengths) / workers / busy_s:.1%} idle in the tail"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
