"""An annotation belongs to exactly one recording, channel and clock, or it is refused."""

import time

import numpy as np
import parselmouth
import pytest
import soundfile
from parselmouth.praat import call

import polezero_fast as pz
from polezero_fast import PolezeroError
from polezero_fast.corpus.options import CorpusOptions
from polezero_fast.corpus.recording import Recording
from polezero_fast.corpus.segments import read_segments
from polezero_fast.corpus.sources import load_corpus
from polezero_fast.pipeline.plan import probe
from polezero_fast.pipeline.runner import measure_tasks
from polezero_fast.simulate.channels import Chain, parse_stages
from polezero_fast.verification.recipes import TELEPHONE, recipes
from tests.helpers import STORED, polezero, speech, write_textgrid
from tests.texts import write_files

RATE = 8000


def silence(folder, *names, seconds=5, rate=RATE, channels=1):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.zeros((seconds * rate, channels)), rate)


def starts(corpus, tier=None, **options):
    """By recording, where each N starts, or the message that refuses it."""
    found = {}
    for recording in load_corpus(corpus, CorpusOptions(**options)):
        try:
            segments = read_segments(recording, tier, RATE)
            found[recording.name] = [s.start_s for s in segments if s.label == "N"]
        except PolezeroError as error:
            found[recording.name] = str(error)
    return found


@pytest.mark.parametrize("column", ["filename", "File Name", "WAV_FILE", "recording-id", "clip"])
def test_a_table_finds_its_column_of_files(tmp_path, column):
    silence(tmp_path, "c/a.wav", "c/b.wav")
    write_files(tmp_path, {"s.csv": f"{column},start,end,label\na.wav,1,1.1,N\nb.wav,3,3.1,N"})
    assert starts(tmp_path / "c", annotations=tmp_path / "s.csv") == {"a": [1], "b": [3]}


def test_an_annotation_that_names_no_recording_serves_only_one(tmp_path):
    silence(tmp_path, "c/a.wav", "c/b.wav")
    write_textgrid(grid := tmp_path / "x.TextGrid", [("phones", [(1, 2, "N")])], 5)
    write_files(
        tmp_path,
        {
            "s.csv": "item,start,end,label\na,1,1.1,N\nb,3,3.1,N",
            "m.csv": "path,annotation\nc/a.wav,s.csv\nc/b.wav,s.csv",
        },
    )
    for corpus, shared in (("c", grid), ("c", tmp_path / "s.csv"), ("m.csv", None)):
        with pytest.raises(PolezeroError, match="does not say which recording"):
            load_corpus(tmp_path / corpus, CorpusOptions(annotations=shared))
    assert starts(tmp_path / "c/a.wav", annotations=grid) == {"a": [1]}
    assert "'item' seems" in starts(tmp_path / "c/a.wav", annotations=tmp_path / "s.csv")["a"]


def test_two_sides_of_a_trial_do_not_share_an_annotation(tmp_path):
    model = STORED / "2" / "model.pz"
    silence(tmp_path, "known/1.wav", "questioned/1.wav")
    write_files(tmp_path, {"al/1.csv": "start,end,label\n1,1.1,N"})
    for weigh in (pz.compare, pz.score_corpora):
        with pytest.raises(PolezeroError, match="cannot serve both"):
            weigh(model, tmp_path / "known", tmp_path / "questioned", annotations=tmp_path / "al")


@pytest.mark.parametrize(
    "written", ["c/ann/s/1.wav", "ann/s/1", ".\\ann\\s\\1.flac", "/moved/ann/s/1.wav"]
)
def test_namesakes_do_not_share_rows(tmp_path, written):
    silence(tmp_path, "c/ann/s/1.wav", "c/bob/s/1.wav")
    rows = f"{written},1,1.1,N\n{written.replace('ann', 'cy')},2,2.1,N"
    write_files(tmp_path, {"s.csv": f"path,start,end,label\n{rows}"})
    found = starts(tmp_path / "c", annotations=tmp_path / "s.csv")
    assert found["ann/s/1"] == [1]
    assert "no intervals" in found["bob/s/1"]
    assert "no intervals" in starts(tmp_path / "c/bob", annotations=tmp_path / "s.csv")["1"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("p.ctm", "1 1 1 .1 N"), ("p.mlf", '#!MLF!#\n"*/1.lab"\n0 900000 N\n.')],
)
def test_a_stem_that_namesakes_share_is_refused(tmp_path, name, text):
    silence(tmp_path, "c/ann/1.wav", "c/bob/1.wav")
    write_files(tmp_path, {name: text})
    found = starts(tmp_path / "c", annotations=tmp_path / name)
    assert ["namesake" in said for said in found.values()] == [True, True]


