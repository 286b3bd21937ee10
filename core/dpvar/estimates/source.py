"""Where rows get their errors: from replicates, a closed form or fresh noisy answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

from dpvar.arrays import Floats
from dpvar.doubts import Doubt
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.rows import FOOTNOTE
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.release.doubts import release_doubts
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting

EvidenceOf: TypeAlias = Callable[[Piece, Floats], Evidence]
"""Given a piece and its answers in the release: its rows with their errors, and as yet no intervals."""


class ErrorSource(ABC):
    """Threads may share one. `mechanism` gives its traits, and says which answers are exact."""

    replicates = 0
    footnote = FOOTNOTE

    def __init__(self, release: Release, mechanism: Mechanism, own_doubts: Sequence[Doubt] = ()) -> None:
        self.release, self.mechanism, self._own_doubts = release, mechanism, own_doubts

    @cached_property
    def doubts(self) -> list[Doubt]:
        return [*release_doubts(self.release), *self.model_doubts, *self._own_doubts]

    @property
    def model_doubts(self) -> Sequence[Doubt]:
        """Those about our model of the publisher's mechanism."""
        return self.mechanism.doubts

    def doubts_about(self, query: CompiledQuery, reporting: Reporting) -> Sequence[Doubt]:
        """Those that it has about this query alone."""
        return query.doubts

    def prepare(self, queries: Sequence[CompiledQuery]) -> None:
        """A source that makes its replicates only when asked does so for all of these together."""
        return

    @abstractmethod
    def estimator(self, query: CompiledQuery, reporting: Reporting) -> EvidenceOf: ...
