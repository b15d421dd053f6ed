"""The one rule for what a command may write over: its own earlier output of the same kind."""

from __future__ import annotations

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from polezero_fast.corpus.recording import Recording
from polezero_fast.errors import PolezeroError
from polezero_fast.store.dataset import STAGING, is_dataset
from polezero_fast.store.files import METADATA_KEY, FilePath, atomic
from polezero_fast.store.parts import parquet_file

ARCHIVE_HEADER = "polezero.json"
# Pictures carry this as their creator.
PICTURE_MARK = "Written by polezero_fast"

_SAMPLED_BYTES = 2**16
# CSV and Praat's files have no room for a stamp, so ours are known by their exact form.
_SCORES_HEADER = re.compile(
    rb'(?=.*"log10_lr")(?:"(?:system|condition|enrol|test|score|log10_lr|log10_lr_[^"]*|reason'
    rb'|enrol_speaker|test_speaker|target|same_session)",?)+\n'
)
_EXPORT_HEADER = re.compile(
    rb'"recording","speaker","segment","label","segment_start_s","segment_end_s",'
    rb'|"speaker","label",("ceiling_hz",)?"tokens","p_murmur",'
    rb'|"recording","path","kind","reason"\n'
)
_FORMANT_TEXT = re.compile(
    rb'File type = "ooTextFile"\s+Object class = "Formant 2"\s+(?:[\d.e-]+\s+){6}'
    rb"(?:(?:\d+|-?\d+\.\d\d|--undefined--)\r?\n)*+[^\n]*\Z"
)


class Kind(NamedTuple):
    """A kind of output: its name in messages, its suffixes if it has any, and how one is known."""

    words: str
    suffixes: tuple[str, ...]
    is_ours: Callable[[Path], object]


def check_output(path: FilePath, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Refuse an output that is an input, lies in a dataset, or would replace another's file.

    Args:
        inputs: Paths and recordings. Others, such as None or a model in memory, are passed over.
    """
    file = Path(path)
    if kind.suffixes and file.suffix.lower() not in kind.suffixes:
        raise PolezeroError(f"The output {path} must end in {' or '.join(kind.suffixes)}.")
    if file.is_dir():
        raise PolezeroError(f"{path} is a folder. Give the name of a file to write.")
    check_outside_datasets(path, file.absolute().parent)
    _check_existing(path, kind, inputs)


def check_folder(folder: FilePath) -> None:
    """Refuse a folder for results that is a file, is a dataset, or lies in one."""
    if Path(folder).is_file():
        raise PolezeroError(f"{folder} is a file. Give a folder for the results.")
    check_outside_datasets(folder, Path(folder))


def check_outside_datasets(output: FilePath, folder: Path) -> None:
    """Refuse an output for which something would be made in a dataset's folder."""
    folder = folder.resolve()
    nearest = next((one for one in (folder, *folder.parents) if one.exists()), folder)
    if not nearest.is_dir():
        raise PolezeroError(f"{output} cannot be made: {nearest} is no folder. Check the path.")
    if nearest.name == STAGING or is_dataset(nearest):
        raise PolezeroError(
            f"{output} lies inside the dataset {nearest}, which must hold nothing else. "
            "Choose another output."
        )


@contextmanager
def replacing(path: FilePath, kind: Kind) -> Iterator[Path]:
    """``atomic``, unless another's file is there. ``check_output`` belongs before the work."""
    _check_existing(path, kind)
    with atomic(path) as temporary:
        yield temporary


def archive_kind(path: Path) -> str | None:
    """The kind in a model's or speakers file's header. None for any other file, or a cut one."""
    try:
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read(ARCHIVE_HEADER))["kind"]
    except Exception:  # a damaged zip can fail in a dozen ways
        return None


def _check_existing(path: FilePath, kind: Kind, inputs: Iterable[object] = ()) -> None:
    if not (file := Path(path)).exists():
        return
    is_input = _is_among(file, inputs)
    if not (file.is_file() and _is_replaceable(file, kind)):
        fault = "It is also an input" if is_input else "This command did not write it"
        raise PolezeroError(
            f"{path} exists and is not {kind.words} that can be replaced. {fault}. "
            "Choose another output."
        )
    if is_input:
        raise PolezeroError(f"{path} is also an input. Choose another output.")


def _is_among(file: Path, inputs: Iterable[object]) -> bool:
    """Whether this is one of the inputs, under any name."""
    for one in inputs:
        paths = one.files if isinstance(one, Recording) else [one]
        for path in (Path(p) for p in paths if isinstance(p, str | os.PathLike)):
            if path.exists() and path.samefile(file):
                return True
    return False


def _is_replaceable(file: Path, kind: Kind) -> bool:
    try:
        return not file.stat().st_size or bool(kind.is_ours(file))
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SAMPLED_BYTES)


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _SAMPLED_BYTES))
        return file.read()


def _is_scores(path: Path) -> object:
    if path.suffix.lower() == ".csv":
        return _SCORES_HEADER.match(_head(path))
    with parquet_file(path) as file:
        return json.loads(file.metadata.metadata[METADATA_KEY])["kind"] == "scores"


def _is_json(kind: str, path: Path) -> bool:
    opening = rf'\{{\s*"kind": "{kind}",\s*"format_version": \d+,\s*"written_by"'
    return re.match(opening.encode(), _head(path)) is not None


def _is_page(title: str, path: Path) -> bool:
    titled = re.search(f"<title>{title}</title>".encode(), _head(path))
    return titled is not None and b'<p class="small">Written by polezero_fast ' in _tail(path)


def _is_picture(path: Path) -> bool:
    # A PDF file lists its objects after its metadata, so the mark may be far from either end.
    text = path.read_bytes() if path.suffix.lower() == ".pdf" else _head(path)
    return PICTURE_MARK.encode() in text


def _page(words: str, title: str) -> Kind:
    return Kind(words, (".html", ".htm"), partial(_is_page, title))


SCORES = Kind("a table of scores", (".parquet", ".csv"), _is_scores)
EXPORT = Kind("an export", (".csv",), lambda path: _EXPORT_HEADER.match(_head(path)))
FORMANT = Kind("a Formant file", (), lambda path: _FORMANT_TEXT.match(_head(path)))
PICTURE = Kind("a picture", (".png", ".svg", ".pdf"), _is_picture)
METRICS = Kind("a file of metrics", (), partial(_is_json, "metrics"))
CALIBRATION = Kind("a calibration", (), partial(_is_json, "calibration"))
ARCHIVES = {
    "model": Kind("a model file", (), lambda path: archive_kind(path) == "model"),
    "speakers": Kind("a speakers file", (), lambda path: archive_kind(path) == "speakers"),
}
# By template.
PAGES = {
    "case.html": _page("a case report", "Speaker comparison"),
    "evaluation.html": _page("an evaluation's report", "Speaker verification: evaluation"),
    "fusion.html": _page("a fusion's report", "Speaker verification: (fusion|calibration)"),
}
