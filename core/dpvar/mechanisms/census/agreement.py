"""Whether tables that were uploaded together can be of the same people.

Two sets of lines are compared through the Bureau's cells that they share. A line cannot hold more than the
other set's lines that it touches, nor can a group of lines that are linked in that way.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, one_hot
from dpvar.errors import InputError
from dpvar.mechanisms.census.published import Layer
from dpvar.mechanisms.census.upload import Upload
from dpvar.release.model import Release


def check_agreement(release: Release, upload: Upload, possible: Bools) -> None:
    """`possible` marks the production's cells that can hold anyone."""
    if not upload.layers:
        return
    cells = np.unique(upload.cell_map[upload.cell_map >= 0])
    labels = np.where(upload.cell_map < 0, len(cells), np.searchsorted(cells, upload.cell_map))
    names = [release.schema.labels(cell).get("variable", "the first table") for cell in cells.tolist()]
    values = sparse.csr_array(upload.counts.matrix(upload.cells)[:, cells])
    layers = [Layer(labels, upload.layers[0].of_leaves, values, names), *upload.layers]
    keys = np.zeros(len(labels), np.uint64)
    for layer in layers:
        keys = keys * np.uint64(1_000_003) + layer.labels.astype(np.uint64)
    distinct = np.flatnonzero(possible)[np.unique(keys[possible], return_index=True)[1]]
    for first, second in combinations(layers, 2):
        touches = np.zeros((first.size, second.size), bool)
        touches[first.labels[distinct], second.labels[distinct]] = True
        for inner, outer, own in ((first, second, touches), (second, first, touches.T)):
            for some, others in _bounded(own):
                excess = (inner.values @ some - outer.values @ others).tocoo()
                for i in np.flatnonzero(excess.data > 1e-6)[:1].tolist():
                    these, those = (
                        _named(layer, sums[:, [excess.col[i]]].toarray().ravel() > 0)
                        for layer, sums in ((inner, some), (outer, others))
                    )
                    message = (
                        f"{these} counts {excess.data[i]:,.0f} more than {those} allows. Are the tables from "
                        "one census, and unedited?"
                    )
                    raise InputError.at(f"counts, geography {release.tree.ids[-1][excess.row[i]]}", message)


def _bounded(touches: Bools) -> Iterator[tuple[sparse.csr_array, sparse.csr_array]]:
    """Sums of the rows' lines, as columns, and the sums of the columns' lines that hold them.

    The last row and column stand for everyone else, whose number is unknown.
    """
    inside = np.flatnonzero(~touches[:-1, -1])
    lines, shared = one_hot(inside, len(touches) - 1).T, sparse.csr_array(touches[inside, :-1].T, dtype=float)
    yield lines, shared
    count, groups = sparse.csgraph.connected_components(shared.T @ shared, directed=False)
    yield lines @ one_hot(groups, count), sparse.csr_array(shared @ one_hot(groups, count) > 0, dtype=float)


def _named(layer: Layer, chosen: Bools) -> str:
    first, *others = dict.fromkeys(np.array(layer.names)[chosen].tolist() or ["the census"])
    return f"the sum of {first} to {others[-1]}" if others else str(first)
