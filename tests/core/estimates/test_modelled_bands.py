import numpy as np

from dpvar.estimates.bands import calibrated


def test_modelled_rows_are_covered_though_their_replicates_overstate_the_bias():
    rng = np.random.default_rng(0)
    truth = rng.integers(200, 400, 4000)
    values = truth + np.rint(rng.normal(-6, 7, len(truth)))
    replicates = values[:, None] + np.rint(rng.normal(-9, 8, (len(truth), 50)))

    def coverage(modelled):
        lower, upper, _ = calibrated(values, replicates, np.full(len(truth), 8.0), 8, 0.9, True, modelled)
        return np.mean((lower <= truth) & (truth <= upper))

    assert coverage(modelled=True) > 0.88
    assert coverage(modelled=False) < 0.78
