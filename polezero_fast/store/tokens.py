"""What a dataset knows of each token besides its frames: its context, and its murmur's roots.

A part's footer holds them as a table, with a row for each run of the part's frames.
"""

from __future__ import annotations

import base64
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from polezero_fast.corpus.segments import Segment
from polezero_fast.features.arrow import as_arrow, as_numpy, nullable, text_array
from polezero_fast.features.resonances.murmurs import KINDS, Murmurs, slots_hz
from polezero_fast.features.settings import Settings

TOKENS_KEY = b"polezero_tokens"
CONTEXT = ("word", "previous_label", "next_label")
# Keeps these columns apart from the frames' own, and from a manifest's, once they are joined.
PREFIX = "\0"


def estimate_names(settings: Settings, kind: str) -> list[tuple[str, str, str]]:
    """The names of each estimated root's frequency, standard error and bandwidth."""
    count = (settings.poles if kind == "pole" else settings.zeros) // 2
    stems = (f"{kind}{n}" for n in range(1, count + 1))
    return [(f"{stem}_hz", f"{stem}_se_hz", f"{stem}_bw_hz") for stem in stems]


def token_rows(
    segments: Sequence[Segment],
    lengths: np.ndarray,
    settings: Settings,
    estimated: Sequence[int],
    murmurs: Murmurs | None,
) -> pa.Table:
    """A row for each run of ``lengths`` frames. The ``murmurs`` are those of the ``estimated``."""
    columns = {"frames": as_arrow(lengths.astype(np.int32))}
    columns |= {name: text_array([getattr(s, name) for s in segments]) for name in CONTEXT}
    if settings.detects:
        names = [n for kind in KINDS for three in estimate_names(settings, kind) for n in three]
        values = {name: np.full(len(segments), np.nan, np.float32) for name in ["p_murmur", *names]}
        if murmurs is not None:
            values["p_murmur"][estimated], first = murmurs.p_murmur, 0
            reported = np.stack([murmurs.hz, murmurs.errors_hz, murmurs.bandwidths_hz])
            reported += 0 * murmurs.errors_hz
            for kind in KINDS:
                slots = range(first, first := first + len(slots_hz(settings, kind)))
                for slot, three in zip(slots, estimate_names(settings, kind), strict=False):
                    for name, found in zip(three, reported[..., slot], strict=True):
                        values[name][estimated] = found
        columns |= {name: nullable(found) for name, found in values.items()}
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def encoded(tables: Sequence[pa.Table]) -> bytes:
    """The tables as a compressed Arrow stream, in base 64 since a footer holds text."""
    table, sink = pa.concat_tables(tables).combine_chunks(), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue())


def decoded(text: bytes) -> pa.Table:
    """The inverse of ``encoded``."""
    return pa.ipc.open_stream(base64.b64decode(text)).read_all()


def joined(frames: pa.Table, first: int, tokens: pa.Table) -> pa.Table:
    """A part's frames from number ``first``, with their tokens' columns under ``PREFIX``."""
    owners = (
        as_numpy(tokens["frames"]).cumsum().searchsorted(first + np.arange(len(frames)), "right")
    )
    taken = tokens.drop_columns("frames").take(as_arrow(owners))
    names = [*frames.schema.names, *(PREFIX + name for name in taken.schema.names)]
    return pa.Table.from_arrays([*frames.columns, *taken.columns], names)
