"""Published lines that overlap those which a completion keeps exactly. What it draws is fitted to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, batches, offsets, one_hot
from dpvar.census.variables import DEFINED_TABLES, Line, finest_lines
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.shares import Entries, Lists
from dpvar.mechanisms.census.shown import members_of

_SLOTS_AT_ONCE = 2**25
_UNITS = (256, 16, 1)
"""A large count is moved first in units of this many people. Each later pass only mends what that left."""
_UNITS_TO_MEND = 64


@dataclass(frozen=True, eq=False)
class Layer:
    """Lines that do not overlap, for geographies that are runs of leaves."""

    labels: Ints
    """The line that each cell is in. The last, which has no values, is for the cells in no other."""
    of_leaves: Ints
    values: sparse.csr_array
    """Of shape (geographies, lines but the last)."""
    names: Sequence[str] = ()
    """Of those lines, until they are joined."""

    @property
    def size(self) -> int:
        return int(self.values.shape[1]) + 1

    def part(self, leaves: slice) -> Self:
        own = self.of_leaves[leaves]
        return replace(self, of_leaves=own - own[0], values=self.values[own[0] : own[-1] + 1])

    def on_classes(self, classes: Ints, firsts: Ints) -> Self:
        """For classes of its cells, of which `firsts` are one each. Lines that share a class are joined."""
        labels, pairs = self.labels[firsts], np.zeros((self.size, self.size), bool)
        differs = self.labels != (theirs := labels[classes])
        pairs[self.labels[differs], theirs[differs]] = True
        count, joined = sparse.csgraph.connected_components(sparse.csr_array(pairs), directed=False)
        joined = (joined - joined[-1] - 1) % count
        values = self.values @ one_hot(joined[:-1], count)
        return replace(self, labels=joined[labels], values=sparse.csr_array(values[:, :-1]), names=())

    def follows_from(self, labels: Ints) -> bool:
        """Whether cells with one of these labels are in one line."""
        lines = np.zeros(labels.max() + 1, self.labels.dtype)
        lines[labels] = self.labels
        return bool(np.array_equal(lines[labels], self.labels))


def layers_of(
    production: Production, lines: Sequence[Line], of_leaves: Ints, values: sparse.csr_array
) -> list[Layer]:
    """`values` has shape (geographies, lines). A sum of other lines adds nothing, and is left out."""
    given = {(line.table, line.number) for line in lines}
    families: dict[str, list[int]] = {}
    for i, line in enumerate(lines):
        table = DEFINED_TABLES[line.table]
        if line.number not in table.sums or any(
            (line.table, n) not in given for n in finest_lines(table, line.number)
        ):
            families.setdefault(table.base or line.table, []).append(i)
    found, columns = [], sparse.csc_array(values)
    for numbers in families.values():
        members, layers = members_of(production, [lines[i] for i in numbers]), list[tuple[Ints, list[int]]]()
        for number, cells in zip(numbers, np.split(members.indices, members.indptr[1:-1]), strict=True):
            layer = next((own for own in layers if (own[0][cells] < 0).all()), None)
            if layer is None:
                layers.append(layer := (np.full(members.shape[1], -1, np.int16), []))
            layer[0][cells] = len(layer[1])
            layer[1].append(number)
        found += [
            Layer(
                np.where(labels < 0, len(own), labels),
                of_leaves,
                sparse.csr_array(columns[:, own]),
                [lines[i].name for i in own],
            )
            for labels, own in layers
        ]
    return found


def others_in(layers: Sequence[Layer], outside: Bools, counted: Floats) -> tuple[Floats, Floats]:
    """How many each leaf holds `outside`: at least, and exactly or NaN. Its other cells hold `counted`."""
    least, exactly = np.zeros(len(counted)), np.full(len(counted), np.nan)
    for layer in (own for own in layers if own.values.shape[0] == len(counted)):
        apart = np.bincount(layer.labels[~outside], minlength=layer.size) == 0
        beyond = layer.values.sum(axis=1) - counted
        least = np.maximum.reduce([least, beyond, layer.values @ apart[:-1]])
        exactly = beyond if layer.labels.max() < layer.size - 1 else exactly
    return least, exactly


def telling_layers(layers: Sequence[Layer], parents: Ints) -> list[Layer]:
    """Those that tell apart the classes within a parent class, and that no finer one implies."""
    kept: list[Layer] = []
    for layer in sorted(layers, key=lambda own: (-own.values.shape[0], -own.size)):
        if not any(layer.follows_from(labels) for labels in (parents, *(own.labels for own in kept))):
            kept.append(layer)
    return kept


def fitted(
    rng: np.random.Generator,
    entries: Entries,
    parents: Callable[[Ints, Ints], Ints],
    options: Lists,
    leaves: Ints,
    layers: Sequence[Layer],
) -> Entries:
    """The entries, with people moved within the lists of `options` that `parents(rows, cells)` gives.

    `leaves` has each row's, or -1.
    """
    most = np.inf
    for unit in _UNITS if layers else ():
        if unit == 1 or entries.values.max(initial=0) > unit * _UNITS_TO_MEND:
            unmet = np.append(_unmet(entries.among(leaves), layers), False)[leaves[entries.rows]]
            records = (entries.values // unit).clip(0, most).astype(np.int64) * unmet
            entries, most = (
                _moved(rng, entries, records, unit, parents, options, leaves, layers),
                _UNITS_TO_MEND,
            )
    return entries


def _moved(
    rng: np.random.Generator,
    entries: Entries,
    counts: Ints,
    unit: int,
    parents: Callable[[Ints, Ints], Ints],
    options: Lists,
    leaves: Ints,
    layers: Sequence[Layer],
) -> Entries:
    """Each entry has `counts` records that may move, of `unit` people each."""
    from dpvar.kernels.fit import fit_records

    if not counts.any():
        return entries
    order = np.argsort(leaves[entries.rows], kind="stable")
    firsts = np.searchsorted(leaves[entries.rows[order]], np.arange(len(layers[0].of_leaves) + 1))
    labels = np.column_stack([layer.labels for layer in layers]).astype(np.int16)
    # One line of a block outweighs all of its tract's, or nobody could move once those were met.
    geographies = np.array([layer.values.shape[0] for layer in layers])
    ranks = len(layers) ** np.searchsorted(np.unique(geographies), geographies)
    rest = replace(entries, values=entries.values - counts * unit)
    rest = rest.take(rest.values != 0)
    staying = rest.among(leaves)
    layers = [replace(layer, values=-_gaps(staying, layer) / unit) for layer in layers]
    parts, cuts = [rest], offsets(np.bincount(layers[-1].of_leaves))
    records = np.diff(offsets(counts[order])[firsts[cuts]])
    for span in batches(np.diff(cuts) * sum(layer.size for layer in layers) + 8 * records, _SLOTS_AT_ONCE):
        some = slice(cuts[span.start], cuts[span.stop])
        own = order[firsts[some.start] : firsts[some.stop]]
        rows, chosen = (np.repeat(array[own], counts[own]) for array in (entries.rows, entries.cells))
        homes, lists = leaves[rows] - some.start, (options.starts, options.options, options.weights)
        origins, excess = _published([layer.part(some) for layer in layers], homes)
        fit_records(rng, homes, parents(rows, chosen), chosen, *lists, labels, ranks, origins, excess)
        parts.append(Entries(rows, chosen, np.full(len(rows), float(unit))).added_up())
    return Entries.joined(parts).added_up()


def _gaps(entries: Entries, layer: Layer) -> sparse.csr_array:
    """How many more they have in each line than was published. Their rows are leaves."""
    own = Entries(layer.of_leaves[entries.rows], layer.labels[entries.cells], entries.values)
    counts = own.histograms(layer.values.shape[0], layer.size).matrix(layer.size)[:, :-1]
    return sparse.csr_array(counts - layer.values)


def _unmet(entries: Entries, layers: Sequence[Layer]) -> Bools:
    """The leaves of the largest geographies that have a line to mend. The entries' rows are leaves."""
    widest, off = layers[-1].of_leaves, np.zeros(len(layers[0].of_leaves), bool)
    for layer in layers:
        off |= (abs(_gaps(entries, layer)).sum(axis=1) > 0)[layer.of_leaves]
        if (np.bincount(widest, off) > 0).all():
            break
    return np.asarray((np.bincount(widest, off) > 0)[widest])


def _published(layers: Sequence[Layer], leaves: Ints) -> tuple[Ints, Ints]:
    """Where each leaf's counts start in each layer, and their negatives. `leaves` has each record's."""
    tables = []
    for layer in layers:
        table = np.zeros((layer.values.shape[0], layer.size), np.int32)
        table[:, :-1] = np.rint(layer.values.toarray())
        table[:, -1] = np.bincount(layer.of_leaves[leaves], minlength=len(table)) - table.sum(axis=1)
        tables.append(-table.ravel())
    starts = offsets(np.array([len(table) for table in tables]))
    origins = [start + layer.of_leaves * layer.size for start, layer in zip(starts, layers, strict=False)]
    return np.column_stack(origins).astype(np.int64), np.concatenate(tables)
