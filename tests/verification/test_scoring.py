"""`enrol` and `score`."""

import pandas as pd
import pytest

import polezero_fast as pz
from benchmarks.helpers import transmit
from tests.helpers import polezero, write_textgrid
from tests.verification.helpers import copied, scored, upsampled


@pytest.mark.parametrize("options", [(), ("--features", "polezero,bands")])
def test_a_dataset_scores_as_its_audio_does(model, sessions, files, tmp_path, options):
    audio = copied(files[1], tmp_path / "in")
    expected = scored(model, sessions[0], audio, tmp_path / "a.parquet")
    polezero("extract", audio, "-o", tmp_path / "set", *options)
    assert scored(model, sessions[0], tmp_path / "set", tmp_path / "b.parquet").equals(expected)
    audio.unlink()
    arguments = [
        "score",
        model,
        "--enrol",
        sessions[0],
        "--test",
        tmp_path / "set",
        "-o",
        tmp_path / "c.parquet",
    ]
    assert ("6 trials" if options else "--features bands") in polezero(
        *arguments, status=int(not options)
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--preset", "paper2"), "window hamming, not hann"), (("--features", "mfcc"), "features")],
)
def test_features_made_with_other_settings_are_refused(model, strangers, tmp_path, options, cause):
    polezero("extract", strangers, "-o", tmp_path / "set", *options)
    assert cause in polezero("enrol", model, tmp_path / "set", "-o", tmp_path / "out", status=1)


def test_trial_lists_and_files_that_stand_alone(model, sessions, files, tmp_path):
    every = scored(model, sessions[0], files[0].parent, tmp_path / "a.parquet")
    assert set(every.test) == {files[0].stem, files[1].stem}
    wanted = every.iloc[[7, 2, 3]].reset_index(drop=True)
    wanted[["test", "enrol"]].to_csv(tmp_path / "trials.csv", sep=";", index=False)
    pd.testing.assert_frame_equal(
        scored(
            model,
            sessions[0],
            files[0].parent,
            tmp_path / "b.parquet",
            "--trials",
            tmp_path / "trials.csv",
        )[list(wanted)],
        wanted,
    )
    (tmp_path / "trials.csv").write_text("enrol,test\nnobody,x\n")
    with pytest.raises(pz.PolezeroError, match="'nobody'"):
        pz.score_corpora(model, *sessions, trials=tmp_path / "trials.csv")


def test_a_side_that_lacks_a_label_is_scored_on_the_other(model, sessions, files, tmp_path):
    grid = copied(files[1], tmp_path).with_suffix(".TextGrid")
    grid.write_text(grid.read_text().replace('"M"', '"x"'))
    write_textgrid(copied(files[3], tmp_path).with_suffix(".TextGrid"), [("phones", [(0, 1, "x")])])
    table = pz.score_corpora(model, sessions[0], tmp_path).to_pandas()
    assert table.enrol[table.log10_lr.idxmax()] == files[1].parent.name
    assert (table.score.isna() == (table.test == files[3].stem)).all()
    assert table.reason[table.score.isna()].str.contains("cannot be used").all()


@pytest.mark.parametrize("change", [upsampled, lambda samples: transmit(samples, 16000, "g711")])
def test_audio_that_lacks_the_band_is_never_scored(model, sessions, files, tmp_path, change):
    narrow = copied(files[1], tmp_path / "in", change)
    alone = pz.score_corpora(model, sessions[0], narrow)
    assert alone["score"].null_count == 6
    assert "bandwidth is 8000 Hz" in pz.left_out(alone)[narrow.stem]
    with pytest.raises(pz.PolezeroError, match="bandwidth is 8000 Hz"):
        pz.enrol(model, narrow)
    copied(files[3], tmp_path / "in")
    table = scored(model, sessions[0], tmp_path / "in", tmp_path / "a.parquet", status=1)
    assert (table.score.isna() == (table.test == narrow.stem)).all()
    assert table.log10_lr[table.test == narrow.stem].isna().all()
    said = polezero(
        "compare",
        model,
        "--known",
        files[0],
        "--questioned",
        narrow,
        "-o",
        tmp_path / "a.html",
        status=1,
    )
    assert "bandwidth" in said
    assert "Likelihood ratio:" not in (tmp_path / "a.html").read_text()


