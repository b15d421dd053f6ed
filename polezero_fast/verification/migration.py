"""Models and speakers of earlier format versions, in the form of the present version."""

from __future__ import annotations

from typing import Any

import numpy as np

from polezero_fast.features.kinds import front_ends_for
from polezero_fast.features.settings import Settings
from polezero_fast.store.archive import Arrays

# Version 1 numbered these pairs of duration bins from 0. Each bin had a third of the one before.
_BINS = np.array([(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)])
_RENAMED_IN_VERSION_3 = {
    "prints": "fingerprints",
    "print_ends": "fingerprint_ends",
    "trials/rungs": "trials/bins",
    "rung_seconds": "bin_seconds",
}


def migrated(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Bring the contents of a model or speakers file up to date, one version at a time."""
    is_model = header["kind"] == "model"
    if header["format_version"] < 2:
        header, arrays = (_model_from_version_1 if is_model else _speakers_from_version_1)(
            header, arrays
        )
    if header["format_version"] < 3:
        arrays = {_RENAMED_IN_VERSION_3.get(name, name): array for name, array in arrays.items()}
        if is_model:
            header = header | {"system": _system_from_version_2(header["system"])}
    return header, arrays


def _system_from_version_2(old: dict[str, Any]) -> dict[str, Any]:
    """Its flags become the front ends, selector and back ends that they stood for."""
    name, settings, warped = old["name"], old["settings"], old.get("warpings", [])
    front_ends = [front_end.to_dict() for front_end in front_ends_for(Settings(**settings))]
    selector = {"kind": "labelled_less_mean" if old["remove_mean"] else "labelled"}
    if warped:
        front_ends = [
            {"kind": "warped_cepstra", "passband": one.pop("band"), **one} for one in warped
        ]
        selector = {"kind": "usable_tokens", "window_s": settings["window_s"]}
        settings = settings | {"window_s": 0.04}
        if old["all_speech"]:
            selector = {"kind": "detected", "band": front_ends[0]["passband"]}
    elif old["all_speech"]:
        selector = {"kind": "loud_frames"}
    elif name == "polezero-tokens":
        front_ends = [{"kind": "murmur_roots"}]
    if name in ("polezero", "mfcc-tuned") and not old["all_speech"]:
        name += "-phones-warped" if warped else "-phones"

    def stream(one: dict[str, Any]) -> dict[str, Any]:
        alignment = one.get("alignment", [])
        own = {
            "gmm-ubm": {"kind": "gmm_ubm", "top": old["top"]},
            "linear": {"kind": "linear", "channel_nepers": [*one["channel"], 0][0]},
            "supervector": {"kind": "supervector", "aligned": len(alignment)},
        }[one["backend"]]
        sizes = {key: one[key] for key in ("components", "covariance")}
        backend = own | sizes | {key: old[key] for key in ("relevance", "map_iterations")}
        return {
            "columns": alignment + one["columns"],
            "backend": backend,
            "name": one.get("name", ""),
        }

    streams = {key: list(map(stream, old.get(key, []))) for key in ("streams", "nasal_streams")}
    parts = {"settings": settings, "front_ends": front_ends, "selector": selector, **streams}
    return {"name": name, **parts, "filled_hz": old["filled_hz"]}


def _model_from_version_1(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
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
        "trials/rungs": _BINS[length],
        "trials/kind": np.zeros(len(scores), int),
        "log10_lr": log10_lr,
        "rung_seconds": np.empty((2, 0)),
    }
    changes = {"system": system, "calibration": calibration, "left_out": {}}
    return header | changes, arrays | trials


def _speakers_from_version_1(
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
