"""Kept replicates as a source of errors."""

from collections.abc import Sequence
from pathlib import Path

from dpvar.doubts import Doubt, notes
from dpvar.estimates.bootstrap import ReplicateSource
from dpvar.mechanisms.interface import Mechanism
from dpvar.release.model import Release
from dpvar.replicates.kept import KeptHistograms
from dpvar.replicates.pools import open_pools


class KeptSource(ReplicateSource):
    def __init__(
        self, folder: Path, release: Release, mechanism: Mechanism, own_doubts: Sequence[Doubt] = ()
    ) -> None:
        self.kept = kept = KeptHistograms(folder, release)
        pools, doubts = open_pools(folder, release, mechanism), [*own_doubts, *notes("import", kept.warnings)]
        super().__init__(release, mechanism, kept.replicates, kept.answers, pools, doubts)
