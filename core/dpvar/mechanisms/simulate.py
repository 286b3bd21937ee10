"""One run of a mechanism, as a release. The noise is seeded, so this protects nothing."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.interface import Diagnostics
from dpvar.mechanisms.keys import job_key
from dpvar.release.content import new_release, with_leaves
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.preset import PresetSpec
from dpvar.spec.release import ReleaseSpec


def simulate(truth: Release, seed: int, run: int = 0) -> Release:
    """What the mechanism would publish if `truth` were the confidential table. Each `run` differs."""
    if not truth.has_counts:
        raise InputError.at("counts", "a simulation needs the table to add noise to. Give the counts.")
    depth = truth.tree.leaf_depth
    blocks = build_mechanism(without_threshold(truth)).run(
        job_key(seed, "simulate", truth),
        range(run, run + 1),
        {depth: np.arange(truth.tree.size(depth))},
        Diagnostics(),
    )
    return with_leaves(truth, _published(Histograms.stack([block.histograms for block in blocks]), truth))


def without_threshold(truth: Release) -> Release:
    """No true count is withheld, and a threshold does not change the noise of what is published."""
    if truth.mechanism.withheld_below is None:
        return truth
    return replace(truth, mechanism=truth.mechanism.model_copy(update={"threshold": None}))


def _published(noisy: Histograms, truth: Release) -> Histograms:
    spec = truth.mechanism
    if spec.withheld_below is not None:
        threshold = build_mechanism(truth).traits.threshold
        assert threshold is not None
        noisy = noisy.keep(threshold.passes(noisy))
    elif not spec.presence_matters:
        noisy = noisy.keep(noisy.values != 0)
    return noisy.sorted()


def run_smallest() -> None:
    """Runs the smallest releases that between them reach the kernels that most jobs need."""
    noise = {"noise": "geometric", "scale": 1}
    tree = Tree.from_leaves(pa.table({"place": ["a", "b"]}))
    for mechanism in ({"type": "independent"}, {"type": "topdown", "measurements": [{"name": "all"}]}):
        spec = ReleaseSpec.model_validate({"levels": ["place"], "mechanism": mechanism | noise})
        leaves = Histograms.from_matrix(np.full((2, 1), 50.0))
        assert not isinstance(spec.mechanism, PresetSpec)
        simulate(new_release(spec, spec.mechanism, Schema(()), tree, leaves), seed=0)
