"""The parametric bootstrap: a row's error is how its replicates differ from the release."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.doubts import Doubt
from dpvar.estimates.certainty import mark_certain, settle
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.linear import Linearised
from dpvar.estimates.moments import moments
from dpvar.estimates.pools import Pools
from dpvar.estimates.precision import FIRST_REPLICATES
from dpvar.estimates.source import ErrorSource, EvidenceOf
from dpvar.flags import CERTAIN
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting

Answers: TypeAlias = Callable[[Tabulation, slice, Ints, Floats], Floats]
"""Given some of a tabulation's places and answers, and their released values: (places, answers, n)."""


class ReplicateSource(ErrorSource):
    """Replicates that were just simulated, were kept, were imported, or came from a user's function."""

    def __init__(
        self,
        release: Release,
        mechanism: Mechanism,
        replicates: int,
        answers: Answers,
        pools: Pools,
        own_doubts: Sequence[Doubt] = (),
    ) -> None:
        super().__init__(release, mechanism, [*own_doubts, *few_replicates(replicates)])
        self.replicates, self.answers, self.pools = replicates, answers, pools

    def doubts_about(self, query: CompiledQuery, reporting: Reporting) -> Sequence[Doubt]:
        return [*query.doubts, *self.pools.fallback(query, reporting, self.replicates)]

    def estimator(self, query: CompiledQuery, reporting: Reporting) -> EvidenceOf:
        return partial(self._evidence, query, self.pools.tabulation(query, reporting), reporting.confidence)

    def _evidence(
        self, query: CompiledQuery, pool: Tabulation | None, confidence: float, piece: Piece, released: Floats
    ) -> Evidence:
        answers = self.answers(query.tabulation, piece.places, piece.answers, released)
        kinds = settle(self.mechanism, piece, released, answers)
        value, replicates = piece.values(released).copy(), piece.values(answers)
        estimate, pooled = moments(value, replicates - value[:, None]), None
        mark_certain(estimate, self.mechanism, piece, kinds, estimate.mse == 0)
        if pool is not None:
            pooled = self.pools.of(piece, pool, partial(self.answers, pool), self.replicates, confidence)
            estimate.smoothed_std_error[:] = np.where(estimate.has(CERTAIN), 0, pooled.smoothed_std_error)
        linear = (
            Linearised(self.release, self.mechanism, piece, released, answers)
            if piece.statistic.has_contrast
            else None
        )
        return Evidence(estimate, estimate.rmse, replicates=replicates, pooled=pooled, linear=linear)


def few_replicates(replicates: int) -> list[Doubt]:
    if replicates >= FIRST_REPLICATES:
        return []
    error = 1 / math.sqrt(2 * (replicates - 1))
    text = f"With {replicates} replicates, a standard error is uncertain by {error:.0%} or more."
    return [Doubt("few_replicates", text)]
