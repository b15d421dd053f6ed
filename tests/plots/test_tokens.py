"""Pictures of tokens and their labels."""

import numpy as np
from matplotlib.figure import Figure

import polezero_fast as pz
from tests.helpers import polezero, speech


def test_labels_above_a_spectrogram_do_not_collide():
    figure, labels = Figure(figsize=(5, 3)), [(n / 40, (n + 1) / 40, "NG") for n in range(50)]
    ax = pz.plots.spectrogram(speech()[0], 16000, labels=labels, ax=figure.add_subplot())
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 30
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_pictures_of_tokens(strangers, tmp_path):
    pz.extract_corpus(strangers, tmp_path / "set")
    tokens = pz.estimates(tmp_path / "set").to_pandas()
    ax = pz.plots.speakers(pz.estimates(tmp_path / "set", labels="N,M"), ax=Figure().add_subplot())
    assert len(ax.get_yticks()) == 2 * tokens.speaker.nunique()
    ax = pz.plots.vowels(pz.estimates(tmp_path / "set", labels="AA"), ax=Figure().add_subplot())
    centre = tokens.query("label == 'AA'")[["pole2_hz", "pole1_hz"]].dropna().median()
    np.testing.assert_allclose(ax.texts[0].get_position(), centre, rtol=1e-5)
    arguments = "plot", tmp_path / "set", "-o", tmp_path / "a.svg", "--kind"
    assert "--speaker" in polezero(*arguments, "murmur", status=1)
    assert "--labels" in polezero(*arguments, "vowels", status=1)
    polezero(*arguments, "murmur", "--speaker", tokens.speaker[0])
    assert f"{tokens.speaker[0]}: N" in (tmp_path / "a.svg").read_text()
    polezero(*arguments, "zplane", "--recording", tokens.recording[0], "--labels", "N")
    assert f"{tokens.recording[0]}, N, " in (tmp_path / "a.svg").read_text()
