"""Numbers that differ by group and by geography, such as the scale of a cell's noise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dpvar.arrays import Floats, Ints, offsets
from dpvar.effort import check_memory
from dpvar.errors import InputError, suggestion
from dpvar.keys import column_key
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


@dataclass(frozen=True, eq=False)
class LeafKinds:
    """Leaves of one kind have the same numbers. A *table* has the shape (kinds, cells)."""

    release: Release
    of_leaves: Ints

    @classmethod
    def of(cls, release: Release, given: Mapping[str, Any]) -> Self:
        """As many as the numbers at each place in `given` tell apart."""
        kinds = np.zeros(len(release.counts[-1]), np.int64)
        for name, place in {name: place for place, own in given.items() for name in names_in(own)}.items():
            if name not in release.schema.names:
                codes = _labels(release, name, place).dictionary_encode().indices.to_numpy()
                kinds = np.unique(kinds * len(kinds) + codes, return_inverse=True)[1]
        return cls(release, kinds)

    def __len__(self) -> int:
        return int(self.of_leaves.max()) + 1

    def table(self, given: float | Mapping[str, Any], place: str, what: str) -> Floats:
        """Over the cells of counts. `what` is the numbers' name in a refusal."""
        shape = len(self), self.release.schema.count_cells
        if not isinstance(given, Mapping):
            return np.broadcast_to(float(given), shape)
        check_memory(32 * shape[0] * shape[1], place, "these numbers", "Give them for fewer geographies.")
        table, firsts = np.empty(shape), np.unique(self.of_leaves, return_index=True)[1]

        def fill(given: float | Mapping[str, Any], kinds: Ints, cells: Ints, place: str) -> None:
            if not isinstance(given, Mapping):
                table[np.ix_(kinds, cells)] = given
                return
            [(name, numbers)], schema = given.items(), self.release.schema
            if is_attribute := name in schema.names:
                margin = schema.margin([name])
                labels = pa.array(margin.axes[0].categories).take(margin.rows[cells])
            else:
                labels = _labels(self.release, name, place).take(firsts[kinds])
            coded = labels.dictionary_encode()
            codes = coded.indices.to_numpy()
            groups = np.split(np.argsort(codes, kind="stable"), offsets(np.bincount(codes))[1:-1])
            for label, own in zip(coded.dictionary.to_pylist(), groups, strict=True):
                if label not in numbers:
                    message = f'there is no {what} for the {name} "{label}". Add it: each {name} needs one.'
                    raise InputError.at(f"{place}.{name}", message)
                some = (kinds, cells[own]) if is_attribute else (kinds[own], cells)
                fill(numbers[label], *some, f"{place}.{name}.{label}")

        fill(given, np.arange(shape[0]), np.arange(shape[1]), place)
        return table

    def at(self, table: np.ndarray, leaves: Ints, histograms: Histograms) -> np.ndarray:
        """Its number for each entry of these leaves' histograms."""
        return np.asarray(table[np.repeat(self.of_leaves[leaves], histograms.lengths), histograms.cells])

    def sums(
        self, table: Floats, depth: int, nodes: Ints, weights: sparse.csr_array, *, listed: bool
    ) -> Floats:
        """Its weighted sums over the leaves of each node, of shape (nodes, answers).

        With `listed`, they are over the cells that the release has a count for, and not all.
        """
        tree = self.release.tree
        leaves = tree.descendants(depth, nodes, tree.leaf_depth)
        starts = offsets(np.diff(tree.descendant_starts(depth, tree.leaf_depth))[nodes])
        if not listed:
            held = sparse.csr_array(
                (np.ones(len(leaves)), self.of_leaves[leaves], starts), (len(nodes), len(table))
            )
            held.sum_duplicates()
            used = np.unique(held.indices)
            return np.asarray(held[:, used] @ (weights @ table[used].T).T)
        own = self.release.counts[-1].take(leaves)
        entries = (self.at(table, leaves, own), own.cells, own.starts[starts])
        return np.asarray((sparse.csr_array(entries, (len(nodes), weights.shape[1])) @ weights.T).toarray())

    def by_cell(self, table: Floats, leaves: Floats, *, listed: bool) -> Floats:
        """Each cell's sum over all leaves, given a weight for each leaf."""
        if not listed:
            return np.asarray(np.bincount(self.of_leaves, leaves, len(table)) @ table)
        own = self.release.counts[-1]
        weighted = self.at(table, np.arange(len(own)), own) * np.repeat(leaves, own.lengths)
        return np.bincount(own.cells, weighted, table.shape[1]).astype(np.float64)


def names_in(given: Any) -> Iterator[str]:
    for name, numbers in given.items() if isinstance(given, Mapping) else ():
        yield name
        for own in numbers.values():
            yield from names_in(own)


def _labels(release: Release, name: str, place: str) -> pa.StringArray:
    """Each leaf's ancestor at a level, or its value in a column of the geography list."""
    tree, columns = release.tree, release.geographies.column_names
    if name in tree.levels[1:]:
        depth, leaves = tree.levels.index(name), np.arange(tree.size(tree.leaf_depth))
        return tree.ids[depth].take(tree.ancestors(tree.leaf_depth, leaves, depth))
    if (key := name if name in columns else column_key(name)) in columns:
        return pc.fill_null(release.geographies[key].cast(pa.string()).combine_chunks(), "")
    hint = suggestion(name, [*release.schema.names, *tree.levels[1:], *columns])
    raise InputError.at(
        place, f'"{name}" is not an attribute, a level or a column of the geography list. {hint}'
    )
