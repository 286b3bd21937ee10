"""Holds the release to the totals that its invariants declare."""

import math
from collections.abc import Iterator
from itertools import islice

from dpvar.errors import InputError, Problem, suggestion
from dpvar.release.model import CountTree
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.topdown import Invariant, TopDownSpec


def check_declared_totals(spec: TopDownSpec, table: CountTree) -> None:
    problems = (
        problem
        for i, invariant in enumerate(spec.invariants)
        for problem in _mismatches(invariant, table, f"mechanism.invariants[{i}].value")
    )
    if table.has_counts and (found := list(islice(problems, MAX_PROBLEMS))):
        raise InputError(*found)


def _mismatches(invariant: Invariant, table: CountTree, place: str) -> Iterator[Problem]:
    if (declared := invariant.value) is None:
        return
    level, depth = invariant.level, table.tree.depth(invariant.level, place)
    sums = table.counts[depth].matrix(table.schema.size).sum(axis=1)
    totals = dict(zip(table.tree.ids[depth].to_pylist(), sums.tolist(), strict=True))
    if not isinstance(declared, dict):
        if len(totals) > 1:
            example = f'{{"{next(iter(totals))}": {declared:.15g}}}'
            yield Problem(
                place, f"{level} has {len(totals):,} geographies. Give totals by id, as in {example}."
            )
            return
        declared = dict.fromkeys(totals, declared)
    for name, total in declared.items():
        if name not in totals:
            yield Problem(place, f'"{name}" is not the id of a {level}. {suggestion(name, totals)}')
        elif not math.isclose(totals[name], total, rel_tol=1e-12, abs_tol=0.01):
            yield Problem(
                place,
                f'the counts of "{name}" add up to {totals[name]:,.15g}, but its total is declared to be '
                f"{total:,.15g}. Look for missing or repeated rows, or correct the total.",
            )
