"""Reading back the TextGrids that alignment writes."""

from polezero_fast.annotations.textgrid import read_textgrid


def tiers(path):
    return [
        [i for i in tier.intervals if i.label]
        for tier in read_textgrid(str(path.with_suffix(".TextGrid")))
    ]
