"""Settings that change each other."""

import pytest

import polezero_fast as pz


@pytest.mark.parametrize(
    ("preset", "changes", "orders"),
    [
        (None, {}, (13, 13)),
        (None, {"poles": 16}, (16, 13)),
        (pz.Settings(poles=20, zeros=6), {}, (20, 6)),
        (pz.Settings(zeros=0), {}, (13, 0)),
        (pz.Settings(poles=20, zeros=6), {"zeros": 11}, (20, 11)),
    ],
)
def test_an_automatic_ceiling_raises_only_the_default_orders(preset, changes, orders):
    settings = pz.Settings.of(preset, ceiling_hz="auto", **changes)
    assert (settings.poles, settings.zeros, settings.auto_ceiling) == (*orders, True)


def test_mfccs_that_take_other_frames_say_so(caplog):
    alone = pz.Settings.of(features="mfcc")
    same = pz.Settings.of("paper2-mfcc", features="mfcc,formants")
    confirmed = pz.Settings.of("default", features="mfcc,formants")
    assert (same.window, same.window_s, same.hop_s) == (alone.window, alone.window_s, alone.hop_s)
    assert not caplog.text
    assert pz.Settings.of(features="mfcc,formants") == confirmed
    assert confirmed.window_s != alone.window_s
    assert "differ from those of `mfcc` alone" in caplog.text
