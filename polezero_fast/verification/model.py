"""A trained model, and its file."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.arguments import checked
from polezero_fast.caching import cached_property
from polezero_fast.features.quality.fingerprint import FingerprintIndex
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.scores.calibration import Calibration
from polezero_fast.scores.logistic import Regression
from polezero_fast.store.archive import Arrays, read_archive, write_archive
from polezero_fast.store.files import FilePath
from polezero_fast.verification.conditions import Measures, ValidRange, quality
from polezero_fast.verification.ensemble import Ensemble
from polezero_fast.verification.migration import migrated
from polezero_fast.verification.recipes import (
    stored_system,
)
from polezero_fast.verification.systems import System
from polezero_fast.verification.validation import Validation, ValidationTrials


class Limits(NamedTuple):
    """What a side is checked against. The first two have an entry for each role.

    Attributes:
        one_voice: The lowest log10 LR between two parts of a side that one speaker is allowed:
            in the usual conditions, and in degraded ones.
        fingerprints: Those of each reference speaker's speech.
    """

    ranges: list[ValidRange]
    one_voice: list[list[float]]
    fingerprints: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class Model:
    """Back ends and a calibration, from a reference population.

    Attributes:
        limits: None for a model of format version 1, which can therefore give only raw scores.
        reference: Who the population was: its source, speakers, sexes, sessions and conditions.
        left_out: Why, by name, any recording of the reference was not used.
    """

    ensemble: Ensemble
    calibration: Calibration
    validation: Validation
    limits: Limits | None
    reference: dict[str, Any]
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def system(self) -> System:
        """The features and the kind of back end."""
        return self.ensemble.system

    @property
    def labels(self) -> list[str]:
        """The labels that are modelled apart and fused."""
        return self.ensemble.labels

    @cached_property
    def identity(self) -> str:
        """A hash of all that enrolled speakers depend on."""
        backend = self.system.backend
        adaptation = [self.labels, float(backend.relevance), backend.map_iterations]
        digest = hashlib.sha256(json.dumps(adaptation).encode())
        for streams in self.ensemble.streams.values():
            for stream in streams:
                digest.update(stream.backend.ubm.means.tobytes())
        if self.limits is not None:
            digest.update(json.dumps(self.limits[:2]).encode() + self.validation.log10_lr.tobytes())
        return digest.hexdigest()

    @cached_property
    def reference_speech(self) -> FingerprintIndex:
        """The reference speakers' fingerprints, in the order of ``reference["speakers"]``."""
        return FingerprintIndex(self.limits.fingerprints if self.limits else [])

    def analysis(self, tier: str | None = None) -> Analysis:
        """What must be measured of a recording for this model to score it."""
        return self.system.analysis(self.labels, tier)

    def terms(self, scores: np.ndarray, enrol: np.ndarray, test: np.ndarray) -> np.ndarray:
        """What each label adds to each trial's log10 LR, and last the offset.

        Args:
            scores: Raw, by (trial, label).
            enrol, test: The measures of each trial's sides.
        """
        measures = self.validation.trials.centred(quality(enrol, test))
        return self.calibration.terms(self.system.backend.for_calibration(scores), measures)

    def validation_lrs(self) -> tuple[np.ndarray, np.ndarray]:
        """Cross-validated target and non-target log10 LRs of whole sides, each pair once."""
        return self.validation.classes(self.validation.nearest())

    @checked
    def save(self, path: FilePath) -> None:
        """Write the model to one file."""
        validation, limits = self.validation, self.limits
        arrays: Arrays = {f"trials/{name}": a for name, a in validation.trials._asdict().items()}
        arrays |= {"log10_lr": validation.log10_lr, "bin_seconds": validation.bin_seconds}
        if limits is not None:
            arrays |= {"ranges": np.array(limits.ranges), "one_voice": np.array(limits.one_voice)}
            arrays |= packed(limits.fingerprints)
        regressions = self.calibration.regressions.items()
        header = {
            "system": self.system.to_dict(),
            "labels": self.labels,
            "calibration": [[subset, r.weights.tolist(), r.offset] for subset, r in regressions],
            "reference": self.reference,
            "left_out": self.left_out,
        }
        write_archive(path, "model", header, arrays | self.ensemble.arrays())

    @classmethod
    @checked
    def load(cls, source: Model | FilePath) -> Model:
        """Read a file that ``save`` wrote, in any release. A model is passed on."""
        if isinstance(source, Model):
            return source
        header, arrays = migrated(*read_archive(source, "model"))
        labels, limits = header["labels"], None
        regressions = {tuple(k): Regression(np.array(w), b) for k, w, b in header["calibration"]}
        trials = ValidationTrials(*(arrays[f"trials/{name}"] for name in ValidationTrials._fields))
        if "ranges" in arrays:
            ranges = [ValidRange(*(Measures(*end) for end in r)) for r in arrays["ranges"].tolist()]
            limits = Limits(ranges, arrays["one_voice"].tolist(), unpacked(arrays))
        return cls(
            Ensemble.from_arrays(stored_system(header["system"]), labels, arrays),
            Calibration(len(labels), regressions),
            Validation(trials, arrays["log10_lr"], arrays["bin_seconds"]),
            limits,
            header["reference"],
            header["left_out"],
        )


def packed(fingerprints: list[np.ndarray]) -> Arrays:
    """Several speakers' fingerprints as two arrays for a file."""
    ends = np.cumsum([len(one) for one in fingerprints], dtype=np.int64)
    return {
        "fingerprints": np.concatenate([np.empty(0, np.uint32), *fingerprints]),
        "fingerprint_ends": ends,
    }


def unpacked(arrays: Arrays) -> list[np.ndarray]:
    """The inverse of ``packed``."""
    return np.split(arrays["fingerprints"], arrays["fingerprint_ends"])[:-1]
