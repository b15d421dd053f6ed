"""What an experiment is to run, with each protocol's defaults."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

from polezero_fast.features.settings import check_choice
from polezero_fast.pipeline.loading import LoadedCorpus
from polezero_fast.simulate.channels import narrows, parse_stages
from polezero_fast.simulate.codecs import has_amr
from polezero_fast.verification.names import PROTOCOLS, SIMULATED_SIDES
from polezero_fast.verification.plan import chosen_conditions
from polezero_fast.verification.recipes import (
    check_system,
)

logger = logging.getLogger(__name__)

_DEFAULT_SYSTEMS = {
    "paper1": ("polezero", "polezero-six", "formants", "mfcc"),
    "paper2": ("polezero", "polezero-six", "mfcc", "generic"),
    "mismatch": ("polezero", "polezero-six", "mfcc"),
}
_WITHOUT_LABELS = ("polezero", "mfcc-tuned", "generic")
_DEFAULT_CHANNELS = ("g711", "gsm", "amr", "noise:20", "noise:20+gsm")


class Design(NamedTuple):
    """What to run. ``report.evaluation.evaluate`` describes each field."""

    systems: Sequence[str]
    protocol: str = "paper1"
    labels: str | Sequence[str] | None = None
    conditions: tuple[str | None, str | None] = (None, None)
    simulate: Sequence[str] = ()
    simulate_on: str = "test"
    narrowband: bool = False
    seed: int = 0

    @property
    def paper(self) -> str:
        """The paper whose roles and frames are used."""
        return "paper2" if self.protocol == "paper2" else "paper1"

    @property
    def real_conditions(self) -> tuple[str, str] | None:
        """The manifest's enrolment and test conditions, if they are used."""
        enrol, test = self.conditions
        return (enrol, test) if enrol and test else None

    def settled(self, corpus: LoadedCorpus) -> Design:
        """The design checked, and with the protocol's defaults filled in."""
        check_choice("protocol", self.protocol, PROTOCOLS)
        check_choice("simulate_on", self.simulate_on, SIMULATED_SIDES)
        labelled = self.labels or self.paper == "paper2" or corpus.is_annotated
        systems = list(dict.fromkeys(self.systems))
        systems = systems or list(_DEFAULT_SYSTEMS[self.protocol] if labelled else _WITHOUT_LABELS)
        for name in systems:
            check_system(name)
        (enrol, test), present, simulate = self.conditions, corpus.cells("condition"), self.simulate
        if self.protocol == "mismatch" and not (simulate or enrol or test):
            if len(present) > 1:
                enrol = present[0]
            else:
                simulate = [c for c in _DEFAULT_CHANNELS if c != "amr" or has_amr()]
        conditions = chosen_conditions(corpus, enrol, test) if enrol or test else None
        if conditions is None and len(present) > 1:
            logger.warning(
                "The conditions %s are pooled on both sides. To test across them, give "
                "--enrol-condition and --test-condition.",
                ", ".join(present[:8]),
            )
        coded = [narrows(parse_stages(chain)) for chain in simulate]
        return self._replace(
            systems=systems,
            conditions=conditions or (None, None),
            simulate=simulate,
            narrowband=self.narrowband or any(coded),
        )
