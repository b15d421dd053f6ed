"""Models and speakers of format version 1, in the form of the present version."""

from __future__ import annotations

from typing import Any

import numpy as np

from polezero_fast.store.archive import Arrays

# Version 1 numbered these lengths of its two sides from 0, and cut a side to a third at each rung.
_RUNGS = np.array([(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)])


def model_from_version_1(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """The back ends stay as they are, so raw scores do too.

    Nothing was measured of the reference's conditions, so the result has no limits. Its calibration
    and trials are kept for the record: they were fitted to each other, and name no speakers.
    """
    system = dict(header["system"])
    backend = "linear" if system.pop("normalised") else "gmm-ubm"
    system["streams"] = [view | {"backend": backend} for view in system.pop("views")]
    for name in [name for name in arrays if name.endswith("/cohort")]:
        count, components, width = arrays[name].shape
        arrays = arrays | {
            f"{name}_roles": np.zeros(count, int),
            name.replace("cohort", "nearest"): np.array(max(6, round(count / 3))),
            name.replace("cohort", "centres"): np.zeros((1, components, width - 1)),
        }
    scores, durations, target, length = (
        arrays[f"validation/{name}"] for name in ("scores", "scarcity", "target", "length")
    )
    log10_lr, calibration = np.full(len(scores), np.nan), []
    for key in sorted(header["calibrations"], key=lambda key: key.count("1")):
        *weights, offset = header["calibrations"][key]
        used = np.array(list(key)) == "1"
        own, duration = scores[:, used], durations[:, used]
        fused = np.hstack([own, own * duration, duration]) @ weights + offset
        log10_lr = np.where(np.isnan(fused), log10_lr, fused)
        calibration.append([np.flatnonzero(used).tolist(), weights, offset])
    strangers = 2 * np.arange(len(scores))
    trials = {
        "trials/scores": scores,
        "trials/quality": durations,
        "trials/speakers": np.c_[strangers, np.where(target, strangers, strangers + 1)],
        "trials/rungs": _RUNGS[length],
        "trials/kind": np.zeros(len(scores), int),
        "log10_lr": log10_lr,
        "rung_seconds": np.empty((2, 0)),
    }
    changes = {"system": system, "calibration": calibration, "left_out": {}}
    return header | changes, arrays | trials


def speakers_from_version_1(
    header: dict[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], Arrays]:
    """Their enrolled arrays stay as they are. Nothing else was measured of them."""
    count, (labels, streams) = len(header["names"]), header["shape"]
    changes = {
        "streams": [streams] * labels,
        "speakers": [None] * count,
        "reasons": [""] * count,
        "left_out": {},
    }
    unmeasured: Arrays = {
        "measures": np.empty((count, 0)),
        "prints": np.empty(0, np.uint32),
        "print_ends": np.zeros(count, int),
    }
    return header | changes, arrays | unmeasured