def test_bad_models_and_populations_get_a_message(model, reference, strangers, sessions, tmp_path):
    whole, output = model.read_bytes(), tmp_path / "out"
    for damaged in (b"", whole[:5000], whole[:90000] + b"xx" + whole[90002:]):
        (tmp_path / "bad").write_bytes(damaged)
        assert "damaged" in polezero("enrol", tmp_path / "bad", strangers, "-o", output, status=1)
    assert "too few speakers" in polezero("train", strangers, "-o", output, status=1)
    assert "has no speaker" in polezero("train", reference.parent, "-o", output, status=1)
    assert "too few for 8000" in polezero(
        "train", reference, "-o", output, "--system", "mfcc", "--components", 8000, status=1
    )
    assert "not a model file" in polezero("train", reference, "-o", reference, status=1)
    assert "not a speakers file" in polezero("enrol", model, strangers, "-o", model, status=1)
    speakers = pz.enrol(pz.train(reference, system="mfcc", components=2), sessions[0], output)
    with pytest.raises(pz.PolezeroError, match="another model"):
        pz.score_corpora(model, speakers, sessions[1])
    with pytest.raises(pz.PolezeroError, match="is a speakers file"):
        pz.enrol(output, strangers)


def test_a_caller_learns_which_recordings_were_left_out(reference, strangers, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    bad = pz.Recording(str(tmp_path / "bad.wav"), speaker="synth0-01")
    model = pz.train([reference, bad], tmp_path / "model.pz", "mfcc", components=2)
    assert list(model.left_out) == list(pz.Model.load(tmp_path / "model.pz").left_out) == ["bad"]
    assert list(pz.enrol(model, [strangers, bad]).left_out) == ["bad"]
    assert list(pz.left_out(pz.score_corpora(model, strangers, [strangers, bad]))) == ["bad"]
    assert list(pz.evaluate([reference, bad], tmp_path / "results", "mfcc")["left_out"]) == ["bad"]
    said = polezero(
        "enrol", tmp_path / "model.pz", strangers, bad.path, "-o", tmp_path / "s", status=1
    )
    assert "Left out" in said


def test_a_keyed_list_of_paths_is_scored_as_csv_and_fused(model, files, tmp_path):
    """VoxCeleb's form. Each line names two recordings, though the corpus has speakers."""
    names = [f"{path.parent.name}/{path.name}" for path in files]
    lines = [f"{int(a[:9] == b[:9])} {a} {b}" for a in names[::2] for b in names[1::2]]
    (tmp_path / "list.txt").write_text("\n".join(lines))
    manifest = files[0].parents[1] / "manifest.csv"
    said = polezero(
        "score", model, "--enrol", manifest, "--test", manifest, "--trials", tmp_path / "list.txt",
        "-o", tmp_path / "scores.csv",
    )  # fmt: skip
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table.enrol.tolist() == [line.split()[1] for line in lines]
    assert (table.target == (table.enrol_speaker == table.test_speaker)).all()
    assert (
        f"EER {pz.metrics.eer(*(table.log10_lr[table.target == k].dropna() for k in (1, 0))):.1%}"
        in said
    )
    assert pz.fuse([tmp_path / "scores.csv"], tmp_path / "fused")["systems"]


def test_a_trial_list_may_name_a_speaker_whom_only_a_tier_names(model, files, tmp_path):
    grid = copied(files[1], tmp_path).with_suffix(".TextGrid")
    grid.write_text(grid.read_text().replace('"phones"', '"ann - phones"'))
    (tmp_path / "list.txt").write_text(f"{files[0].stem} ann target\n")
    table = pz.score_corpora(
        model, files[0], grid.with_suffix(".wav"), trials=tmp_path / "list.txt"
    )
    assert table["log10_lr"][0].as_py() > 0
