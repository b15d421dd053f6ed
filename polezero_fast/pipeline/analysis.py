"""What a run measures: its frames, its front ends, and how its speech is selected."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from polezero_fast.corpus.segments import Selection
from polezero_fast.features.front_end import FrontEnd
from polezero_fast.features.kinds import front_ends_for
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.selection.base import Selector
from polezero_fast.pipeline.selection.every_frame import EveryFrame
from polezero_fast.pipeline.selection.labelled import LabelledTokens


@dataclass(frozen=True)
class Analysis:
    """All that decides which rows and values a recording gives.

    Attributes:
        selection: The labels and the tier that the selector is given.
        model_hz: Set if the features are for a speaker model, to the bandwidth that it needs.
    """

    settings: Settings
    front_ends: tuple[FrontEnd, ...]
    selector: Selector
    selection: Selection
    model_hz: int | None = None

    @classmethod
    def of(cls, settings: Settings, selection: Selection) -> Analysis:
        """What ``extract`` measures with these settings: the labelled tokens, or every frame."""
        selector = LabelledTokens() if selection.labels else EveryFrame()
        return cls(settings, front_ends_for(settings), selector, selection)

    @property
    def measures_quality(self) -> bool:
        """Whether each chunk's quality measures are wanted, as they are for comparing speakers."""
        return self.model_hz is not None or "bands" in self.settings.features

    @property
    def needs_chunk(self) -> bool:
        """Whether a front end must be given one chunk at a time."""
        return any(front_end.needs_chunk for front_end in self.front_ends)

    @property
    def follows_settings(self) -> bool:
        """Whether its front ends are just those that ``Settings.features`` names."""
        return self.front_ends == front_ends_for(self.settings)

    @property
    def required_labels(self) -> Sequence[str]:
        """The labels that the annotations must have."""
        return self.selection.labels if self.selector.by_label else ()

    def for_model(self) -> dict[str, Any] | None:
        """What a dataset must record besides its settings and labels, if it is for a model."""
        if self.model_hz is None:
            return None
        parts = {
            "front_ends": [front_end.to_dict() for front_end in self.front_ends],
            "selector": self.selector.to_dict(),
            "model_hz": self.model_hz,
        }
        return json.loads(json.dumps(parts))  # as it will be read back, so that the two compare


def too_narrow(path: str, high_hz: float, model_hz: int) -> str:
    """The reason for leaving out a recording that lacks a model's band."""
    return (
        f"{path} holds speech only up to {high_hz:g} Hz, and the model's bandwidth is {model_hz} "
        "Hz. Train a model for it: `polezero train REFERENCE_CORPUS --test-like CORPUS`, or "
        "`polezero compare REFERENCE_CORPUS` for one case."
    )
