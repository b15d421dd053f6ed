"""Self-contained HTML pages."""

from __future__ import annotations

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from polezero_fast import __version__
from polezero_fast.store.files import FilePath, write_text
from polezero_fast.store.outputs import PAGES, check_output


def write_page(path: FilePath, template: str, **values: Any) -> None:
    """Fill a template. Every value is escaped."""
    check_output(path, PAGES[template])
    pages = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["embedded"] = _embedded
    write_text(path, pages.get_template(template).render(version=__version__, **values))


def _embedded(figure: Figure) -> str:
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "polezero"}):  # with no date either, a page can be repeated
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
