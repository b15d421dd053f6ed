"""A trained model, and its file."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from polezero_fast.gmm.mixture import Mixture
from polezero_fast.scores.calibration import Calibration
from polezero_fast.scores.logistic import Regression
from polezero_fast.store.archive import Arrays, read_archive, write_archive
from polezero_fast.store.files import FilePath
from polezero_fast.verification.backend import Backend, Enrolled
from polezero_fast.verification.systems import System

_MIXTURE_FIELDS = ("weights", "means", "covariances")


class Validation(NamedTuple):
    """Trials between reference speakers whom the UBMs had not heard, at several lengths."""

    scores: np.ndarray  # (trials, labels)
    scarcity: np.ndarray  # likewise
    target: np.ndarray
    length: np.ndarray  # 0 for whole sides, and higher for shorter ones


def scarcity(enrol_tokens: np.ndarray, test_tokens: np.ndarray) -> np.ndarray:
    """In proportion to the sampling error of a difference between the two sides' means."""
    return np.sqrt(1 / np.maximum(enrol_tokens, 1) + 1 / np.maximum(test_tokens, 1))


@dataclass(frozen=True, eq=False)
class Model:
    """UBMs and calibration, from a reference population.

    Attributes:
        backends: One for each label.
        calibration: Of each set of labels that a trial may have.
        reference: Who the population was: speakers, counts, band, and the spread of their roots.
    """

    system: System
    backends: list[Backend]
    calibration: Calibration
    validation: Validation
    reference: dict[str, Any]

    @property
    def labels(self) -> list[str]:
        """The labels that are modelled apart and fused."""
        return [backend.label for backend in self.backends]

    @cached_property
    def identity(self) -> str:
        """A hash of all that enrolled speakers depend on."""
        means = b"".join(ubm.means.tobytes() for backend in self.backends for ubm in backend.ubms)
        adaptation = [self.labels, float(self.system.relevance), self.system.map_iterations]
        return hashlib.sha256(json.dumps(adaptation).encode() + means).hexdigest()

    def log10_lrs(self, scores: np.ndarray, scarcities: np.ndarray) -> np.ndarray:
        """For arrays of (trials, labels). NaN where a trial has no calibrated set of labels."""
        seen = np.where(np.isfinite(self.validation.scores), self.validation.scarcity, np.nan)
        scarcities = scarcities.clip(np.nanmin(seen, axis=0), np.nanmax(seen, axis=0))
        return self.calibration.log10_lr(scores, scarcities[..., None])

    def validation_lrs(self, length: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The target and non-target log10 LRs of the validation trials of one length."""
        rows = self.validation.length == length
        log10_lr = self.log10_lrs(self.validation.scores[rows], self.validation.scarcity[rows])
        target, scored = self.validation.target[rows], np.isfinite(log10_lr)
        return log10_lr[scored & target], log10_lr[scored & ~target]

    def save(self, path: FilePath) -> None:
        """Write one file."""
        arrays = {f"validation/{name}": a for name, a in self.validation._asdict().items()}
        for n, backend in enumerate(self.backends):
            arrays |= {f"{n}/{v}/cohort": cohort for v, cohort in enumerate(backend.cohorts)}
            for v, ubm in enumerate(backend.ubms):
                arrays |= {f"{n}/{v}/{name}": getattr(ubm, name) for name in _MIXTURE_FIELDS}
        header = {
            "system": self.system.to_dict(),
            "labels": self.labels,
            "calibrations": {
                "".join(str(int(n in k)) for n in range(len(self.labels))): [
                    *c.weights.reshape(-1, 3).T.ravel().tolist(),
                    c.offset,
                ]
                for k, c in self.calibration.regressions.items()
            },
            "reference": self.reference,
        }
        write_archive(path, "model", header, arrays)

    @classmethod
    def load(cls, source: Model | FilePath) -> Model:
        """Read a file that ``save`` wrote. A model is passed through."""
        if isinstance(source, Model):
            return source
        header, arrays = read_archive(source, "model")
        system = System.from_dict(header["system"])
        views = range(len(system.views))
        backends = [
            Backend(
                system,
                label,
                [Mixture(*(arrays[f"{n}/{v}/{name}"] for name in _MIXTURE_FIELDS)) for v in views],
                [arrays[f"{n}/{v}/cohort"] for v in views if system.normalised],
            )
            for n, label in enumerate(header["labels"])
        ]
        calibrations = {
            tuple(n for n, digit in enumerate(k) if digit == "1"): Regression(
                np.reshape(c[:-1], (3, -1)).T.ravel(), c[-1]
            )
            for k, c in header["calibrations"].items()
        }
        validation = Validation(*(arrays[f"validation/{name}"] for name in Validation._fields))
        return cls(
            system,
            backends,
            Calibration(len(backends), calibrations),
            validation,
            header["reference"],
        )


@dataclass(frozen=True, eq=False)
class Speakers:
    """Enrolled speakers, which only the model that made them can score."""

    names: Sequence[str]
    enrolled: list[Enrolled]  # one for each label
    model_identity: str

    def save(self, path: FilePath) -> None:
        """Write one file."""
        arrays: Arrays = {}
        for n, enrolled in enumerate(self.enrolled):
            arrays[f"{n}/counts"] = enrolled.counts
            arrays |= {f"{n}/{v}": models for v, models in enumerate(enrolled.models)}
        shape = [len(self.enrolled), len(self.enrolled[0].models)]
        header = {"names": list(self.names), "model": self.model_identity, "shape": shape}
        write_archive(path, "speakers", header, arrays)

    @classmethod
    def load(cls, path: FilePath) -> Speakers:
        """Read a file that ``save`` wrote."""
        header, arrays = read_archive(path, "speakers")
        labels, views = map(range, header["shape"])
        enrolled = [
            Enrolled(arrays[f"{n}/counts"], [arrays[f"{n}/{v}"] for v in views]) for n in labels
        ]
        return cls(header["names"], enrolled, header["model"])
