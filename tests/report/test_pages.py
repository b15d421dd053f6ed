"""The reports, in a real browser."""

import hashlib
import os

import pytest

import polezero_fast as pz
from tests.browser import Page
from tests.helpers import MARKUP, rewritten, write_speech


def test_the_evaluation_report_in_a_browser(reference, tmp_path):
    manifest = rewritten(
        reference, tmp_path / "m.csv", lambda t: t.assign(speaker=MARKUP + t.speaker)
    )
    row = pz.evaluate(manifest, tmp_path, "mfcc")["systems"]["mfcc"]
    page = Page(tmp_path / "report.html")
    assert page.text.count(MARKUP) == 20
    assert page.sources == ["data:image/svg+xml"]
    assert f"{100 * row['eer']:.1f} [" in page.text


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no markup in file names")
def test_the_case_report_in_a_browser(model, tmp_path):
    known, questioned = (
        write_speech(tmp_path / f"{MARKUP}.wav"),
        write_speech(tmp_path / "q.wav", 1),
    )
    (tmp_path / "m.csv").write_text(f"path,speaker\nq.wav,{MARKUP}\n")
    case = pz.compare(model, known, tmp_path / "m.csv", tmp_path / "case.html")
    page = Page(tmp_path / "case.html")
    assert page.text.count(MARKUP) == 4
    assert page.sources == ["data:image/svg+xml"] * 2
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (known, questioned, model)]
    for text in (
        *hashes,
        f"LR = {case.log10_lr:.2f}",
        "Same speaker:",
        "Different speakers:",
        pz.__version__,
    ):
        assert text in page.text
