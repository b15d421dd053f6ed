"""Praat's formants at our hop, window and ceiling: the yardstick for extraction."""

import parselmouth


def burg(samples, rate):
    return parselmouth.Sound(samples, rate).to_formant_burg(0.002, 5, 4000, window_length=0.02)