def test_two_formats_of_one_stem_take_their_own_rows(tmp_path):
    silence(tmp_path, "c/a.wav", "c/a.flac", "c/b.wav", "c/b.flac")
    rows = "a.wav,1,2,N\na.flac,2,3,N\nb.wav,3,4,N"
    write_files(tmp_path, {"s.csv": f"file,start,end,label\n{rows}"})
    found = starts(tmp_path / "c", annotations=tmp_path / "s.csv")
    assert "no intervals" in found.pop("b.flac")
    assert found == {"a.wav": [1], "a.flac": [2], "b.wav": [3]}


def test_a_file_named_for_one_recording_does_not_give_it_anothers_rows(tmp_path):
    silence(tmp_path, "a.wav", "b.wav", "c.wav")
    write_files(tmp_path, {"a.ctm": "b 1 1 .1 N", "c.ctm": "old_name 1 2 .1 N"})
    found = starts(tmp_path)
    assert "no intervals" in found["a"]
    assert found["c"] == [2]


def test_mirrored_folders_at_any_depth(tmp_path):
    places = {"ann/s1/1": 1, "ann/s2/1": 2, "bob/x/y/z/2": 3, "1": 4}
    silence(tmp_path / "c", *(f"{name}.wav" for name in (*places, "cy/1")))
    write_files(tmp_path / "al", {f"{k}.lab": f"{s}.0 {s}.5 N" for k, s in places.items()})
    found = starts(tmp_path / "c", annotations=tmp_path / "al")
    assert "no annotation" in found.pop("cy/1")
    assert found == {"ann/s1/1": [1], "ann/s2/1": [2], "2": [3], "1": [4]}
    assert starts(tmp_path / "c/ann/s2", annotations=tmp_path / "al") == {"1": [2]}
    with pytest.raises(PolezeroError, match="could label"):
        load_corpus(tmp_path / "c/ann", CorpusOptions(annotations=tmp_path / "al/ann/s1"))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("p.ctm", "u1 1 0.3 .1 N\nu1 1 1.2 .1 N\nu2 1 0.1 .1 N", {"u1": [1.3, 2.2], "u2": [4.1]}),
        ("p.ctm", "u1 1 1.2 .1 N\nu2 1 0 .1 N", {"u1": [2.2], "u2": [4]}),
        ("p.ctm", "rec 1 0.3 .1 N\nrec 1 1.2 .1 N\nrec 1 4.1 .1 N", {"u1": [1.2], "u2": [4.1]}),
        ("p.ctm", "r 1 1.2 .1 N\nr 1 4.1 .1 N", {"u1": [1.2], "u2": [4.1]}),
        ("p.mlf", '"*/u1.rec"\n0 900000 N\n.\n"*/u2.rec"\n0 900000 N\n.', {"u1": [1], "u2": [4]}),
        ("p.csv", "file,start,end,label\nu1,.3,.4,N\nu2,4.1,4.2,N", {"u1": [1.3], "u2": [4.1]}),
    ],
)
def test_times_under_a_kaldi_utterance_count_from_its_start(tmp_path, name, text, expected):
    silence(tmp_path, "r.wav")
    data = {"k/wav.scp": "rec r.wav", "k/segments": "u1 rec 1 4\nu2 rec 4 -1", name: text}
    write_files(tmp_path, data)
    assert starts(tmp_path / "k", annotations=tmp_path / name) == expected


def test_a_stretch_is_labelled_on_the_clock_that_fits_or_not_at_all(tmp_path):
    silence(tmp_path, "r.wav")
    write_files(
        tmp_path,
        {
            "m.csv": "path,recording,start,end\nr.wav,cut,1,4\nr.wav,whole,1,4\nr.wav,vague,1,4",
            "al/vague.lab": "1.5 1.6 N",
            "k/wav.scp": "rec r.wav",
            "k/segments": "u1 rec 1 2",
            "p.ctm": "u1 1 3 .1 N",
        },
    )
    write_textgrid(tmp_path / "al/cut.TextGrid", [("phones", [(1.5, 1.6, "N")])], 3)
    write_textgrid(tmp_path / "al/whole.TextGrid", [("phones", [(1.5, 1.6, "N")])], 5)
    found = starts(tmp_path / "m.csv", annotations=tmp_path / "al")
    assert "not clear whether" in found.pop("vague")
    assert found == {"cut": [2.5], "whole": [1.5]}
    cut = Recording(str(tmp_path / "r.wav"), "x", start_s=1, end_s=4)
    assert starts(cut, annotations=tmp_path / "al/cut.TextGrid") == {"x": [2.5]}
    assert "fit neither" in starts(tmp_path / "k", annotations=tmp_path / "p.ctm")["u1"]


