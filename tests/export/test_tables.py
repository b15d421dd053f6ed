"""Frames and tokens as CSV."""

import numpy as np
import pandas as pd
import pytest

import polezero_fast as pz
from polezero_fast.store import staging
from tests.helpers import extracted, polezero, speech, write_speech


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
