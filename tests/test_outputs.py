"""Exports, pictures, and pages in a real browser."""

import hashlib
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import parselmouth
import pytest
from matplotlib.figure import Figure

import polezero_fast as pz
from polezero_fast.store import staging
from tests.helpers import extracted, polezero, rewritten, speech, write_speech

MARKUP = "<img src=x onerror=document.title='run'><b>$x^$"


@pytest.fixture
def audio(tmp_path):
    return write_speech(tmp_path / "a.wav")


def test_frames_as_csv(audio, tmp_path):
    frames = extracted(audio, tmp_path / "set")
    polezero("export", tmp_path / "set", "-o", tmp_path / "a.csv", "--labels", "N")
    found, expected = (
        t.loc[:, "segment_start_s":"fit_rms_db"]
        for t in (pd.read_csv(tmp_path / "a.csv"), frames[frames.label == "N"])
    )
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_tokens_as_csv(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "ROW_GROUP_ROWS", 1)  # so that a token lies in two row groups
    frames = extracted(write_speech(tmp_path / "a.wav", repeats=60), tmp_path / "set")
    pz.export(tmp_path / "set", tmp_path / "a.csv", "token", points=[25])
    tokens, groups = (
        pd.read_csv(tmp_path / "a.csv"),
        frames[frames.label.notna()].groupby("segment"),
    )
    np.testing.assert_array_equal(tokens.frames, groups.size())
    enough = groups.zero2_hz.count() > groups.size() / 2
    assert 0 < enough.mean() < 1
    np.testing.assert_allclose(
        tokens.zero2_hz_median, groups.zero2_hz.median().where(enough), rtol=1e-6
    )
    start, end, _ = speech()[1][1]
    assert tokens.duration_s[1] == pytest.approx(end - start)
    nearest = abs(frames.time_s - (start + 0.25 * (end - start))).idxmin()
    assert tokens.pole1_hz_at25[1] == pytest.approx(frames.pole1_hz[nearest])


def test_a_spreadsheet_runs_nothing_and_sampa_is_kept(audio, tmp_path):
    manifest = tmp_path / "m.csv"
    manifest.write_text('path,speaker,a,b,c\na.wav,=1+1,@,-1.5,"@SUM(1,2)"\n')
    pz.export(manifest, tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", dtype=str).loc[
        0, ["speaker", "a", "b", "c"]
    ].tolist() == ["'=1+1", "@", "-1.5", "'@SUM(1,2)"]
    assert "not an export" in polezero("export", manifest, "-o", manifest, status=1)


@pytest.mark.parametrize("options", [(), ("--no-track",)])
def test_praat_opens_the_formant_files(audio, tmp_path, options):
    (tmp_path / "m.csv").write_text("path,recording\na.wav,../a\n")
    frames = extracted(tmp_path / "m.csv", tmp_path / "set", "--labels", "N,AA", *options)
    polezero("export", tmp_path / "set", "--praat", "-o", tmp_path / "praat")
    for kind in ("pole", "zero"):
        (path,) = (tmp_path / "praat").rglob(f"a.{kind}s.Formant")
        formant = parselmouth.read(str(path))
        assert np.isnan(formant.get_value_at_time(1, 0.05))
        for read, column in (
            (formant.get_value_at_time, "hz"),
            (formant.get_bandwidth_at_time, "bw_hz"),
        ):
            expected = frames.dropna(subset=f"{kind}2_hz")
            np.testing.assert_allclose(
                [read(2, t) for t in expected.time_s], expected[f"{kind}2_{column}"], atol=0.01
            )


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


@pytest.mark.parametrize(("command", "name"), [("export", "a.csv"), ("plot", "a.png")])
def test_recordings_left_out_are_returned_and_fail_the_command(audio, tmp_path, command, name):
    call, output = getattr(pz, command), tmp_path / name
    assert call(audio, output, preset="paper1", channel=1, jobs=1, progress=False) == {}
    output.unlink()
    for n in range(12):
        (tmp_path / f"bad{n:02}.wav").write_text("no audio")
    printed = polezero(command, tmp_path, "-o", output, status=1)
    assert output.exists()
    assert printed.count("cannot be read as audio") == 10
    assert "Left out: 2 more." in printed
    left_out = call(tmp_path, output)
    assert list(left_out) == [f"bad{n:02}" for n in range(12)]
    assert f"Left out: {left_out['bad00']}" in printed
    pz.extract_corpus(tmp_path, tmp_path / "set")
    assert call(tmp_path / "set", output) == {}


def test_export_passes_on_how_to_read_and_measure(tmp_path):
    audio = write_speech(tmp_path / "ann" / "a.wav")
    (tmp_path / "grids").mkdir()
    audio.with_suffix(".TextGrid").rename(tmp_path / "grids" / "a.TextGrid")
    reading = {"tier": "phones", "speaker_folder": 1, "annotations": tmp_path / "grids"}
    pz.export(audio, tmp_path / "a.csv", labels="N", preset="paper2-mfcc", mfccs=2, **reading)
    table = pd.read_csv(tmp_path / "a.csv")
    assert (set(table.speaker), set(table.label)) == ({"ann"}, {"N"})
    assert list(table.filter(like="mfcc")) == ["mfcc1", "mfcc2"]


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


class Page(HTMLParser):
    """The document as Chromium built it."""

    def __init__(self, path):
        super().__init__()
        browser = shutil.which("chromium") or pytest.skip("needs chromium")
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update"
        )
        as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [
            browser,
            *flags.split(),
            *as_root,
            f"--user-data-dir={path.parent / 'profile'}",
            "--dump-dom",
            path.as_uri(),
        ]
        self.text, self.sources = "", []
        self.feed(
            subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout
        )

    def handle_starttag(self, tag, attributes):
        self.sources += [value[:18] for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)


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