@pytest.mark.parametrize("sides", ["AB", "12", "01", "ab"])
def test_each_channel_takes_its_own_lines(tmp_path, sides):
    silence(tmp_path, "call.wav", "half.wav", channels=2)
    ctm = "call {0} 1 .1 N\ncall {1} 2 .1 N\nhalf {0} 3 .1 N".format(*sides)
    rows = "call,{0},1,1.1,N\ncall,{1},2,2.1,N\nhalf,{0},3,3.1,N".format(*sides)
    write_files(tmp_path, {"p.ctm": ctm, "p.csv": f"file,channel,start,end,label\n{rows}"})
    for path in (tmp_path / "p.ctm", tmp_path / "p.csv"):
        assert starts(tmp_path, annotations=path, channel=1) == {"call": [1], "half": [3]}
        second = starts(tmp_path, annotations=path, channel=2)
        assert second["call"] == [2]
        assert "not its channel 2" in second["half"]


def test_kaldi_calls_every_channel_one(tmp_path):
    silence(tmp_path, "call.sph.wav", channels=2)
    entries = "".join(f"c{n} sph2pipe -f wav -p -c {n} call.sph.wav |\n" for n in (1, 2))
    write_files(tmp_path, {"k/wav.scp": entries, "p.ctm": "c1 1 1 .1 N\nc2 1 2 .1 N"})
    assert starts(tmp_path / "k", annotations=tmp_path / "p.ctm") == {"c1": [1], "c2": [2]}


def write_call(folder, names, leak=0.1):
    """The first tier's speaker talks from 1 s on channel 2, and the second's from 3 s on 1."""
    rng, times = np.random.default_rng(0), np.arange(5 * RATE) / RATE
    first, second = (0.1 * rng.normal(size=len(times)) * (times // 1 == s) for s in (1, 3))
    both = np.c_[second + leak * first, first + leak * second]
    soundfile.write(folder / "call.wav", both + 1e-3 * rng.normal(size=both.shape), RATE)
    tiers = zip(names, ([(1, 2, "N")], [(3, 4, "N")]), strict=False)
    write_textgrid(folder / "call.TextGrid", tiers, 5)
    return folder / "call.wav"


@pytest.mark.parametrize("names", [("Ann - phones", "Bo - phones"), ("A - phones", "B - phones")])
def test_a_speakers_tier_goes_to_the_channel_where_they_are_heard(tmp_path, names):
    path = write_call(tmp_path, names)
    assert [starts(path, channel=n)["call"] for n in (1, 2)] == [[3], [1]]
    assert starts(path, names[0], channel=1) == {"call": [1]}
    write_files(tmp_path, {"m.csv": "path,recording,channel,annotation\ncall.wav,x,1,x.TextGrid"})
    path.with_suffix(".TextGrid").rename(tmp_path / "x.TextGrid")
    assert starts(tmp_path / "m.csv") == {"x": [3]}
    assert starts(write_call(tmp_path, names, leak=0.9), channel=1) == {"call": [1, 3]}


def test_a_tier_of_the_other_channel_or_of_an_unknown_one_is_refused(tmp_path):
    path = write_call(tmp_path, ["phones"], leak=0)
    assert starts(path, channel=2) == {"call": [1]}
    assert "another channel" in starts(path, channel=1)["call"]
    write_textgrid(grid := path.with_suffix(".TextGrid"), [("phones", [(0.1, 0.9, "N")])], 5)
    assert starts(path, channel=1) == {"call": [0.1]}
    write_files(tmp_path, {"m.csv": "path,channel,speaker\ncall.wav,1,x\ncall.wav,2,y"})
    assert all("Nothing shows" in said for said in starts(tmp_path / "m.csv").values())
    write_textgrid(grid, [(f"{name} - phones", [(1, 4, "N")]) for name in ("Ann", "Bo")], 5)
    assert "Nothing shows" in starts(path, channel=1)["call"]


def test_a_simulated_channel_keeps_keys_channels_and_clocks(tmp_path):
    audio = np.c_[speech(0)[0][:16000], speech(1)[0][:16000]]
    soundfile.write(tmp_path / "r.wav", audio, 16000)
    write_files(
        tmp_path,
        {
            "k/wav.scp": "rec r.wav",
            "k/segments": "u rec 0.25 1 1",
            "u.ctm": "u 1 0.25 0.1 N",
            "rec.ctm": "rec A 0.3 0.1 N\nrec B 0.5 0.1 N",
        },
    )
    system, gsm = recipes(TELEPHONE)["mfcc"], Chain(parse_stages("gsm"), 16000)
    for name in ("u.ctm", "rec.ctm"):
        options = CorpusOptions(annotations=tmp_path / name)
        (recording,) = load_corpus(tmp_path / "k", options)
        piece = probe(recording, system.settings)._replace(channels=[None, gsm])
        ((measured, _),) = measure_tasks(system.analysis(["N"]), [[piece]], options)
        plain, coded = (one.frames["time_s"].to_pylist() for one in measured)
        assert 0.5 <= plain[0] < plain[-1] < 0.6
        assert coded == plain


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.PHN", "".join(f"{n * RATE} {(n + 1) * RATE} N\n" for n in range(10))),
        ("a.PHN", f"0 {RATE} N\n{RATE} {2 * RATE} h#"),
        ("a.csv", "start,end,label\n1000,1100,N"),
        ("a.lab", "1.0 1.1 N\n50.0 50.1 N"),
        ("a.lab", "1.0 1.1 M\n1.1 60.0 N"),
    ],
)
def test_an_annotation_of_another_length_is_a_mismatch(tmp_path, name, text):
    silence(tmp_path, "a.wav")
    write_files(tmp_path, {name: text})
    said = polezero("extract", tmp_path / "a.wav", "--labels", "N", "-o", tmp_path / "o", status=1)
    assert "lasts 5 s. It is for other audio" in said


