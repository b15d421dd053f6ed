"""Which labels are nasals, in each phone set."""

import pytest

from polezero_fast.annotations.phone_sets import nasal_labels


@pytest.mark.parametrize(
    ("labels", "meant"),
    [
        ("AH0 N M NG IY1", "N M"),
        ("AH_B N_I N_E M_B SIL", "M_B N_E N_I"),
        ("@ n m N a: <p:>", "m n"),
        ("ah n m ng h#", "m n"),
        ("ə n m ŋ", "m n"),
        ("@ N a:", ""),
        ("spell n then m please", ""),
    ],
)
def test_nasals_are_told_from_the_phone_set(labels, meant):
    found = nasal_labels(labels.split())
    assert sorted(found) == sorted(meant.split())
    assert all(stream == f"/{label[0].lower()}/" for label, stream in found.items())
