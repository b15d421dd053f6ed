"""`fuse`: calibrating and fusing tables of scores."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import polezero_fast as pz
from polezero_fast.evaluation.fusion import applied, run_fusion
from polezero_fast.scores.calibration import cross_calibrated
from tests.browser import Page
from tests.helpers import polezero

SPEAKERS = 12
PAIR = ["enrol", "test"]


def trials(seed=0, speakers=SPEAKERS, takes=3):
    """Two systems on different scales. Nothing in a test's name shows its speaker."""
    enrol, test = np.divmod(np.arange(speakers**2 * takes), speakers * takes)
    target = enrol == test // takes
    a, b = np.random.default_rng(seed).normal(np.where(target, 2, 0), 1, (2, len(enrol)))
    columns = {"enrol": enrol + 1, "test": test + 100, "target": target, "a": a, "b": 30 * b - 50}
    return pd.DataFrame(columns)


def saved(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False) if path.suffix == ".csv" else table.to_parquet(path)
    return path


def one(table, system, *others):
    return table[[*PAIR, system, *others]].rename(columns={system: "score"})


def pair(table, folder):
    """The key is in the first."""
    first, second = one(table, "a", "target"), one(table, "b")
    return [saved(first, folder / "a.csv"), saved(second, folder / "b.parquet")]


def expected(table, systems="ab"):
    sides = table.enrol.to_numpy() - 1, (table.test.to_numpy() - 100) // 3
    return cross_calibrated(table[list(systems)].to_numpy(), *sides)


def ratios(paths, **choices):
    return run_fusion(paths, **choices).table().to_pandas()


def test_the_command_writes_what_it_measured(tmp_path):
    table, out = trials(), tmp_path / "out"
    assert "fusion" in polezero("fuse", *pair(table, tmp_path), "-o", out, "--p-target", 0.2)
    scores = pd.read_parquet(out / "scores.parquet")
    summary = json.loads((out / "metrics.json").read_text())
    assert (summary["format_version"], summary["target_speakers"]) == (2, SPEAKERS)
    for name, column, systems in (("a", "log10_lr_a", "a"), ("fusion", "log10_lr", "ab")):
        np.testing.assert_allclose(scores[column], expected(table, systems), atol=1e-9)
        row, lrs = summary["systems"][name], [scores[column][scores.target == k] for k in (1, 0)]
        assert row["cllr"] == pz.metrics.cllr(*lrs)
        assert row["act_dcf"] == pz.metrics.act_dcf(*lrs, p_target=0.2)
    assert row["cllr"] < min(summary["systems"][name]["cllr"] for name in "ab")
    assert {"det.svg", "det.png", "tippett.svg", "tippett.png"} < {p.name for p in out.iterdir()}
    page = Page(out / "report.html")
    assert f"{row['cllr']:.3f}" in page.text
    assert "Only 12 speakers" in page.text
    assert page.sources == ["data:image/svg+xml"]


def test_order_types_and_layout_change_nothing(tmp_path):
    table = trials()
    padded = one(table, "b").assign(enrol=table.enrol.map("{:03}".format))
    padded["test"] = table.test.map("{}.wav".format)
    one(table, "b").to_csv(tmp_path / "kaldi", sep=" ", header=False, index=False)
    pl.DataFrame(one(table, "b").to_dict("list")).cast({"test": pl.String}).cast(
        {"test": pl.Categorical, "enrol": pl.Float64}
    ).write_parquet(tmp_path / "polars.parquet")
    first = pair(table, tmp_path)[0]
    stacked = table.melt([*PAIR, "target"], var_name="system", value_name="score")
    for paths in (
        [first, saved(padded.sample(frac=1, random_state=0), tmp_path / "padded.parquet")],
        [first, tmp_path / "kaldi"],
        [first, tmp_path / "polars.parquet"],
        [first, saved(one(table, "b"), tmp_path / "other" / "a.csv")],
        [saved(table.assign(row=table.index, duration=table.a), tmp_path / "wide.csv")],
        [saved(stacked, tmp_path / "stacked.csv")],
    ):
        np.testing.assert_allclose(ratios(paths).log10_lr, expected(table), atol=1e-9)


def test_the_truth_may_come_from_a_list_or_from_speakers(tmp_path):
    table = trials()
    bare = saved(one(table, "a"), tmp_path / "a.csv")
    with pytest.raises(pz.PolezeroError, match="which trials are targets"):
        run_fusion([bare])
    key = table[["target", *PAIR]].astype(int)[::-1]
    key.to_csv(tmp_path / "key", sep=" ", header=False, index=False)
    labelled = one(table, "a").assign(
        enrol_speaker=table.enrol, test_speaker=(table.test - 100) // 3 + 1
    )
    for found in (
        ratios([bare], trials=tmp_path / "key"),
        ratios([saved(labelled, tmp_path / "b.csv")]),
    ):
        np.testing.assert_allclose(found.log10_lr, expected(table, "a"), atol=1e-9)
    key[:-5].to_csv(tmp_path / "key", sep=" ", header=False, index=False)
    assert run_fusion([bare], trials=tmp_path / "key").summary()["trials_without_key"] == 5


def test_equal_names_are_targets_only_where_they_can_be_speakers(tmp_path):
    table = trials(takes=1).assign(test=lambda t: t.test - 99)
    fusion = run_fusion([saved(one(table, "a"), tmp_path / "a.csv")])
    assert list(fusion.truth.target) == list(table.target)
    assert "no key" in fusion.summary()["cautions"][0]
    files = one(table, "a").assign(**{side: table[side].map("{}.wav".format) for side in PAIR})
    with pytest.raises(pz.PolezeroError, match="which trials are targets"):
        run_fusion([saved(files, tmp_path / "a.csv")])


