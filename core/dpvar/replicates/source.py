"""Kept replicates as a source of errors."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from dpvar.census.products import AGE_PRESET
from dpvar.doubts import Doubt, notes
from dpvar.estimates.bootstrap import ReplicateSource
from dpvar.estimates.pools import Pools
from dpvar.flags import Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.tabulation import needed_nodes
from dpvar.release.model import Release
from dpvar.replicates.kept import Kept, KeptHistograms
from dpvar.replicates.pools import open_pools


class KeptSource(ReplicateSource):
    def __init__(
        self,
        kept: Kept,
        pools: Pools,
        release: Release,
        mechanism: Mechanism,
        own_doubts: Sequence[Doubt] = (),
    ) -> None:
        self.kept, doubts = kept, [*own_doubts, *notes("import", kept.warnings)]
        super().__init__(release, mechanism, kept.replicates, kept.answers, pools, doubts)

    @classmethod
    def open(
        cls, folder: Path, release: Release, mechanism: Mechanism, own_doubts: Sequence[Doubt] = ()
    ) -> Self:
        kept = KeptHistograms(folder, release)
        return cls(kept, open_pools(folder, release, mechanism), release, mechanism, own_doubts)

    def prepare(self, queries: Sequence[CompiledQuery]) -> None:
        self.kept.prepare(needed_nodes(query.tabulation for query in queries))

    @property
    def model_doubts(self) -> Sequence[Doubt]:
        if self.kept.imported:  # Nothing of ours was drawn for them.
            return ()
        doubts = [one if self.kept.engine else _before_0_3(one) for one in self.mechanism.doubts]
        census, tree = self.release.census, self.release.tree
        if census and census.preset.name == AGE_PRESET and self.kept.engine in (None, "0.3.0"):
            text = "These replicates lack the Bureau's rounding of ages, and are too narrow. Run them again."
            doubts.append(
                Doubt("outdated_replicates", text, Flag.ERROR_UNKNOWN, tree.at_levels(*tree.levels))
            )
        return doubts


def _before_0_3(doubt: Doubt) -> Doubt:
    if doubt.code != "unknown_kind_of_place":
        return doubt
    text = "These replicates took every place for a city, and may be far too narrow. Run them again."
    return replace(doubt, text=text, flags=Flag.ERROR_UNKNOWN)
