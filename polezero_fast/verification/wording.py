"""A system's settings, in sentences for a reader."""

from __future__ import annotations

from polezero_fast.features.cepstra.warped import Warping
from polezero_fast.features.columns import band_names
from polezero_fast.features.settings import BANDS
from polezero_fast.verification.systems import Stream, System

_COVARIANCES = {"diag": "diagonal", "full": "full"}


def describe(system: System) -> str:
    """All that a system's raw scores depend on, besides its reference and its labels."""
    settings = system.settings
    frames = (
        f"Frames of {1000 * settings.window_s:g} ms under a {settings.window.title()} window, "
        f"every {1000 * settings.hop_s:g} ms."
    )
    mixtures = "; ".join(map(_mixture, system.streams))
    if system.nasal_streams:
        mixtures += (
            f"; and for each annotated nasal, {_mixture(system.nasal_streams[0])}, scored linearly"
        )
    return " ".join([frames, _features(system), f"Mixtures: {mixtures}.", _backend(system)])


def _features(system: System) -> str:
    settings = system.settings
    if system.warpings:
        return (
            f"From {system.band}, on a warped axis: {'; and '.join(map(_warped, system.warpings))}."
        )
    (kind,) = settings.features
    if kind == "bands":
        fits = (fit for band, fit in BANDS.items() if band_names(band)[0] in system.columns)
        parts = (
            "{cepstra} cepstra of a fit of order {poles}/{zeros} up to {ceiling_hz} Hz".format(**f)
            for f in fits
        )
        return f"{', and '.join(parts)}, at {settings.effort} effort."
    if kind == "mfcc":
        mean = ", less each recording's mean" if system.remove_mean else ""
        filters = f"{settings.mel_filters} filters up to {settings.ceiling_hz} Hz"
        return f"{settings.mfccs} MFCCs from {filters}{mean}."
    if system.needs_audio:
        return "Frequencies and bandwidths of 5 poles and 4 zeros, fitted to each token's murmur."
    names = [name.removesuffix("_hz") for name in system.columns if "_bw_" not in name]
    values = "Frequencies and bandwidths" if len(names) < len(system.columns) else "Frequencies"
    model = "an all-pole model"
    if kind == "polezero":
        tracked = ", tracked" if settings.track else ""
        model = (
            f"a fit of order {settings.poles}/{settings.zeros} at {settings.effort} effort{tracked}"
        )
    return f"{values} of {', '.join(names)}, from {model}, up to {settings.ceiling_hz} Hz."


def _warped(warping: Warping) -> str:
    spectrum = "the envelope through the harmonics"
    if not warping.harmonic:
        spectrum = f"{warping.points} filters over {1000 * warping.window_s:g} ms"
    if warping.order:
        spectrum = f"a fit of {warping.order} poles and {warping.order} zeros to {spectrum}"
    return f"{warping.cepstra} cepstra of {spectrum}"


def _mixture(stream: Stream) -> str:
    purpose = f" for {stream.name}" if stream.name else ""
    return (
        f"{stream.components} Gaussians with {_COVARIANCES[stream.covariance]} covariances{purpose}"
    )


def _backend(system: System) -> str:
    adaptation = f"MAP adaptation with a relevance factor of {system.relevance:g}"
    if system.streams[0].backend == "supervector":
        return (
            f"{adaptation}; cosine scores of supervectors after LDA and soft NAP; adaptive S-norm."
        )
    if system.robust:
        return f"{adaptation}; linear scoring in both directions; adaptive S-norm."
    top = f", on each frame's {system.top} likeliest components" if system.top else ""
    passes = "one pass" if system.map_iterations == 1 else f"{system.map_iterations} passes"
    return f"{adaptation}, in {passes}; the mean log likelihood ratio per frame{top}."