def test_sides_that_are_numbered_apart_are_not_confused(tmp_path):
    table = trials()
    renumbered = table.assign(test=table.test - 99)
    np.testing.assert_allclose(
        ratios([saved(renumbered, tmp_path / "a.csv")]).log10_lr, expected(table), atol=1e-9
    )


def test_a_speakers_other_recordings_do_not_calibrate_a_trial(tmp_path):
    table = trials()
    before = ratios(pair(table, tmp_path)).log10_lr
    table.loc[table.test.isin([101, 102]), "a"] += 9  # the first speaker's, as is 100
    changed = ratios(pair(table, tmp_path)).log10_lr != before
    assert not changed[table.test == 100].any()
    assert changed[(table.test == 103) & (table.enrol > 1)].all()


def test_a_key_is_believed_where_it_contradicts_itself(tmp_path):
    table = trials()
    table.loc[3, "target"] = True  # links the first two speakers
    fusion = run_fusion(pair(table, tmp_path))
    summary = fusion.summary()
    assert summary["systems"]["a"]["target_trials"] == table.target.sum()
    assert (summary["key_conflicts"], summary["target_speakers"]) == (5, SPEAKERS - 1)


def test_a_trial_that_one_system_lacks_rests_on_the_other(tmp_path):
    table = trials()
    paths = pair(table, tmp_path)
    saved(one(table, "b")[20:], paths[1])
    fusion = run_fusion(paths)
    np.testing.assert_allclose(fusion.log10_lrs["fusion"][:20], expected(table, "a")[:20])
    assert "different trials" in fusion.summary()["cautions"][-1]


def test_a_withheld_ratio_stays_withheld(tmp_path):
    table = trials()
    paths, reason = pair(table, tmp_path), np.where(table.index < 4, "Too noisy.", None)
    saved(one(table, "b").assign(reason=reason, log10_lr=0.5), paths[1])
    fusion = run_fusion(paths)
    assert fusion.summary()["withheld"] == {"Too noisy.": 4}
    for found in (fusion.table().to_pandas(), applied(fusion.stored, paths).to_pandas()):
        assert found.filter(like="log10_lr")[:4].isna().all(axis=None)
        assert found.log10_lr[4:].notna().all()
        assert list(found.reason.dropna()) == ["Too noisy."] * 4


def test_new_trials_get_the_stored_calibration(tmp_path):
    table, new, out = trials(), trials(1, 3), tmp_path / "out"
    a, b = (saved(one(new, name), tmp_path / "new" / f"{name}.csv") for name in "ab")
    polezero("fuse", *pair(table, tmp_path), "-o", out, "--apply", b, "--apply", a)
    wanted = pz.calibrate(table[["a", "b"]], table.target).log10_lr(new[["a", "b"]])
    np.testing.assert_allclose(pd.read_parquet(out / "applied.parquet").log10_lr, wanted)
    x, y = a.rename(a.with_stem("x")), b.rename(b.with_stem("y"))
    later = "--calibration", out / "calibration.json", "-o", tmp_path / "new.csv"
    assert "outside" not in polezero("fuse", x, y, *later)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "new.csv").log10_lr, wanted)
    assert "well outside" in polezero("fuse", y, x, *later)
    assert "same systems" in polezero("fuse", x, *later, status=1)
    stored = json.loads(later[1].read_text())
    for change, cause in (({"format_version": 99}, "later release"), ({"systems": []}, "damaged")):
        later[1].write_text(json.dumps(stored | change))
        assert cause in polezero("fuse", x, y, *later, status=1)


def test_conditions_are_not_fused_with_each_other(tmp_path):
    clean, noisy = trials(), trials(1)
    stacked = pd.concat(
        one(table, name, "target").assign(system=name, condition=condition, log10_lr=0.5)
        for condition, table in (("clean", clean), ("noisy", noisy))
        for name in "ab"
    )
    paths = [saved(stacked, tmp_path / "scores.parquet")]
    np.testing.assert_allclose(ratios(paths).log10_lr, expected(clean), atol=1e-9)
    chosen = ratios(paths, condition="noisy", systems=["b"])
    np.testing.assert_allclose(chosen.log10_lr, expected(noisy, "b"), atol=1e-9)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: pd.concat([t, t[5:6]]), "'1' against '105' is listed more than once"),
        (lambda t: t.assign(target=t.index == 0), "the key differs"),
        (lambda t: t.assign(enrol=t.test, test=t.enrol), "no trial in common"),
        (lambda t: t.assign(score=t.index % 2), "holds a key"),
        (lambda t: t.assign(score=np.nan), "too few"),
        (lambda t: t[PAIR], "no column of scores"),
        (lambda t: t.assign(enrol=[[1]] * len(t)), "Store it as text"),
        (lambda t: t.rename(columns={"test": "x"}), "Name those of the two sides"),
    ],
)
def test_a_bad_table_is_refused(change, cause, tmp_path):
    paths = pair(trials(), tmp_path)
    saved(change(one(trials(), "b")), paths[1])
    printed = polezero("fuse", *paths, "-o", tmp_path / "out", status=1)
    assert cause in printed
    assert "b.parquet" in printed
    assert not (tmp_path / "out").exists()


def test_too_few_speakers_and_other_files_are_refused(tmp_path):
    paths = pair(trials(speakers=3), tmp_path)
    assert "of 3 speakers" in polezero("fuse", *paths, "-o", tmp_path, status=1)
    paths = pair(trials(), tmp_path)
    (tmp_path / "report.html").write_text("mine")
    assert "did not write" in polezero("fuse", *paths, "-o", tmp_path, status=1)
    paths[1] = paths[1].rename(tmp_path / "scores.parquet")
    assert "also an input" in polezero("fuse", *paths, "-o", tmp_path, status=1)
