"""Finding files whatever the case of their suffix or the form of their accents."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path


def composed(name: str) -> str:
    """A name with each accent joined to its letter, which macOS keeps apart."""
    return unicodedata.normalize("NFC", name)


def split_path(path: str) -> tuple[str, str, str]:
    """Folder, stem and suffix, ten times faster than pathlib."""
    folder, name = os.path.split(path)
    return folder, *os.path.splitext(name)  # noqa: PTH122


class Folders:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, str]] = {}
        self._mirrors: dict[tuple[str, str], list[str]] = {}

    def find(self, folder: str, stem: str, suffixes: Iterable[str]) -> str | None:
        """The path of the file with this stem and the first of these suffixes that exists."""
        return next(self.find_all(folder, stem, suffixes), None)

    def find_all(self, folder: str, stem: str, suffixes: Iterable[str]) -> Iterator[str]:
        """The paths of all such files, in the order of the suffixes."""
        if folder not in self._listings:
            names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []  # noqa: PTH112, PTH208
            self._listings[folder] = {
                composed(split_path(n)[1]) + split_path(n)[2].lower(): n for n in names
            }
        listing, stem = self._listings[folder], composed(stem)
        return (folder + os.sep + listing[stem + s] for s in suffixes if stem + s in listing)

    def spelling(self, path: str) -> str:
        """The path as the file system spells it, or as given if there is no such file."""
        if os.path.exists(path):  # noqa: PTH110
            return path
        folder, stem, suffix = split_path(path)
        if not os.path.exists(folder):  # noqa: PTH110
            folder = unicodedata.normalize("NFD", folder)
        return self.find(folder, stem, [suffix.lower()]) or path

    def mirrors(self, folder: str, top: str) -> list[str]:
        """The folders under ``top`` whose path from there ends like this one's, deepest first."""
        if (folder, top) not in self._mirrors:
            parts = Path(folder).parts[1:]
            ends = (Path(*parts[n:]).as_posix() for n in range(len(parts) + 1))
            forms = (unicodedata.normalize(form, end) for end in ends for form in ("NFC", "NFD"))
            paths = dict.fromkeys(str(Path(top, end)) for end in forms)
            self._mirrors[folder, top] = list(filter(os.path.isdir, paths))
        return self._mirrors[folder, top]
