"""What all pictures share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polezero_fast.store.files import FilePath
from polezero_fast.store.outputs import PICTURE, PICTURE_MARK, replacing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
ROOT_COLOURS = {"pole": COLOURS[1], "zero": COLOURS[0]}
ROOT_MARKS: dict[str, dict[str, Any]] = {
    kind: {"marker": marker, "linestyle": "none", "color": ROOT_COLOURS[kind], "fillstyle": "none"}
    for kind, marker in (("pole", "x"), ("zero", "o"))
}
ROOT_WORDS = {"pole": "formant", "zero": "anti-formant"}


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(layout="constrained").add_subplot()
    return ax


def literal(text: object) -> str:
    """A user's text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def save(figure: Figure, path: FilePath) -> None:
    """Write a PNG, SVG or PDF file, by the path's suffix."""
    form, mark = Path(path).suffix[1:].lower(), {"Creator": PICTURE_MARK}
    # Journals want fonts embedded as TrueType.
    with replacing(path, PICTURE) as temporary, rc_context({"pdf.fonttype": 42}):
        figure.savefig(temporary, format=form, dpi=300, metadata=mark)
