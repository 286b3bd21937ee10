"""Small releases built from arrays, and replicates read back as arrays."""

import numpy as np
import pyarrow as pa

from dpvar.assembly import assemble
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.interface import Diagnostics
from dpvar.mechanisms.keys import job_key
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec


def make_release(mechanism, counts, leaves=None, levels=None, attributes=None, columns=None, **spec):
    """A release from `counts`, of shape (leaves, *attribute sizes).

    `leaves` are sorted ids such as "01/001" (default: "000", "001", ... on one level, "place").
    `attributes` maps names to categories (default: a, b, c with categories a0, a1, ...).
    `columns` maps the geography list's other columns to a value for each leaf.
    """
    counts = np.asarray(counts, float)
    leaves = [f"{i:03}" for i in range(len(counts))] if leaves is None else leaves
    codes = [leaf.split("/") for leaf in leaves]
    if levels is None:
        levels = ["place"] if len(codes[0]) == 1 else ["state", "county", "tract", "block"][: len(codes[0])]
    if attributes is None:
        attributes = {
            n: [f"{n}{i}" for i in range(size)] for n, size in zip("abcdef", counts.shape[1:], strict=False)
        }
    axes = [{"name": name, "categories": list(labels)} for name, labels in attributes.items()]
    return assemble(
        parse(
            ReleaseSpec,
            {"levels": levels, "attributes": axes, "mechanism": mechanism, "test_data": True, **spec},
        ),
        Schema(tuple(Attribute(name, tuple(labels)) for name, labels in attributes.items())),
        Tree.from_leaves(pa.table({level: [code[i] for code in codes] for i, level in enumerate(levels)})),
        Histograms.from_matrix(counts.reshape(len(counts), -1)),
        pa.table({name: [str(value) for value in values] for name, values in (columns or {}).items()}),
        (),
    )


def replicates_of(release, replicates, seed=1, solver="auto", needed=None, tally=None):
    """By depth: an array of shape (replicates, nodes, cells). `replicates` is a number or a range."""
    tree, cells = release.tree, release.schema.size
    span = range(replicates) if isinstance(replicates, int) else replicates
    needed = needed or {depth: np.arange(tree.size(depth)) for depth in range(tree.leaf_depth + 1)}
    tables = {depth: np.full((len(span), len(nodes), cells), np.nan) for depth, nodes in needed.items()}
    key = job_key(seed, "bootstrap", release)
    for block in build_mechanism(release, solver).run(key, span, needed, tally or Diagnostics()):
        place = np.ix_(
            np.array(block.replicates) - span.start, np.searchsorted(needed[block.depth], block.nodes)
        )
        assert np.isnan(tables[block.depth][place]).all(), "a node came twice"
        tables[block.depth][place] = block.histograms.dense(cells).reshape(-1, len(block.nodes), cells)
    assert not any(np.isnan(table).any() for table in tables.values()), "a node never came"
    return tables
