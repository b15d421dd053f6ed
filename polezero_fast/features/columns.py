"""The measured columns: name, type, unit and meaning."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from polezero_fast.features.settings import BANDS, FITTED_KINDS, Settings

# In the order of the codes in kernels.status.
STATUSES = {
    "ok": "measured; an empty pole or zero column means that the frame has no further resonance",
    "unvoiced": "no f0; a pause or a noise has no poles or zeros, though a whisper may",
    "few_poles": "voiced, but fewer than three formants were found",
    "high_f0": "the harmonics lie too far apart to show where the poles and zeros are",
    "silent": "no signal, or a constant one",
    "not_finite": "the frame holds NaN or infinite samples",
    "clipped": "the waveform is cut flat at its peaks",
    "tone": "a pure tone, which has no spectral envelope",
    "no_fit": "the fit or its roots did not converge, or its key frame has no values",
}
NASALITY = {
    **{
        f"a{n}_db": f"amplitude of the strongest harmonic at formant {n}, relative to full scale"
        for n in (1, 2, 3)
    },
    "h1_h2_db": "amplitude of the first harmonic less that of the second",
    "a1_p0_db": "A1 less the stronger of the first two harmonics; null unless that lies below A1's",
    "a1_p1_db": "A1 less the strongest harmonic near 950 Hz; null if that is A1's or A2's",
    "p_nasal": "the detector's probability that a vowel is nasalised, as before a nasal consonant",
}


class Column(NamedTuple):
    """One column of a table that we write."""

    name: str
    type: pa.DataType
    unit: str
    meaning: str


def arrow_schema(columns: Iterable[Column]) -> pa.Schema:
    """The Arrow schema of these columns, without their units and meanings."""
    return pa.schema((column.name, column.type) for column in columns)


def resonance_names(prefix: str, count: int) -> list[str]:
    """``pole1_hz``, ``pole1_bw_hz``, ``pole2_hz`` and so on."""
    return [f"{prefix}{n}{suffix}" for n in range(1, count + 1) for suffix in ("_hz", "_bw_hz")]


def band_names(band: str) -> list[str]:
    """``wide_cep1``, ``wide_cep2`` and so on."""
    return [f"{band}_cep{n}" for n in range(1, BANDS[band]["cepstra"] + 1)]


def formant_order(settings: Settings) -> int:
    """Order of the all-pole model behind ``formants``: a pair per kHz and one for the source."""
    return 2 * round(settings.ceiling_hz / 1000) + 2


def vowel_order(settings: Settings) -> int:
    """Order of the all-pole model of a vowel. A spare pair would split a high voice's formants."""
    return formant_order(settings) - 1


def measured_columns(settings: Settings) -> list[Column]:
    """The columns that ``measure`` returns for these settings, in order."""
    kinds = set(settings.features)
    columns = [Column("time_s", pa.float64(), "s", "centre of the frame in the recording")]
    if settings.auto_ceiling:
        columns.append(_value("ceiling_hz", "Hz", "the ceiling that was chosen for this speaker"))
    if kinds != {"mfcc"}:
        columns.append(_value("f0_hz", "Hz", "fundamental frequency"))
    if "polezero" in kinds:
        columns += _resonances("pole", settings.poles // 2, "formant")
        columns += _resonances("zero", settings.zeros // 2, "anti-formant")
        if settings.roots == "resonances":
            columns += [
                _value(f"nasal_{kind}{suffix}", "Hz", f"{what} of a nasalised vowel's extra {kind}")
                for kind in ("pole", "zero")
                for suffix, what in (("_hz", "frequency"), ("_bw_hz", "-3 dB bandwidth"))
            ]
            meaning = "probability that the sound has no zeros; above 0.5 their columns are empty"
            columns.append(_value("p_all_pole", "", meaning))
    if "nasality" in kinds:
        columns += [_value(name, "dB" * name.endswith("_db"), x) for name, x in NASALITY.items()]
    if "coefficients" in kinds:
        for name, first, last in (("b", 0, settings.zeros), ("a", 1, settings.poles)):
            columns += [
                _value(f"{name}{n}", "", f"coefficient of z^-{n} in {name.upper()}(z)")
                for n in range(first, last + 1)
            ]
    if "cepstrum" in kinds:
        columns += [
            _value(f"cep{n}", "", f"weight of cos({n}w) in the fitted model's log magnitude")
            for n in range(1, settings.cepstra + 1)
        ]
    if kinds & FITTED_KINDS:
        columns.append(_value("fit_rms_db", "dB", "RMS distance from the model to the envelope"))
    if "bands" in kinds:
        columns += [
            _value(name, "", f"as cep{n}, for order {band['poles']} up to {band['ceiling_hz']} Hz")
            for prefix, band in BANDS.items()
            for n, name in enumerate(band_names(prefix), 1)
        ]
    if "mfcc" in kinds:
        columns += [
            _value(f"mfcc{n}", "", f"mel-frequency cepstral coefficient {n}")
            for n in range(1, settings.mfccs + 1)
        ]
        columns.append(_value("level_db", "dB", "power below the ceiling, relative to full scale"))
    if "formants" in kinds:
        columns += _resonances("formant", formant_order(settings) // 2, "all-pole formant")
    meanings = "; ".join(f"{name} ({meaning})" for name, meaning in STATUSES.items())
    return [*columns, Column("status", pa.string(), "", meanings)]


def _value(name: str, unit: str, meaning: str) -> Column:
    return Column(name, pa.float32(), unit, meaning)


def _resonances(prefix: str, count: int, noun: str) -> list[Column]:
    return [
        _value(name, "Hz", f"{'-3 dB bandwidth' if n % 2 else 'frequency'} of {noun} {n // 2 + 1}")
        for n, name in enumerate(resonance_names(prefix, count))
    ]
