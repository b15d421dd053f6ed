"""Audio and annotations as other tools wrote them."""

import numpy as np
from praatio.utilities.textgrid_io import parseTextgridStr

from polezero_fast.annotations.formats import read_annotation
from tests.helpers import extracted, polezero


def test_other_tools_textgrids_read_as_praatio_reads_them(formats):
    paths = sorted(formats.glob("*/*.TextGrid"))
    assert len(paths) > 10
    for path in paths:
        text = path.read_text("utf-16" if path.read_bytes()[0] > 250 else "utf-8")
        expected = [
            [(float(start), float(end), label) for start, end, label in tier["entries"]]
            for tier in parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
        assert [tier.intervals for tier in read_annotation(str(path), 1)] == expected, path


def test_one_utterance_in_ten_encodings(formats, tmp_path):
    grid = formats / "transcoded" / "speech.TextGrid"
    rows = [f"{path},{grid}\n" for path in grid.parent.glob("speech*") if path != grid]
    (tmp_path / "m.csv").write_text("path,annotation\n" + "".join(rows))
    found = extracted(tmp_path / "m.csv", tmp_path / "out", "--labels", "N")
    by_file = found.groupby("recording")
    assert len(by_file) == 11
    assert by_file.size().nunique() == 1
    assert np.ptp(by_file.f0_hz.median()) < 3


def test_other_tools_files_are_measured_or_explained(formats, tmp_path):
    said = polezero("extract", formats, "-o", tmp_path, status=1)
    assert "Failed recordings: 2" in said
    assert said.count("channels that differ") == 2
