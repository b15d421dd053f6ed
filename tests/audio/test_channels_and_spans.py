"""Reading one channel of a file, or a part of it."""

import numpy as np
import pytest
import soundfile
import soxr

import polezero_fast as pz
from polezero_fast.audio.reader import open_audio
from tests.helpers import extracted, polezero, speech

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
