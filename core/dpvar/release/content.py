"""A release's counts at every level, and the hashes that name its content."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dpvar.arrays import Keys
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import ExpandedSpec
from dpvar.spec.release import ReleaseSpec


def text_keys(texts: Iterable[str]) -> Keys:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def new_release(
    spec: ReleaseSpec,
    mechanism: ExpandedSpec,
    schema: Schema,
    tree: Tree,
    leaves: Histograms,
    geographies: pa.Table | None = None,
) -> Release:
    """A whole release, not yet checked against its mechanism."""
    release = Release(
        spec=spec.model_copy(update={"counts": None, "geographies": None}),
        mechanism=mechanism,
        schema=schema,
        tree=tree,
        node_keys=tuple(text_keys(ids.to_pylist()) for ids in tree.ids),
        counts=(),
        geographies=pa.table({}) if geographies is None else geographies,
        content_hash="",
    )
    return with_leaves(release, leaves)


def with_leaves(release: Release, leaves: Histograms) -> Release:
    """The same geography, schema and mechanism, with other counts."""
    counts = [leaves]
    for starts in reversed(release.tree.child_starts):
        counts.insert(0, counts[0].add_up(starts, release.schema.size))
    return replace(release, counts=tuple(counts), content_hash=_content_hash(release, leaves))


def _content_hash(release: Release, leaves: Histograms) -> str:
    labels = sorted((axis.name, sorted(axis.categories)) for axis in release.schema.attributes)
    labels += [("", sorted(release.schema.variables))] * bool(release.schema.variables)
    canonical = Histograms(leaves.starts, release.schema.canonical_rank[leaves.cells], leaves.values).sorted()
    digest = hashlib.sha256(json.dumps([release.tree.levels, labels, *sorted(release.schema.sums)]).encode())
    digest.update(release.node_keys[-1].astype("<u8").data)
    digest.update(canonical.starts.astype("<i8").data)
    digest.update(canonical.cells.astype("<i4").data)
    digest.update((canonical.values + 0.0).astype("<f8").data)  # Adding zero turns -0.0 into 0.0.
    return digest.hexdigest()
