"""What a publisher would send for the `remeasurement` method."""

import math

import numpy as np

from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.keys import job_key
from dpvar.mechanisms.noise import Noise, calibrate
from dpvar.queries.cells import category_codes
from dpvar.queries.compiled import CompiledQuery
from dpvar.release.content import text_keys
from dpvar.release.model import Release
from dpvar.spec.noise import PURE_NOISES
from dpvar.spec.remeasurement import FreshAnswer, Remeasurement
from dpvar.studies.groups import TrueRows

ROWS_REMEASURED = 5000
"""The most rows of one query that get a fresh answer."""


def fresh_noise(truth: Release, share: float) -> Noise:
    """The mechanism's own kind of noise, on one margin that gets `share` of its budget.

    A mechanism that is given by its scale is taken to have spent its budget on its least noisy measurement.
    """
    spec = truth.mechanism
    if spec.budget is not None and spec.scale is None:
        return calibrate(spec, share)
    scale = min(
        one.scale for one in build_mechanism(truth).measurements() if one.measurement not in truth.schema.sums
    )
    return Noise(spec.noise, scale / (share if spec.noise in PURE_NOISES else math.sqrt(share)))


def is_remeasured(query: CompiledQuery, truth: Release) -> bool:
    """The fresh noise suits people, and not amounts."""
    return query.cells.statistic.additive and bool(
        (query.cells.weights.indices < truth.schema.count_cells).all()
    )


def fresh_answers(truth: Release, rows: TrueRows, share: float, seed: int, run: int) -> Remeasurement:
    """Noisy true answers for a sample of the rows of each count or sum. Those split `share` equally."""
    sums = {index: query for index, query in enumerate(rows.queries) if is_remeasured(query, truth)}
    noise, key = fresh_noise(truth, share / len(sums)), job_key(seed, "remeasurement", truth)
    answers = []
    for index, query in sums.items():
        sampler = np.random.default_rng([key, run, index])
        chosen = np.sort(sampler.choice(query.rows, min(query.rows, ROWS_REMEASURED), replace=False))
        draws = noise.table(key, range(run, run + 1), text_keys([query.name]).repeat(len(chosen)), chosen)[0]
        values = rows.values[rows.starts[index] + chosen] + draws
        places, cells = np.divmod(chosen, query.width)
        axes, names = query.cells.axes, query.places.names.take(places).to_pylist()
        codes = [category_codes(axes, i, cells).tolist() for i in range(len(axes))]
        for name, value, *own in zip(names, values.tolist(), *codes, strict=True):
            cell = {axis.name: axis.categories[code] for axis, code in zip(axes, own, strict=True)}
            answers.append(FreshAnswer(query=query.name, geography=name, cell=cell, value=value))
    return Remeasurement(answers=answers, variance=noise.variance)
