"""A plot's legend, with names as long as the console gives its questions."""

import matplotlib
import numpy as np

from checks.jobs import CLAMPED
from checks.releases import make_release
from dpvar.studies import plots
from tests.studies import SMALL, study


def test_five_long_names_stay_whole_and_on_the_figure():
    mechanism = {**CLAMPED, "scale": None, "epsilon": 1, "neighbors": "bounded"}
    truth = make_release(
        mechanism, np.arange(8).reshape(4, 2) + 50, levels=["town"], attributes={"a": ["x", "y"]}
    )
    names = [f"Hispanic or Latino, as a share of adults (18 and over), by town, number {n}" for n in range(5)]
    report = study(truth, [{"name": name, "level": "town"} for name in names], budgets=[0.5, 2], **SMALL)
    with matplotlib.rc_context(plots.STYLE):
        figure = plots.true_errors(report)
        figure.draw_without_rendering()
    [legend], [axes] = figure.legends, figure.axes
    box = legend.get_window_extent()
    assert [" ".join(text.get_text().split()) for text in legend.get_texts()] == names
    assert all(figure.bbox.contains(*corner) for corner in box.get_points())
    assert not box.overlaps(axes.bbox)
    assert axes.bbox.height > 2 * figure.dpi
