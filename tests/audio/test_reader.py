"""An audio file is read to its end, or fails by name."""

import io
import struct

import numpy as np
import pytest
import soundfile

import polezero_fast as pz
from polezero_fast.audio.lengths import mpeg
from polezero_fast.audio.reader import open_audio
from tests.helpers import polezero

RATE, COUNT = 16000, 80_001
FORMATS = [
    "WAV", "WAV ULAW", "WAV GSM610", "WAV IMA_ADPCM", "WAV FLOAT", "WAV PCM_16 BIG", "WAVEX",
    "RF64", "W64", "CAF", "CAF ALAC_16", "AU", "AU PCM_16 LITTLE", "AIFF", "AIFF ULAW", "NIST",
    "NIST ULAW", "FLAC", "OGG", "OGG OPUS", "MP3",
]  # fmt: skip
RARE_FORMATS = ["SVX", "AVR", "WVE", "SDS", "VOC"]
ID3V1 = b"TAG" + b"title".ljust(125)
ID3V2 = b"ID3\3\0\0\0\0\x10\0" + b"TIT2\0\0\0\2\0\0\0a".ljust(2048, b"\0")
APE = b"\xff\xfb" * 500 + b"APETAGEX" + struct.pack("<IIII8x", 2000, 1032, 0, 0)


