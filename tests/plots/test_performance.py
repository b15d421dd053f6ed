"""DET and Tippett plots."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import ndtr

import polezero_fast as pz
from tests.scores.helpers import trials


def test_plots_stop_where_the_trials_do():
    lrs, enrol, test = trials(50)
    classes = lrs[enrol == test], lrs[enrol != test]
    left, right = Figure().subplots(1, 2)
    assert pz.plots.det(*classes, ax=left) is left
    np.testing.assert_allclose(ndtr([left.get_xlim()[0], left.get_ylim()[0]]), [1 / 2450, 1 / 50])
    false_alarms, misses = ndtr(left.lines[0].get_data())
    crossing = np.interp(0, misses - false_alarms, misses)
    assert crossing == pytest.approx(pz.metrics.eer(*classes))
    assert pz.plots.tippett(classes, right) is right
    np.testing.assert_allclose(right.get_xlim(), [lrs.min(), lrs.max()], atol=0.1)
    values, shares = right.lines[0].get_data()
    assert shares[values <= 0].max() == (classes[0] <= 0).mean()


@pytest.mark.parametrize("draw", ["det", "tippett"])
def test_curves_differ_without_colour(draw):
    curves = {name: ([1, 2, 3], [-1, 0]) for name in ("a", "_b", "c", "d")}
    legend = getattr(pz.plots, draw)(curves, ax=Figure().add_subplot()).get_legend()
    assert [text.get_text().split()[0] for text in legend.get_texts()] == list(curves)
    assert len({line.get_marker() for line in legend.get_lines()}) == 4
    assert len({line.get_linestyle() for line in legend.get_lines()}) == 4
