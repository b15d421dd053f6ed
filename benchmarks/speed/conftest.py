"""Each benchmark names its group and how much work it does; the run ends in a table of ratios.

Set POLEZERO_CORPUS to a manifest to time real speech. Otherwise the speech is synthetic.
"""

import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import soundfile
from threadpoolctl import threadpool_limits

from polezero_fast.corpus.sources import load_corpus
from polezero_fast.simulate.synthetic import write_corpus

RESULTS = defaultdict(list)


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    given = os.environ.get("POLEZERO_CORPUS")
    return (
        Path(given).absolute() if given else write_corpus(tmp_path_factory.mktemp("corpus"), 80, 40)
    )


@pytest.fixture(scope="session")
def speech(manifest):
    """A minute at 16 kHz, from many speakers."""
    recordings = load_corpus(manifest)
    chosen = recordings[:: len(recordings) // 20][:20]
    return np.concatenate([soundfile.read(r.path, 48000)[0] for r in chosen])


@pytest.fixture
def timed(benchmark):
    """Time a call per ``work``, in CPU seconds or by the clock. ``peer`` marks the yardstick."""

    def run(group, name, call, work=1, *, peer=False, wall=False, rounds=5, note=""):
        benchmark.group, benchmark._timer = group, time.perf_counter if wall else time.process_time
        with threadpool_limits(1):
            result = benchmark.pedantic(call, rounds=rounds, warmup_rounds=int(rounds > 1))
        row = [name, benchmark.stats.stats.median / work, peer, note]
        RESULTS[group].append(row)
        return result, row

    return run


def pytest_terminal_summary(terminalreporter):
    for group, rows in RESULTS.items():
        yardstick = next((seconds for _, seconds, peer, _ in rows if peer), None)
        terminalreporter.write(
            f"\n| {group} | time | {'speed' if yardstick else ''} |\n|---|---|---|\n"
        )
        for name, seconds, _, note in rows:
            scale, unit = next(
                u for u in ((1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")) if seconds * u[0] >= 1
            )
            ratio = f"{yardstick / seconds:.1f}x" if yardstick else ""
            terminalreporter.write(f"| {name} | {seconds * scale:.3g} {unit} | {ratio}{note} |\n")
