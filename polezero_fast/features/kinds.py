"""The front ends behind each kind of feature that ``Settings.features`` can name."""

from __future__ import annotations

from collections.abc import Iterable

from polezero_fast.features.cepstra.bands import BandCepstra
from polezero_fast.features.cepstra.mfcc import Mfcc
from polezero_fast.features.columns import STATUS, TIME, Column
from polezero_fast.features.front_end import FrontEnd
from polezero_fast.features.polezero.front_ends import Cepstrum, Coefficients, FitError, PlainRoots
from polezero_fast.features.resonances.front_ends import ChosenCeiling, VocalTractRoots
from polezero_fast.features.resonances.nasality import Nasality
from polezero_fast.features.settings import Settings
from polezero_fast.features.spectra.front_ends import Formants, Fundamental, SignalStatus


def front_ends_for(settings: Settings) -> tuple[FrontEnd, ...]:
    """The front ends that the settings ask for, in the order of their columns."""
    kinds = settings.features
    table = (
        (SignalStatus(), True),
        (ChosenCeiling(), settings.auto_ceiling),
        (Fundamental(), kinds != ("mfcc",)),
        (VocalTractRoots(), settings.detects),
        (PlainRoots(), "polezero" in kinds and not settings.detects),
        (Nasality(), "nasality" in kinds),
        (Coefficients(), "coefficients" in kinds),
        (Cepstrum(), "cepstrum" in kinds),
        (FitError(), settings.fits),
        (BandCepstra("narrow"), "bands" in kinds),
        (BandCepstra("wide"), "bands" in kinds),
        (Mfcc(), "mfcc" in kinds),
        (Formants(), "formants" in kinds),
    )
    return tuple(front_end for front_end, wanted in table if wanted)


def measured_columns(
    settings: Settings, front_ends: Iterable[FrontEnd] | None = None
) -> list[Column]:
    """The columns of these front ends, or of the settings' own, between the time and the status."""
    front_ends = front_ends_for(settings) if front_ends is None else front_ends
    return [TIME, *(column for one in front_ends for column in one.columns(settings)), STATUS]
