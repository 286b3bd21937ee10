"""Variance, bias and mean squared error from replicates."""

import numpy as np

from dpvar.arrays import Floats
from dpvar.estimates.rows import Estimate
from dpvar.flags import Flag


def moments(value: Floats, deviations: Floats) -> Estimate:
    """From each replicate less the released value, of shape (rows, replicates), with NaN where undefined.

    variance_mcse^2 = (m4 - s^4 (n - 3) / (n - 1)) / n, where m4 is the fourth central moment. Each row is
    summed by itself along contiguous memory, so its numbers do not depend on the rows beside it.
    """
    deviations = np.ascontiguousarray(deviations)
    undefined = np.isnan(deviations)
    gaps = bool(undefined.any())
    left_out = undefined.sum(axis=1) if gaps else np.zeros(len(value), np.int64)
    n = deviations.shape[1] - left_out.astype(np.float64)
    n[n < 2] = np.nan
    still = np.fmax.reduce(deviations, axis=1) - np.fmin.reduce(deviations, axis=1) <= 1e-14 * np.abs(value)

    if gaps:
        deviations = np.where(undefined, 0, deviations)
    bias = deviations.sum(axis=1) / n
    work = np.square(deviations)
    mse = work.sum(axis=1) / n
    np.subtract(deviations, bias[:, None], out=work)
    if gaps:
        work[undefined] = 0
    work[still] = 0
    variance = np.square(work, out=work).sum(axis=1) / (n - 1)
    fourth = np.square(work, out=work).sum(axis=1) / n
    mcse = np.sqrt(np.maximum(fourth - variance**2 * (n - 3) / (n - 1), 0) / n)

    # Where the release's own denominator is zero, no replicate is to blame.
    left_out[np.isnan(value)] = 0
    estimate = Estimate(value, variance, bias, mse, mcse, left_out.astype(np.int32))
    estimate.flag(Flag.NEVER_VARIED, variance == 0)
    estimate.flag(Flag.UNDEFINED_REPLICATES, left_out > 0)
    return estimate
