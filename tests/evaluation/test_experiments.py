"""`evaluate`: protocols, conditions and their reports."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import polezero_fast as pz
from polezero_fast.annotations.textgrid import read_textgrid
from tests.helpers import polezero, rewritten


def test_paper1_reports_what_its_scores_say(reference, tmp_path):
    polezero("evaluate", reference, "-o", tmp_path, "--systems", "polezero-six, formants")
    summary, scores = (
        json.loads((tmp_path / "metrics.json").read_text()),
        pd.read_parquet(tmp_path / "scores.parquet"),
    )
    assert not {*scores.enrol, *scores.test} & set(summary["speakers"]["background"])
    sex = pd.read_csv(reference).groupby("speaker").sex.first()
    assert (scores.enrol.map(sex) == scores.test.map(sex)).all()
    assert summary["same_session_targets"] == scores.same_session.sum() == 0
    for name, table in scores.groupby("system"):
        row, lrs = (
            summary["systems"][name],
            (table.log10_lr[table.target], table.log10_lr[~table.target]),
        )
        assert (row["target_trials"], row["nontarget_trials"]) == (12, 60)
        assert (row["eer"], row["cllr"]) == (pz.metrics.eer(*lrs), pz.metrics.cllr(*lrs))


def test_without_sessions_speech_is_halved_and_the_report_says_so(reference, tmp_path):
    manifest = rewritten(
        reference, tmp_path / "m.csv", lambda t: t[t.session == "a"][["path", "speaker"]]
    )
    summary = pz.evaluate(manifest, tmp_path, "mfcc")
    assert summary["same_session_targets"] == 12
    assert summary["systems"]["mfcc"]["tokens"] == 12 * 10  # none is on both sides
    assert summary["systems"]["mfcc"]["nontarget_trials"] == 12 * 11
    assert "flatter" in (tmp_path / "report.html").read_text()


def test_paper2_fuses_labels_and_the_generic_system(reference, tmp_path):
    summary = pz.evaluate(reference, tmp_path, "polezero-six,generic", "paper2")
    names = [
        "polezero-six /N/",
        "polezero-six /M/",
        "polezero-six",
        "polezero-six + generic",
        "generic",
    ]
    assert list(summary["systems"]) == names
    assert [len(speakers) for speakers in summary["speakers"].values()] == [6, 6, 8]
    assert len({name for speakers in summary["speakers"].values() for name in speakers}) == 20
    assert "Hamming window" in summary["systems"]["polezero-six"]["settings"][0]


def test_conditions_of_the_manifest(reference, tmp_path):
    manifest = rewritten(
        reference,
        tmp_path / "m.csv",
        lambda t: t.assign(condition=t.session.map({"a": "quiet", "b": "loud"})),
    )
    summary = pz.evaluate(manifest, tmp_path, "mfcc", "mismatch", test_condition="quiet")
    assert summary["systems"]["mfcc"]["condition"] == "loud against quiet"
    with pytest.raises(pz.PolezeroError, match="quiet, loud"):
        pz.evaluate(manifest, tmp_path, "mfcc", enrol_condition="phone")


def test_simulated_channels_raise_the_cost(reference, tmp_path):
    systems = pz.evaluate(reference, tmp_path, "polezero", simulate=["noise:5+gsm"])["systems"]
    assert systems["polezero | noise:5+gsm"]["min_cllr"] > systems["polezero"]["min_cllr"]
    assert "to 3680 Hz" in systems["polezero"]["settings"][0]


def test_either_side_or_both_can_be_degraded(reference, tmp_path):
    scores = {}
    for side in ("test", "enrol", "both"):
        polezero(
            "evaluate", reference, "-o", tmp_path / side, "--systems", "mfcc",
            "--simulate", "room:0.4+pink:10+babble:20", "--simulate-on", side,
        )  # fmt: skip
        table = pd.read_parquet(tmp_path / side / "scores.parquet")
        scores[side] = table.score[table.condition != "as recorded"].to_numpy()
        assert (tmp_path / side / "2-det.svg").exists()
    assert "on both sides" in (tmp_path / "both" / "report.html").read_text()
    assert scores["both"].mean() > max(scores["test"].mean(), scores["enrol"].mean())
    assert not np.allclose(scores["test"], scores["enrol"])


def test_roles_come_from_the_manifest_and_two_are_refused(reference, tmp_path):
    roles = ["background"] * 10 + ["test"] * 30
    manifest = rewritten(reference, tmp_path / "m.csv", lambda t: t.assign(role=roles))
    assert pz.evaluate(manifest, tmp_path, "mfcc")["speakers"]["background"] == [
        f"synth0-0{n}" for n in range(1, 6)
    ]
    roles[10] = "background"
    rewritten(reference, manifest, lambda t: t.assign(role=roles))
    assert "synth0-06 has two role values" in polezero(
        "evaluate", manifest, "-o", tmp_path, "--systems", "mfcc", status=1
    )


def test_too_few_speakers(strangers, tmp_path):
    assert "Too few speakers" in polezero(
        "evaluate", strangers, "-o", tmp_path, "--systems", "mfcc", status=1
    )


def test_a_codec_does_not_move_labels_that_count_samples(reference, tmp_path):
    corpus = shutil.copytree(reference.parent, tmp_path / "corpus")
    for grid in corpus.glob("*/*.TextGrid"):
        phones = [phone for phone in read_textgrid(str(grid))[0].intervals if phone.label]
        lines = [f"{round(16000 * a)} {round(16000 * b)} {label}\n" for a, b, label in phones]
        grid.with_suffix(".PHN").write_text("".join(lines))
        grid.unlink()
    found, expected = (
        pz.evaluate(manifest, tmp_path / "results", "mfcc", simulate=["gsm"])["systems"]
        for manifest in (corpus / "manifest.csv", reference)
    )
    assert found["mfcc | gsm"]["cllr"] == pytest.approx(expected["mfcc | gsm"]["cllr"])
