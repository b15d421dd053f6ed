"""A speaker system: front ends, a way to select speech, and back ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

from polezero_fast.backends.base import Backend
from polezero_fast.caching import cached_property
from polezero_fast.errors import PolezeroError
from polezero_fast.features.front_end import FrontEnd
from polezero_fast.features.quality.activity import Band
from polezero_fast.features.settings import Settings
from polezero_fast.pipeline.analysis import Analysis
from polezero_fast.pipeline.selection.base import Selector

_COVARIANCES = {"diag": "diagonal", "full": "full"}


class Stream(NamedTuple):
    """Columns that one back end models. Bandwidths are modelled as logarithms.

    Attributes:
        name: What the columns describe, for a report.
    """

    columns: tuple[str, ...]
    backend: Backend
    name: str = ""


@dataclass(frozen=True)
class System:
    """All that a raw score depends on, besides the reference speakers and the labels.

    ``verification.recipes`` has the table of systems.

    Attributes:
        settings: The frames, and how they are analysed.
        streams: For each label. A label's score is the mean of its streams' scores.
        nasal_streams: In their place, for each annotated nasal that is modelled beside all speech.
        filled_hz: How high the reference recordings' speech typically reaches, once that is known.
    """

    name: str
    settings: Settings
    front_ends: tuple[FrontEnd, ...]
    selector: Selector
    streams: tuple[Stream, ...]
    nasal_streams: tuple[Stream, ...] = ()
    filled_hz: float | None = None

    @cached_property
    def modelled(self) -> dict[FrontEnd, list[str]]:
        """The columns that its streams model, under the front ends that give them."""
        used = {name for stream in self.streams + self.nasal_streams for name in stream.columns}
        given = (
            (front_end, [c.name for c in front_end.columns(self.settings) if c.name in used])
            for front_end in self.front_ends
        )
        return {front_end: names for front_end, names in given if names}

    @property
    def columns(self) -> list[str]:
        """The columns that its streams model."""
        return [name for names in self.modelled.values() for name in names]

    @property
    def backend(self) -> Backend:
        """The first stream's back end. The other streams of its label have the same kind."""
        return self.streams[0].backend

    @property
    def top_hz(self) -> int:
        """Half the lowest sample rate that it can use."""
        return max(front_end.top_hz(self.settings) for front_end in self.modelled)

    @cached_property
    def band(self) -> Band:
        """The frequencies that its features describe."""
        return max(front_end.band(self.settings) for front_end in self.modelled)

    def analysis(self, labels: Sequence[str] = (), tier: str | None = None) -> Analysis:
        """What the pipeline must measure for a model of these labels."""
        selection = self.selector.selection(labels, tier)
        return Analysis(self.settings, self.front_ends, self.selector, selection, self.top_hz)

    def streams_of(self, label: str) -> tuple[Stream, ...]:
        """The streams that model one label."""
        return self.streams if self.selector.is_main(label) else self.nasal_streams

    def changed(
        self,
        components: int | None = None,
        relevance: float | None = None,
        map_iterations: int | None = None,
    ) -> System:
        """The system with this many components in its first stream, and the others in proportion.

        ``None`` changes nothing. The nasals that are modelled beside all speech keep their size.
        """
        if relevance is not None and not 0 < relevance < float("inf"):
            raise PolezeroError(f"relevance cannot be {relevance}. Give a number above 0.")
        given = {"relevance": relevance, "map_iterations": map_iterations}
        changes: dict[str, Any] = {name: x for name, x in given.items() if x is not None}

        def scaled(streams: tuple[Stream, ...], share: float) -> tuple[Stream, ...]:
            return tuple(
                s._replace(
                    backend=replace(
                        s.backend, components=ceil(s.backend.components * share), **changes
                    )
                )
                for s in streams
            )

        share = 1 if components is None else components / self.backend.components
        return replace(
            self, streams=scaled(self.streams, share), nasal_streams=scaled(self.nasal_streams, 1)
        )

    def describe(self) -> str:
        """The system's settings, in sentences for a reader."""
        settings = self.settings
        features = "; and ".join(f.describe(settings, names) for f, names in self.modelled.items())
        mixtures = "; ".join(map(_mixture, self.streams))
        if self.nasal_streams:
            nasals = "; ".join(map(_mixture, self.nasal_streams))
            mixtures += f"; and for each annotated nasal, {nasals}, scored linearly"
        return (
            f"Frames of {1000 * settings.window_s:g} ms under a {settings.window.title()} window, "
            f"every {1000 * settings.hop_s:g} ms. Features: {features}{self.selector.remark}. "
            f"Mixtures: {mixtures}. MAP adaptation with a relevance factor of "
            f"{self.backend.relevance:g}, {self.backend.describe()}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. ``recipes.stored_system`` is the inverse."""
        streams = {
            name: [stream._asdict() | {"backend": stream.backend.to_dict()} for stream in own]
            for name, own in (("streams", self.streams), ("nasal_streams", self.nasal_streams))
        }
        return {
            "name": self.name,
            "settings": self.settings.to_dict(),
            "front_ends": [front_end.to_dict() for front_end in self.front_ends],
            "selector": self.selector.to_dict(),
            **streams,
            "filled_hz": self.filled_hz,
        }


def _mixture(stream: Stream) -> str:
    backend, purpose = stream.backend, f" for {stream.name}" if stream.name else ""
    covariances = _COVARIANCES[backend.covariance]
    return f"{backend.components} Gaussians with {covariances} covariances{purpose}"
