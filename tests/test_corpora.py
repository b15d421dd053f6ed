"""Audio, manifests and folders as they really come."""

import unicodedata

import numpy as np
import pytest
import soundfile
import soxr

import polezero_fast as pz
from polezero_fast.audio.reader import open_audio
from polezero_fast.corpus.sources import load_corpus
from tests.helpers import extracted, polezero, speech, write_speech
from tests.texts import write_files

ENCODINGS = [
    ("WAV", "PCM_24", "WAV"),
    ("WAV", "FLOAT", "wav"),
    ("RF64", "PCM_16", "rf64"),
    ("NIST", "PCM_16", "sph"),
    ("WAV", "ULAW", "wav"),
    ("WAV", "GSM610", "wav"),
    ("MP3", "MPEG_LAYER_III", "Mp3"),
    ("OGG", "OPUS", "opus"),
    ("OGG", "VORBIS", "ogg"),
    ("FLAC", "PCM_16", "flac"),
]


@pytest.mark.parametrize(("container", "subtype", "suffix"), ENCODINGS)
def test_a_long_file_in_pieces_equals_the_whole(tmp_path, container, subtype, suffix):
    path = tmp_path / "in" / f"é x.v1.{suffix}"
    path.parent.mkdir()
    with soundfile.SoundFile(path, "w", 8000, 1, subtype, format=container) as file:
        for _ in range(100):
            file.write(soxr.resample(speech()[0], 16000, 8000))
    with soundfile.SoundFile(path) as file:
        whole = pz.extract(file.read(file.frames, "float32"), 8000, "paper1-mfcc").to_pandas()
    found = extracted(path.parent, tmp_path / "out", "--preset", "paper1-mfcc")
    assert len(list((tmp_path / "out").iterdir())) > 1
    assert set(found.recording) == {"é x.v1"}
    tolerance = 0.05 if container in ("MP3", "OGG") else 0
    np.testing.assert_allclose(
        *(t.filter(regex="time|mfcc") for t in (found, whole)), atol=tolerance
    )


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


def test_channels(tmp_path):
    left, right = (speech(seed)[0][:16000] for seed in (0, 1))
    soundfile.write(tmp_path / "two.wav", np.c_[left, right], 16000, "FLOAT")
    soundfile.write(tmp_path / "same.wav", np.c_[right, right], 16000, "FLOAT")
    expected = pz.extract(right, 16000).to_pandas().pole1_hz
    assert "--channel" in polezero("extract", tmp_path / "two.wav", "-o", tmp_path / "a", status=1)
    assert extracted(tmp_path / "two.wav", tmp_path / "b", "--channel", 2).pole1_hz.equals(expected)
    assert extracted(tmp_path / "same.wav", tmp_path / "c").pole1_hz.equals(expected)
    (tmp_path / "m.csv").write_text("path,channel,speaker\ntwo.wav,1,x\ntwo.wav,B,y\n")
    found = extracted(tmp_path / "m.csv", tmp_path / "d")
    assert list(found.recording.unique()) == ["two#1", "two#2"]
    np.testing.assert_array_equal(found.pole1_hz[found.speaker == "y"], expected)
    for channel, message in ((3, "no channel 3"), (0, "Count from 1")):
        assert message in polezero(
            "extract", tmp_path / "two.wav", "-o", tmp_path / "e", "--channel", channel, status=1
        )


def test_overlapping_spans_of_a_file_that_cannot_seek(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", speech()[0], 8000, "GSM610")
    with soundfile.SoundFile(path) as file:
        whole = file.read(file.frames, "float32")
    with open_audio(str(path)) as reader:
        for start, stop in ((100, 5000), (4000, 4500), (4400, 6000), (9000, 10**9)):
            np.testing.assert_array_equal(reader.read(start, stop), whole[start:stop])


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
        (r.name, r.speaker) for r in load_corpus([tmp_path, tmp_path / "ann"], speaker_folder=1)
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