def encoded(form, count=COUNT, rate=RATE, channels=1, **options):
    """Noise that dies away, so that a variable bit rate starts high."""
    container, subtype, endian = [*form.split(), None, None][:3]
    samples = np.random.default_rng(0).normal(0, 0.1, (count, channels))
    samples[count // 2 :] *= np.linspace(0, 1e-4, count - count // 2)[:, None]
    stored = io.BytesIO()
    soundfile.write(stored, samples, rate, subtype, endian, container, **options)
    return stored.getvalue()


def by_libsndfile(data):
    with soundfile.SoundFile(io.BytesIO(data)) as file:
        return file.read(file.frames, "float32", always_2d=True)[:, 0]


def without_index(data):
    return data[mpeg._frame(data[:4]).size :]


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def with_flac_length(data, count):
    return patched(data, 21, (data[21] >> 4 << 36 | count).to_bytes(5))


@pytest.fixture
def read(tmp_path):
    def read(data, start=0):
        (tmp_path / "a.snd").write_bytes(data)
        with open_audio(str(tmp_path / "a.snd"), 1) as reader:
            count = reader.info.sample_count
            samples = reader.read(start, 2**62)
        assert start + len(samples) == count
        return samples

    return read


@pytest.mark.parametrize("form", FORMATS + RARE_FORMATS)
def test_a_whole_file_is_read_and_a_cut_one_is_named(read, form):
    data = encoded(form)
    np.testing.assert_array_equal(read(data), by_libsndfile(data))
    for kept in (len(data) // 2, len(data) * 9 // 10, len(data) - 5):
        with pytest.raises(pz.PolezeroError, match=r"a\.snd (is cut short|cannot be read)"):
            read(data[:kept])


@pytest.mark.parametrize("form", FORMATS)
def test_joined_files_are_named(read, form):
    data = encoded(form)
    for second in (data, encoded(form, 30_000), encoded(form, 100_000), ID3V1 + ID3V2 + data):
        with pytest.raises(pz.PolezeroError, match=r"a\.snd"):
            read(data + second)


@pytest.mark.parametrize("form", ["WAV", "WAV ULAW", "AIFF", "NIST", "AU", "FLAC", "OGG", "MP3"])
@pytest.mark.parametrize("tail", [ID3V1, ID3V2, APE + ID3V1, bytes(20_000)], ids=len)
def test_tags_and_padding_after_the_audio_are_passed_over(read, form, tail):
    np.testing.assert_array_equal(read(encoded(form) + tail), by_libsndfile(encoded(form)))


@pytest.mark.parametrize("form", ["WAV", "FLAC", "MP3"])
def test_a_tag_before_the_audio_is_passed_over(read, form):
    np.testing.assert_array_equal(read(ID3V2 + encoded(form)), by_libsndfile(encoded(form)))


@pytest.mark.parametrize("padding", [b"", b"\0"])
def test_chunks_around_the_audio_do_not_hide_a_cut(read, padding):
    data, chunk = encoded("WAV"), b"note" + struct.pack("<I", 5001) + b"x" * 5001
    data = data[:36] + (chunk + b"\0") * 3 + data[36:] + (chunk + padding) * 2
    data = patched(data, 4, struct.pack("<I", len(data) - 8))
    assert len(read(data)) == COUNT
    with pytest.raises(pz.PolezeroError, match="cut short"):
        read(data[:100_000])


@pytest.mark.parametrize("size", [2**32 - 1, 2**31 - 1, 2**31, 0x7FFFF000])
def test_a_wav_that_was_written_to_a_pipe_is_read(read, size):
    field = struct.pack("<I", size)
    assert len(read(patched(patched(encoded("WAV"), 4, field), 40, field))) == COUNT


@pytest.mark.parametrize(("riff", "size"), [(36, 0), (0, 0), (160_038, 0), (32_036, 32_000)])
def test_an_unfinished_header_is_named(read, riff, size):
    data = patched(encoded("WAV"), 4, struct.pack("<I", riff))
    with pytest.raises(pz.PolezeroError, match="unfinished header"):
        read(patched(data, 40, struct.pack("<I", size)))


@pytest.mark.parametrize("count", [100, 4096, COUNT, 600_000])
def test_a_flac_of_unknown_length_is_read(read, count):
    data = encoded("FLAC", count)
    for start in (0, count // 3, count - 1):
        found = read(with_flac_length(data, 0), start)
        np.testing.assert_array_equal(found, by_libsndfile(data)[start:])
    with pytest.raises(pz.PolezeroError, match=r"a\.snd"):
        read(with_flac_length(data, 0)[:-3])


@pytest.mark.parametrize("claim", [2**36 - 1, COUNT + 1, 19 * 4096, 4096])
def test_a_false_flac_length_is_refused_before_anything_is_planned(tmp_path, claim):
    (tmp_path / "a.flac").write_bytes(with_flac_length(encoded("FLAC"), claim))
    with pytest.raises(pz.PolezeroError, match=r"a\.flac is"), open_audio(str(tmp_path / "a.flac")):
        pass


@pytest.mark.parametrize("form", ["OGG", "OGG OPUS"])
def test_an_ogg_file_that_lacks_whole_pages_is_named(read, form):
    pages = encoded(form, 200_000).split(b"OggS")
    for kept in (pages[:-1], pages[:5] + pages[6:]):
        with pytest.raises(pz.PolezeroError, match="cut short"):
            read(b"OggS".join(kept))


@pytest.mark.parametrize("mode", ["VARIABLE", "CONSTANT"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22050, 2), (44100, 2), (48000, 1)])
def test_an_mp3_with_no_index_is_read_to_its_last_frame(read, mode, rate, channels):
    indexed = encoded("MP3", 4 * rate, rate, channels, bitrate_mode=mode, compression_level=0.5)
    at = max(indexed.find(b"Xing", 0, 50), indexed.find(b"Info", 0, 50)) + 8
    count = int.from_bytes(indexed[at : at + 4]) * (1152 if rate > 24000 else 576)
    data = without_index(indexed)
    samples, today = read(data), by_libsndfile(data)
    assert len(samples) == count > 4 * rate
    np.testing.assert_array_equal(samples[: len(today)], today)
    np.testing.assert_allclose(read(data, 3 * rate // 2), samples[3 * rate // 2 :], atol=1e-5)
    assert len(read(ID3V2 + data + ID3V1)) == len(read(patched(indexed, at, bytes(8)))) == count
    assert len(read(data + data)) == 2 * count
    for bad in (data[:-5], data + ID3V2 + data, data + without_index(encoded("MP3"))):
        with pytest.raises(pz.PolezeroError, match=r"cut short|joined"):
            read(bad)


@pytest.mark.parametrize("claim", [2**31, 20])
def test_a_false_mp3_index_is_refused(read, claim):
    data = encoded("MP3")
    with pytest.raises(pz.PolezeroError, match=r"cut short|joined"):
        read(patched(data, data.index(b"Xing") + 8, claim.to_bytes(4)))


@pytest.mark.parametrize("command", ["extract -o d", "export -o a.csv", "plot -o a.png", "align"])
def test_commands_name_a_cut_file(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(encoded("WAV")[:100_000])
    assert "a.wav is cut short" in polezero(*command.split(), "a.wav", status=1)
