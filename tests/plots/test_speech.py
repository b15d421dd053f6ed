"""Pictures of recordings."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import polezero_fast as pz
from tests.helpers import MARKUP, extracted, polezero, speech


@pytest.mark.parametrize(
    ("kind", "suffix", "magic"),
    [
        ("spectrogram", "png", b"\x89PNG"),
        ("frame", "svg", b"<?xml"),
        ("zplane", "PDF", b"%PDF"),
        ("speakers", "png", b"\x89PNG"),
    ],
)
def test_plot_writes_each_kind_and_format(audio, tmp_path, kind, suffix, magic):
    (tmp_path / "m.csv").write_text(f"path,speaker\na.wav,{MARKUP}\n")
    extracted(tmp_path / "m.csv", tmp_path / "set")
    for corpus in ("m.csv", "set"):
        polezero(
            "plot",
            tmp_path / corpus,
            "--kind",
            kind,
            "--labels",
            "N",
            "-o",
            tmp_path / f"{corpus}.{suffix}",
        )
        assert (tmp_path / f"{corpus}.{suffix}").read_bytes().startswith(magic)


def test_plots_show_what_was_measured():
    samples, labels = speech()
    row = (
        pz.extract(samples, 16000)
        .to_pandas()
        .set_index("time_s")
        .loc[round(sum(labels[1][:2]) / 2, 2)]
    )
    lines = {
        line.get_label(): line
        for line in pz.plots.frame(samples, 16000, row.name, ax=Figure().add_subplot()).lines
    }
    np.testing.assert_array_equal(
        lines["anti-formant"].get_xdata(), row.filter(regex=r"zero\d_hz").dropna()
    )
    (model,) = (line.get_data() for name, line in lines.items() if name.startswith("model"))
    hz, envelope = lines["envelope"].get_data()
    assert np.std(np.interp(hz, *model) - envelope) == pytest.approx(row.fit_rms_db, abs=0.05)
    assert lines["spectrum"].get_ydata().max() == pytest.approx(envelope.max(), abs=1)
    ax = pz.plots.spectrogram(samples, 16000, 0.1, 0.4, labels=labels, ax=Figure().add_subplot())
    assert [row.name, row.pole1_hz] in ax.lines[0].get_xydata().tolist()
    assert ax.texts[1].get_text() == "N"


def test_plot_refuses_what_it_cannot_draw(audio, tmp_path):
    assert "must end in" in polezero("plot", audio, "-o", audio, status=1)
    for options in (("--time", 99), ("--start", 99), ("--start", 1, "--end", 0.5)):
        assert "No frame lies" in polezero(
            "plot", audio, "-o", tmp_path / "a.png", *options, status=1
        )
