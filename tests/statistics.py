"""Tolerances from simulation error, at a false-alarm rate of about 1e-6 for each test."""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-6


def critical(comparisons=1):
    """The z that the largest of so many comparisons exceeds with probability `FALSE_ALARM`."""
    return stats.norm.isf(FALSE_ALARM / 2 / comparisons)


def variance_z(draws, variance):
    """How many of its standard errors each column's sample variance lies from `variance`."""
    squares = (draws - draws.mean(axis=0)) ** 2
    return (draws.var(axis=0, ddof=1) - variance) / (squares.std(axis=0) / np.sqrt(len(draws)) + 1e-9)


def assert_variance(draws, variance, detects=0.1):
    """The draws have these variances, and would be seen not to have ones `detects` larger."""
    z = variance_z(draws, variance)
    assert np.abs(z).max() < critical(z.size)
    assert np.abs(variance_z(draws, np.multiply(variance, 1 + detects))).max() > critical(z.size)
