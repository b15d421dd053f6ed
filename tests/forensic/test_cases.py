"""`compare`, on synthetic speakers."""

import shutil

import pytest

import polezero_fast as pz
from tests.helpers import polezero, write_textgrid
from tests.verification.helpers import copied


def test_a_case_is_bounded_and_can_be_repeated(model, files, tmp_path):
    same = pz.compare(model, files[0], files[1], tmp_path / "a.html")
    other = pz.compare(model, files[0], files[3])
    assert other.bounds[0] <= other.log10_lr < 0 < same.log10_lr <= same.bounds[1]
    assert same.unbounded_log10_lr > same.log10_lr
    assert (
        same.unbounded_log10_lr
        == pz.score_corpora(model, files[0], files[1])["log10_lr"][0].as_py()
    )
    assert same.known.used == {"N": 10, "M": 5}
    polezero(
        "compare", model, "--known", files[0], "--questioned", files[1], "-o", tmp_path / "b.html"
    )
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_case_that_cannot_be_weighed_gives_the_reason(model, strangers, files, tmp_path):
    brief = copied(files[1], tmp_path / "brief", lambda samples: (samples[:10000], 16000))
    with pytest.raises(pz.PolezeroError, match="for other audio"):
        pz.compare(model, files[0], brief)
    write_textgrid(brief.with_suffix(".TextGrid"), [("phones", [(0.2, 0.3, "N"), (0.4, 0.5, "M")])])
    assert "too little speech" in pz.compare(model, files[0], brief).reasons[0]
    assert (
        "same speech"
        in pz.compare(model, files[0], shutil.copytree(files[0].parent, tmp_path / "copy")).reasons[
            0
        ]
    )
    write_textgrid(brief.with_suffix(".TextGrid"), [("phones", [(0, 1, "x")])])
    assert pz.compare(model, files[0], brief, tmp_path / "a.html").log10_lr is None
    with pytest.raises(pz.PolezeroError, match="several speakers"):
        pz.compare(model, strangers, files[0])
