"""Codecs that need another program."""

import pytest

import polezero_fast as pz


def test_a_sox_without_amr_stops_an_evaluation_before_its_work(strangers, tmp_path, monkeypatch):
    (tmp_path / "sox").write_text("#!/bin/sh\nexit 2\n")
    (tmp_path / "sox").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    # With too few speakers, any work would end in another message.
    with pytest.raises(pz.PolezeroError, match="AMR-NB needs a sox that has it"):
        pz.evaluate(strangers, tmp_path / "results", "mfcc", simulate=["amr"])
