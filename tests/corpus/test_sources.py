"""Manifests, folders and Kaldi data as they really come."""

import unicodedata

import pytest

from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.sources import load_corpus
from tests.helpers import extracted, polezero, write_speech
from tests.texts import write_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_manifests_as_spreadsheets_save_them(tmp_path, encoding, separator):
    write_speech(tmp_path / "audio" / unicodedata.normalize("NFD", "Zoë 1.wav"))
    rows = [
        "Our corpus,,,",
        "",
        " Path ,SPEAKER,Dialect,status,",
        "audio\\Zoë 1.wav,007,Île,NA,",
        ",,,,",
    ]
    (tmp_path / "m.csv").write_text("\r\n".join(rows).replace(",", separator), encoding)
    found = extracted(tmp_path / "m.csv", tmp_path / "out", "--labels", "N")
    assert found[
        ["recording", "speaker", "Dialect", "manifest_status"]
    ].drop_duplicates().values.tolist() == [["Zoë 1", "007", "Île", "NA"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,speaker\na.wav,x", "no header row that names path"),
        ("path,speaker\n,x", "line 2 has no path"),
        ("path,speaker\na.wav,Doe, J", "more cells"),
        ("path,speaker,Speaker\na.wav,x,y", "two columns"),
        ('path,speaker\na.wav,"x\nb.wav,y\nc.wav,z', "quote"),
        ("path,speaker\na.wav,x\na.wav,y", "listed twice"),
        ("path\n", "no audio"),
    ],
)
def test_a_bad_manifest_gets_a_message(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    assert message in polezero("extract", tmp_path / "m.csv", "-o", tmp_path / "out", status=1)
    assert not (tmp_path / "out").exists()


def test_namesakes_are_told_apart_and_folders_name_speakers(tmp_path):
    for name in ("ann/1.wav", "bob/1.wav", "bob/1.flac", "bob/2.wav", "bob/._2.wav"):
        write_speech(tmp_path / name)
    (tmp_path / "bob" / "loop").symlink_to(tmp_path)
    found = [
        (r.name, r.speaker)
        for r in load_corpus([tmp_path, tmp_path / "ann"], CorpusOptions(speaker_folder=1))
    ]
    assert found == [("2", "bob"), ("ann/1", "ann"), ("bob/1.flac", "bob"), ("bob/1.wav", "bob")]


def test_kaldi_folders(tmp_path):
    audio = write_speech(tmp_path / "wav" / "r.wav")
    (data := tmp_path / "data" / "train").mkdir(parents=True)
    (data / "wav.scp").write_text("r1 wav/r.wav\n")
    (data / "segments").write_text("u1 r1 0 0.5\nu2 r1 0.5 -1\n")
    (data / "utt2spk").write_text("u1 007\nu2 008\n")
    found, whole = (
        extracted(data, tmp_path / "a", "--labels", "N"),
        extracted(audio, tmp_path / "b", "--labels", "N"),
    )
    assert found.pole1_hz.equals(whole.pole1_hz)
    assert ((found.speaker == "007") == (found.time_s < 0.5)).all()
    (data / "wav.scp").write_text(f"r1 touch {tmp_path / 'ran'} |\n")
    assert "never run" in polezero("extract", data, "-o", tmp_path / "c", status=1)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("entry", "field", "channel"),
    [
        ("flac -c -d -s r.wav |", "", None),
        ("/usr/bin/flac --decode --stdout 'r.wav' --silent|", "1", 2),
        ("$KALDI_ROOT/tools/sph2pipe -f wav -p -c 2 r.wav |", "", 2),
        ("sph2pipe -c 2 -f wav r.wav |", "0", 2),
        ("r.wav", "0", 1),
    ],
)
def test_kaldi_commands_that_only_decode_and_its_channels(tmp_path, entry, field, channel):
    write_files(
        tmp_path, {"r.wav": "", "k/wav.scp": f"r {entry}", "k/segments": f"u r 0 1 {field}"}
    )
    (recording,) = load_corpus(tmp_path / "k")
    assert (recording.path, recording.channel) == (str(tmp_path / "r.wav"), channel)


@pytest.mark.parametrize(
    "entry",
    [
        "flac -cd --skip=800 r.wav |",
        "sph2pipe -t 1:2 r.wav |",
        "flac -cd r.wav | sox - -t wav - speed 1.1 |",
    ],
)
def test_a_kaldi_command_that_changes_the_audio_is_refused(tmp_path, entry):
    write_speech(tmp_path / "r.wav")
    write_files(tmp_path, {"k/wav.scp": f"r {entry}"})
    assert "never run" in polezero("extract", tmp_path / "k", "-o", tmp_path / "out", status=1)
