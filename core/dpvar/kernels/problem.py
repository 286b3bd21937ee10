"""A level's families, and one parent's problem as both solvers take it. This alone needs no numba.

A *term* is a margin in one role. Terms are numbered with the measurements first, then the constraints,
then margins that only the rounder uses. Their rows are numbered in one sequence, term after term.
Tables have a column for each child, padded with zeros to a multiple of the lanes' width.
"""

from typing import NamedTuple

from dpvar.arrays import Bools, Floats, Ints, Keys

GRID = 1024
"""Both solvers' answers are snapped to multiples of 1/GRID before rounding, so residue decides no tie.

A power of two, because a fraction such as 1/16 would lie exactly between two multiples of 1/1000.
"""

HOLD = 0.01
"""How far a later least-squares pass may move an earlier pass's answers."""

LAPLACE, GEOMETRIC, GAUSSIAN, DISCRETE_GAUSSIAN = range(4)

ALIAS_BITS = 16
"""An alias table's entry has its alias in the low bits, and above them the chance of not taking it."""


class Layout(NamedTuple):
    """What all the problems of one level share."""

    measurements: int
    """The number of measurement terms. The last one is the detailed histogram."""
    constraints: int
    """The number of constraint terms. The first one is the total."""
    passes: Ints
    """The least-squares pass of each measurement, never falling."""
    rounding_costs: Ints
    """For the 2020 rounder, of shape (passes, terms + 1): how often each term counts, then the detail."""
    chain: Ints
    """The terms that rounding involves, from coarse to fine; empty if they are not nested."""
    nonnegative: bool
    integer: bool
    kernel_fits: bool
    """Whether the kernel knows these least-squares passes."""
    hold: float
    slack: float
    """How much the constraints' residuals may add up to."""
    vast: bool = False
    """Millions of variables under thousands of invariants are solved less finely, and more stiffly."""


class Level(NamedTuple):
    """What is measured and constrained at the nodes of one level."""

    labels: Ints
    """Of shape (margins, cells): a cell's row in a margin, named by the least canonical rank in that row."""
    margin: Ints
    """Each term's margin."""
    noise: int
    measurement_term: Ints
    """The term of each of the spec's measurements. Those of one margin and pass share a term."""
    measurement_keys: Keys
    scale: Floats
    """Of shape (budget classes, the spec's measurements)."""
    weight: Floats
    """Like `scale`."""
    aliases: Keys
    """The alias tables of the noises that have one, end to end. Equal noises share one."""
    alias_spans: Ints
    """Like `scale`, with a last axis for where its table starts and its length."""
    invariant: Bools
    """Whether each constraint is an invariant."""
    bound_column: Ints
    """Of shape (constraints, cells), or with no cells: the column of `lower` and `upper`, or -1."""
    lower: Floats
    """Of shape (nodes, bounds)."""
    upper: Floats
    budget_class: Ints
    """Each node's row of `scale`."""
    node_keys: Keys
    starts: Ints
    """With `cells` and `values`: the input's histograms at this level."""
    cells: Ints
    values: Floats
    held_starts: Ints
    """With `held_cells` and `held_values`: the histograms that invariants are read from."""
    held_cells: Ints
    held_values: Floats


class Families(NamedTuple):
    """Parents to split, each in one replicate. Family f's cells are at `starts[f]:starts[f + 1]`."""

    are_roots: bool
    replicate: Ints
    first_child: Ints
    children: Ints
    starts: Ints
    cells: Ints
    values: Floats


class NodeProblem(NamedTuple):
    children: int
    is_root: bool
    """A root is a single child with no parent to add up to."""
    parent: Floats
    """The parent's counts, of shape (cells,). Only the cells that have a variable are here."""
    rows: Ints
    """The row that each cell adds to in each term, of shape (terms, cells)."""
    row_starts: Ints
    """Where each term's rows start, of shape (terms + 1,)."""
    weight: Floats
    """One over the noise's variance, of shape (measurements, columns)."""
    noisy: Floats
    """The noisy answers, of shape (the measurements' rows, columns)."""
    lower: Floats
    """Of shape (the constraints' rows, columns), so row r is at r - len(noisy). May be -inf."""
    upper: Floats
    """Like `lower`. May be inf."""
