"""Measuring a corpus for one system, as recorded or through simulated channels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from polezero_fast.corpus.recording import Recording
from polezero_fast.features.quality.chunks import Findings, passage_spans
from polezero_fast.features.quality.conditions import Condition
from polezero_fast.pipeline.dispatch import progress_bar, run_all, with_number
from polezero_fast.store.scratch import scratch_file
from polezero_fast.verification.speech.measuring import Task, measure_task
from polezero_fast.verification.speech.source import Source
from polezero_fast.verification.speech.stored import (
    check_holds,
    stored_failures,
    stored_findings,
    stored_runs,
)
from polezero_fast.verification.speech.tokens import (
    FrameFile,
    Heard,
    Passage,
    Run,
    Side,
    passages_of,
)
from polezero_fast.verification.systems import System

_PASSAGES_PER_TASK = 8
# Wideband speech often fades above 6 kHz, and upsampled telephone speech is gone by this.
NARROW_AT_MOST_HZ = 4400


@contextmanager
def listening(source: Source, system: System, labels: Sequence[str]) -> Iterator[Listener]:
    """A listener whose tokens can be read for as long as the block lasts."""
    with scratch_file() as scratch:
        yield Listener(source, system, labels, FrameFile(scratch, system))


@dataclass(frozen=True, eq=False)
class Listener:
    """Turns one corpus into one system's tokens."""

    source: Source
    system: System
    labels: Sequence[str]
    file: FrameFile

    def hear(self, earlier: Side = ()) -> Heard:
        """The corpus as recorded, less any recording that is unreadable or lacks the band.

        Args:
            earlier: Another system's tokens of this corpus, whose surveys need not be repeated.
        """
        heard = self._from_dataset() if self.source.stored else self._from_audio(earlier)
        conditions: dict[str, list[Condition]] = {}
        for passage, _ in groupby(heard.tokens, lambda token: token.passage):
            if condition := passage.findings.condition:
                conditions.setdefault(passage.recording.name, []).append(condition)
        needed_hz = min(0.8 * self.system.band.high_hz, 0.8 * (self.system.filled_hz or 1e6))
        for recording in self.source.recordings:
            if recording.name in conditions:
                high_hz = Condition.pooled(conditions[recording.name]).band.high_hz
                if high_hz < min(needed_hz, NARROW_AT_MOST_HZ):
                    heard.left_out[recording.name] = self._too_narrow(recording, high_hz)
        heard.tokens = [t for t in heard.tokens if t.recording.name not in heard.left_out]
        return heard

    def run(self, tasks: Sequence[Task], title: str = "Measuring") -> list[Heard]:
        """What was heard through the tasks' first channels, then their second, and so on."""
        heard = [Heard() for _ in range(max((len(task.channels) for task in tasks), default=1))]
        reading, parts = self.source.reading, dict[int, list[Heard]]()
        calls = [
            (n, measure_task, task, self.system, self.labels, reading.tier)
            for n, task in enumerate(tasks)
        ]
        with progress_bar(title, len(calls), reading.progress) as advance:
            for n, outcome in run_all(with_number, calls, reading.jobs):
                recording = tasks[n].recording
                if outcome.failure is None:
                    both = zip(outcome.findings, outcome.runs, strict=True)
                    parts[n] = [self._stored(recording, *one) for one in both]
                else:
                    heard[0].left_out[recording.name] = outcome.failure
                if outcome.note is not None:
                    heard[0].notes[recording.name] = outcome.note
                if tasks[n].spans[0][0] == recording.start_s:
                    heard[0].frameless += outcome.frameless
                advance(1)
        for n in sorted(parts):
            for whole, part in zip(heard, parts[n], strict=False):
                whole.tokens += part.tokens
                whole.unmeasured += part.unmeasured
        for reasons in (heard[0].left_out, heard[0].notes):  # tasks finish in any order
            reasons.update((name, reasons.pop(name)) for name in sorted(reasons))
        return heard

    def _from_audio(self, earlier: Side) -> Heard:
        system, tasks, left_out, known = self.system, [], {}, defaultdict(list)
        for passage in passages_of(earlier):
            known[passage.recording.name].append(passage.findings)
        self.source.check_readable(() if system.all_speech else self.labels)
        # These systems take a mean or a level over each whole recording.
        whole = not system.warpings and (system.remove_mean or system.all_speech)
        for recording, _, info, _, _, failure, _ in self.source.pieces:
            if failure is not None:
                left_out[recording.name] = failure
            elif info.sample_rate < 2 * system.top_hz:
                left_out[recording.name] = self._too_narrow(recording, info.sample_rate / 2)
            else:
                spans = passage_spans(recording, info.duration_s)
                size = len(spans) if whole or not info.seekable else _PASSAGES_PER_TASK
                for own in (spans[n : n + size] for n in range(0, len(spans), size)):
                    found = [one for one in known[recording.name] if one.span in own]
                    tasks.append(Task(recording, own, known=found))
        (heard,) = self.run(tasks)
        heard.left_out |= left_out
        return heard

    def _from_dataset(self) -> Heard:
        dataset, system = self.source.stored, self.system
        assert dataset is not None
        check_holds(system, self.labels, dataset)
        heard = Heard(left_out=stored_failures(dataset, system))
        heard.frameless = sum(problem.kind == "empty_segment" for problem in dataset.problems())
        wanted = {recording.name: recording for recording in self.source.recordings}
        for name, runs in stored_runs(dataset, system):
            if name not in wanted or name in heard.left_out:
                continue
            measured = dataset.recordings[name]
            if measured.sample_rate < 2 * system.top_hz:
                heard.left_out[name] = self._too_narrow(wanted[name], measured.sample_rate / 2)
            else:
                part = self._stored(wanted[name], stored_findings(measured), runs)
                heard.tokens += part.tokens
                heard.unmeasured += part.unmeasured
        return heard

    def _stored(self, recording: Recording, findings: list[Findings], runs: list[Run]) -> Heard:
        heard = Heard()
        passages = [Passage(recording, one, self.file) for one in findings]
        heard.add(passages, runs, self.system, self.labels)
        return heard

    def _too_narrow(self, recording: Recording, high_hz: float) -> str:
        return (
            f"{recording.path} holds speech only up to {high_hz:g} Hz, and the model's bandwidth "
            f"is {self.system.top_hz} Hz. Train a model for it: `polezero train REFERENCE_CORPUS "
            "--test-like CORPUS`, or `polezero compare REFERENCE_CORPUS` for one case."
        )
