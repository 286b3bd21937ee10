"""Steps A to C for many parents in a row, without returning to Python."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import boolean, int64, uint64

from dpvar.arrays import Floats, Ints, Keys
from dpvar.kernels.draws import branch
from dpvar.kernels.jit import as_step, compiled
from dpvar.kernels.parts import (
    HISTOGRAMS,
    INTS,
    LAYOUT,
    LEAST_SQUARES,
    LEVEL,
    POSE,
    ROUNDING,
    Part,
    call_least_squares,
    call_pose,
    call_rounding,
    record,
    several,
    share_compiling,
)
from dpvar.kernels.problem import Families, Layout, Level

NEGLIGIBLE = 1e-9
"""A fractional count this small is a solver's residue, and gets no variable in the level below."""


class Output(NamedTuple):
    """The children's histograms as compressed rows, with room for every variable."""

    starts: Ints
    cells: Ints
    values: Floats


@compiled
def family_keys(
    key: np.uint64, replicate: int, node_keys: Keys, first_child: int
) -> tuple[np.uint64, np.uint64]:
    """The keys for a family's noise and for its ties."""
    replicate_key = branch(key, replicate)
    return replicate_key, branch(branch(replicate_key, node_keys[first_child]), 0)


@compiled
def append(out: Output, row: int, cells: Ints, table: Floats, children: int, sparse: bool) -> int:
    """Writes the columns of `table` as the rows from `row` on. Returns the next row."""
    end = out.starts[row]
    for j in range(children):
        for i in range(len(cells)):
            out.cells[end], out.values[end] = cells[i], table[i, j]
            end += table[i, j] > NEGLIGIBLE or not sparse
        out.starts[row + j + 1] = end
    return row + children


_family_keys, _append = as_step(family_keys), as_step(append)


@compiled
def walk(
    addresses: tuple[int, int, int],
    layout: Layout,
    level: Level,
    key: np.uint64,
    families: Families,
    use_kernel: bool,
    family: int,
    out: Output,
    row: int,
    slots: Ints,
) -> tuple[int, int, int]:
    """Splits parents from `family` on, writing from `row` on, and stops at one that needs HiGHS.

    Returns the family and the row at which it stopped, and the number of problems that it solved.
    """
    solved = 0
    while family < len(families.children):
        cells = families.cells[families.starts[family] : families.starts[family + 1]]
        parent = families.values[families.starts[family] : families.starts[family + 1]]
        first, children = families.first_child[family], families.children[family]
        if len(cells) == 0 or (children == 1 and not families.are_roots):
            table = np.empty((len(cells), 1))
            for i in range(len(cells)):
                table[i, 0] = parent[i]
        elif use_kernel:
            noise_key, tie_key = _family_keys(key, families.replicate[family], level.node_keys, first)
            problem = call_pose(
                addresses[0],
                (layout, level, noise_key, first, children, families.are_roots, cells, parent, slots),
            )
            table, sweeps = call_least_squares(addresses[1], (layout, problem))
            done = sweeps >= 0
            if done and layout.integer:
                table, done = call_rounding(addresses[2], (layout, problem, table, tie_key))
            if not done:
                break
            solved += 1
        else:
            break
        row = _append(out, row, cells, table, children, layout.nonnegative)
        family += 1
    return family, row, solved


@cache
def step_addresses() -> tuple[int, int, int]:
    """The first argument of `walk`. Everything is compiled when this returns."""
    families = record(Families, boolean, INTS, INTS, INTS, *HISTOGRAMS)
    counts, output = several(int64, int64, int64), record(Output, *HISTOGRAMS)
    whole = Part(walk, counts, (counts, LAYOUT, LEVEL, uint64, families, boolean, int64, output, int64, INTS))
    share_compiling([LEAST_SQUARES, ROUNDING, POSE, whole])
    return POSE.load(), LEAST_SQUARES.load(), ROUNDING.load()
