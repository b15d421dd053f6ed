"""Messages that several commands share."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

import click

_REASONS_SHOWN = 10


def exit_if_left_out(left_out: Mapping[str, str]) -> None:
    """Print why recordings were left out, and exit with status 1. With none, do nothing."""
    if not left_out:
        return
    for reason in islice(left_out.values(), _REASONS_SHOWN):
        click.echo(f"Left out: {reason}", err=True)
    if (rest := len(left_out) - _REASONS_SHOWN) > 0:
        click.echo(f"Left out: {rest:,} more.", err=True)
    raise SystemExit(1)
