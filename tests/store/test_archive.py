"""Telling our model and speakers files from others, before one is read or replaced."""

import zipfile

import numpy as np
import pytest

import polezero_fast as pz
from polezero_fast.store.archive import is_archive, read_archive, write_archive


def write(path, kind="model", value=0):
    write_archive(path, kind, {}, {"means": np.full(1000, value)})
    return path


def assert_kept(path, message):
    before = path.read_bytes()
    with pytest.raises(pz.PolezeroError, match=message):
        write(path)
    assert path.read_bytes() == before


def test_a_model_with_damaged_arrays_is_replaced(tmp_path):
    path = write(tmp_path / "model")
    path.write_bytes(path.read_bytes().replace(bytes(800), b"x" * 800, 1))
    assert is_archive(path)
    with pytest.raises(pz.PolezeroError, match="damaged"):
        read_archive(path, "model")
    assert read_archive(write(path, value=1), "model")[1]["means"][0] == 1


def test_a_model_that_is_cut_short_is_called_damaged(tmp_path):
    path = write(tmp_path / "model.pz")
    path.write_bytes(path.read_bytes()[:2000])
    assert is_archive(path)
    assert_kept(path, "damaged.*Delete it")


def test_other_files_are_kept(tmp_path):
    with zipfile.ZipFile(tmp_path / "thesis.zip", "w") as archive:
        archive.writestr("chapter.txt", "Nasals")
    (tmp_path / "notes.txt").write_text("Nasals")
    for name in ("thesis.zip", "notes.txt"):
        assert not is_archive(tmp_path / name)
        assert_kept(tmp_path / name, "exists and is not a model file")
    assert_kept(write(tmp_path / "speakers.pz", "speakers"), "exists and is not a model file")
