"""A recording: what a corpus says about one channel of an audio file."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from polezero_fast.arguments import check_fields

_UNSAFE = re.compile(r'[%\\:*?"<>|\x00-\x1f]|(?:^|(?<=/))[./]')


@dataclass(frozen=True, slots=True)
class Recording:
    """One channel of an audio file, or a stretch of it.

    Attributes:
        path: Absolute path of the audio.
        name: Unique in its corpus. It fills the ``recording`` column.
        speaker: None where the corpus does not say.
        channel: Counted from 1. None is enough for one channel, or identical ones.
        annotation: Absolute path of the annotation, if there is one.
        start_s, end_s: The stretch to analyse, if not the whole file.
        columns: The manifest's other columns.
        kaldi_id: The name of its audio in wav.scp.
        kaldi_id_is_channel: Whether that entry's command picks the channel.
        path_end: If namesakes share its annotation, the end of its path that tells it from them.
        shares_call: Whether another speaker, on another channel, shares its annotation.
    """

    path: str
    name: str = ""
    speaker: str | None = None
    channel: int | None = None
    annotation: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    kaldi_id: str | None = None
    kaldi_id_is_channel: bool = False
    path_end: str | None = None
    shares_call: bool = False

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def files(self) -> list[str]:
        """The path of the audio, then of the annotation if there is one."""
        return [self.path] if self.annotation is None else [self.path, self.annotation]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON. ``Recording(**values)`` is the inverse."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def file_name(name: str) -> str:
    """A recording's name as a relative path, escaped so that it stays in the output folder."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
