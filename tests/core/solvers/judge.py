"""Steps B and C as dense mathematics, written without the product's solvers."""

import numpy as np


def margin(case, table, axes):
    """Of shape (children, answers)."""
    shaped = np.reshape(table, (case["children"], *case["shape"]))
    dropped = tuple(1 + axis for axis in range(len(case["shape"])) if axis not in axes)
    return shaped.sum(axis=dropped).reshape(case["children"], -1)


def assert_feasible(case, table):
    table = np.array(table)
    assert (table >= 0).all()
    assert (table == np.rint(table)).all()
    if case["parent"] is not None:
        assert table.sum(axis=0).tolist() == list(case["parent"])
    for constraint in case["constraints"]:
        sums = margin(case, table, constraint["axes"])
        assert constraint["lower"] is None or (sums >= constraint["lower"]).all()
        assert constraint["upper"] is None or (sums <= constraint["upper"]).all()


def rounding_objectives(case, least_squares, rounded):
    """The rounder's objective in each pass."""
    x, rounded = np.round(least_squares, 3), np.array(rounded)
    if not case["rounding_passes"]:
        return (float(np.abs(rounded - least_squares).sum()),)
    floors = np.floor(x)
    return tuple(
        sum(
            np.abs(
                margin(case, rounded - floors, axes)
                - np.rint(margin(case, least_squares - floors, axes).round(3))
            ).sum()
            for axes in margins
        )
        for margins in case["rounding_passes"]
    )