def burst_s(samples, rate):
    return np.flatnonzero(abs(samples) > 0.2)[0] / rate


def write_mp3(path, rate, header, channels=1, mode="CONSTANT"):
    times = np.arange(rate) / rate
    burst = 0.5 * np.sin(2000 * times) * (abs(times - 0.55) < 0.05)
    soundfile.write(path, np.c_[(burst,) * channels], rate, bitrate_mode=mode, compression_level=0)
    data = path.read_bytes()
    lame = data.index(b"LAME")
    second_frame = data.index(data[:2], lame + 36)
    edited = {
        "LAME": data,
        "Xing": data[:lame] + bytes(36) + data[lame + 36 :],
        "ID3": b"ID3\3\0\0\0\0\1\0" + bytes(128) + data,
        "none": data[second_frame:],
    }
    path.write_bytes(edited[header])


@pytest.mark.parametrize("header", ["LAME", "Xing", "ID3", "none"])
@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22050, 2), (44100, 1), (48000, 2)])
def test_a_textgrid_of_an_mp3_lands_where_its_maker_saw_it(tmp_path, rate, channels, header):
    write_mp3(path := tmp_path / "a.mp3", rate, header, channels)
    with soundfile.SoundFile(path) as file:
        ours = file.read(file.frames, always_2d=True)[:, 0]
    sound, expected = parselmouth.Sound(str(path)), burst_s(ours, rate)
    grid = call(sound, "To TextGrid", "phones", "")
    call(grid, "Insert boundary", 1, burst_s(sound.values[0], rate))
    call(grid, "Set interval text", 1, 2, "N")
    grid.save(str(tmp_path / "a.TextGrid"))
    assert starts(path)["a"] == [pytest.approx(expected, abs=2 / rate)]
    write_textgrid(tmp_path / "a.TextGrid", [("phones", [(0.5, 0.6, "N")])], len(ours) / rate)
    assert starts(path)["a"] == [0.5]


def test_the_originals_textgrid_fits_an_mp3_only_if_that_states_its_delay(tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", [("phones", [(0.5, 0.6, "N")])], 1)
    write_mp3(tmp_path / "a.mp3", 16000, "LAME", mode="VARIABLE")
    assert starts(tmp_path)["a"] == [0.5]
    write_mp3(tmp_path / "a.mp3", 16000, "none")
    assert "would come early" in starts(tmp_path)["a"]


def test_shared_annotations_are_read_once_whatever_the_order(tmp_path):
    silence(tmp_path, "8.wav", seconds=1)
    silence(tmp_path, "16.wav", seconds=1, rate=16000)
    files = {"m.csv": "path,recording,annotation\n", "0.ctm": "", "1.ctm": "", "2.ctm": ""}
    for n in range(300):
        files["m.csv"] += f"{8 << n % 2}.wav,{n:03},{n % 3}.ctm\n"
        files[f"{n % 3}.ctm"] += "".join(f"{n:03} 1 {k / 100} .01 N\n" for k in range(100))
    write_files(tmp_path, files)
    began = time.process_time()
    assert set(map(len, starts(tmp_path / "m.csv").values())) == {100}
    assert time.process_time() - began < 2


def test_many_utterances_of_one_long_recording_take_linear_time(tmp_path):
    silence(tmp_path, "r.flac", seconds=300, rate=1000)
    write_files(
        tmp_path,
        {
            "k/wav.scp": "r r.flac",
            "k/segments": "".join(f"u{n} r {n / 10} {(n + 1) / 10}\n" for n in range(3000)),
            "r.ctm": "".join(f"r 1 {n / 100} .01 N\n" for n in range(30_000)),
        },
    )
    began = time.process_time()
    assert set(map(len, starts(tmp_path / "k").values())) == {10}
    assert time.process_time() - began < 3
