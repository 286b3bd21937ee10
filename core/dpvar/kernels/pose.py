"""Step A: the noisy measurements and the constraints of one family of children."""

import numpy as np

from dpvar.arrays import Floats, Indices, Ints
from dpvar.kernels.draws import branch, draw, look_up, tail_offset
from dpvar.kernels.jit import compiled, loop
from dpvar.kernels.lanes import WIDTH, pick
from dpvar.kernels.problem import Layout, Level, NodeProblem


@compiled
def pose(
    layout: Layout,
    level: Level,
    key: np.uint64,
    first: int,
    children: int,
    is_root: bool,
    cells: Ints,
    parent: Floats,
    slots: Ints,
) -> NodeProblem:
    """The problem of the nodes `first` to `first + children - 1`, over `cells`, in the replicate keyed `key`.

    `slots` is scratch space with an entry for each cell of the schema. It holds -1 before and after.
    """
    terms, columns = len(level.margin), -(-children // WIDTH) * WIDTH
    rows = np.empty((terms, len(cells)), np.int64)
    row_starts = np.zeros(terms + 1, np.int64)
    witness = np.empty(terms * len(cells) + 1, np.uint32)
    _number_rows(level, cells, slots, rows, row_starts, witness)
    measured = row_starts[layout.measurements]
    constrained = row_starts[layout.measurements + layout.constraints] - measured
    problem = NodeProblem(
        children,
        is_root,
        parent,
        rows,
        row_starts,
        np.zeros((layout.measurements, columns)),
        np.zeros((measured, columns)),
        np.zeros((constrained, columns)),
        np.zeros((constrained, columns)),
    )
    own, held = (
        (level.starts, level.cells, level.values),
        (level.held_starts, level.held_cells, level.held_values),
    )
    for term in range(layout.measurements):
        _add_exact_answers(level, own, problem, term, first, witness, slots, problem.noisy, 0)
    _add_noise(
        level, problem, key, first, witness, np.empty((5, children), np.int64), np.empty((3, children))
    )
    for constraint in range(layout.constraints):
        term = layout.measurements + constraint
        if level.invariant[constraint]:
            _add_exact_answers(level, held, problem, term, first, witness, slots, problem.lower, measured)
        _set_limits(level, problem, term, constraint, first, witness)
    return problem


@loop
def _number_rows(
    level: Level, cells: Ints, slots: Ints, rows: Ints, row_starts: Ints, witness: Indices
) -> None:
    """Numbers the rows that hold a variable, and notes one cell of each in `witness`."""
    count = 0
    for term in range(len(level.margin)):
        labels = level.labels[level.margin[term]]
        for i in range(len(cells)):
            label = np.uint32(labels[np.uint32(cells[i])])
            is_new, witness[np.uint64(count)] = slots[label] < 0, cells[i]
            rows[term, i] = slots[label] = pick(is_new, count, slots[label])
            count += is_new
        row_starts[term + 1] = count
        for row in range(row_starts[term], count):
            slots[np.uint32(labels[witness[np.uint64(row)]])] = -1


@loop
def _add_exact_answers(
    level: Level,
    histograms: tuple[Ints, Ints, Floats],
    problem: NodeProblem,
    term: int,
    first: int,
    witness: Indices,
    slots: Ints,
    out: Floats,
    shift: int,
) -> None:
    starts, cells, values = histograms
    # An input cell counts towards its row even where this replicate's parent has lost that cell.
    labels = level.labels[level.margin[term]]
    for row in range(problem.row_starts[term], problem.row_starts[term + 1]):
        slots[np.uint32(labels[witness[np.uint64(row)]])] = row - shift
    for j in range(problem.children):
        for entry in range(np.uint64(starts[first + j]), np.uint64(starts[first + j + 1])):
            slot = slots[np.uint32(labels[np.uint32(cells[entry])])]
            if slot >= 0:
                out[slot, j] += values[entry]
    for row in range(problem.row_starts[term], problem.row_starts[term + 1]):
        slots[np.uint32(labels[witness[np.uint64(row)]])] = -1


@loop
def _add_noise(
    level: Level,
    problem: NodeProblem,
    key: np.uint64,
    first: int,
    witness: Indices,
    whole: Ints,
    real: Floats,
) -> None:
    """Measurements that share a term are replaced by their weighted mean, which has the same optimum.

    `whole` and `real` are scratch space, with a column for each child.
    """
    noisy, weight, count = problem.noisy, problem.weight, len(level.measurement_term)
    node_keys, streams, starts, lengths, bits = whole[0], whole[1], whole[2], whole[3], whole[4]
    parts, scales, offsets = real[0], real[1], real[2]
    for j in range(problem.children):
        node_keys[j] = branch(key, level.node_keys[first + j])
        for m in range(count):
            weight[level.measurement_term[m], j] += level.weight[level.budget_class[first + j], m]
    for m in range(count):
        term, known, offset, is_alike = level.measurement_term[m], -1, 0.0, True
        for j in range(problem.children):
            budget = level.budget_class[first + j]
            starts[j], lengths[j] = level.alias_spans[budget, m, 0], level.alias_spans[budget, m, 1]
            streams[j] = branch(np.uint64(node_keys[j]), level.measurement_keys[m])
            parts[j], scales[j] = level.weight[budget, m] / weight[term, j], level.scale[budget, m]
            if lengths[j] == 0 and budget != known:
                known, offset = budget, tail_offset(scales[j])
            offsets[j] = offset
            is_alike &= budget == level.budget_class[first]
        labels, rows = (
            level.labels[level.margin[term]],
            range(problem.row_starts[term], problem.row_starts[term + 1]),
        )
        if is_alike and lengths[0]:
            start, length, part = starts[0], lengths[0], parts[0]
            for row in rows:
                label = labels[witness[row]]
                for j in range(problem.children):
                    bits[j] = branch(np.uint64(streams[j]), label)
                answers = noisy[row]
                for j in range(problem.children):
                    answers[j] += part * look_up(level.aliases, start, length, np.uint64(bits[j]))
            continue
        for row in rows:
            label, answers = labels[witness[row]], noisy[row]
            for j in range(problem.children):
                own = branch(np.uint64(streams[j]), label)
                if lengths[j]:
                    answers[j] += parts[j] * look_up(level.aliases, starts[j], lengths[j], own)
                else:
                    answers[j] += parts[j] * draw(level.noise, own, scales[j], offsets[j])


@loop
def _set_limits(
    level: Level, problem: NodeProblem, term: int, constraint: int, first: int, witness: Indices
) -> None:
    for row in range(problem.row_starts[term], problem.row_starts[term + 1]):
        r = row - len(problem.noisy)
        column = level.bound_column[constraint, witness[row]] if level.bound_column.shape[1] else -1
        for j in range(problem.children):
            if level.invariant[constraint]:  # The input meets its bounds, so an invariant implies them.
                problem.upper[r, j] = problem.lower[r, j]
            elif column >= 0:
                problem.lower[r, j] = level.lower[first + j, column]
                problem.upper[r, j] = level.upper[first + j, column]
            else:
                problem.lower[r, j], problem.upper[r, j] = -np.inf, np.inf
