"""Ways to split a test's cases between `make test` and `make test-slow`, which together run them all."""

import itertools

import pytest


def _case(case, *, quick):
    values = case if isinstance(case, tuple) else (case,)
    return pytest.param(*values, marks=() if quick else pytest.mark.slow)


def first_quick(cases):
    return [_case(case, quick=i == 0) for i, case in enumerate(cases)]


def each_once(first, second):
    """Every pair. The quick ones are as few as hold each value of both lists."""
    quick = {(i % len(first), i % len(second)) for i in range(max(len(first), len(second)))}
    pairs = itertools.product(range(len(first)), range(len(second)))
    return [_case((first[i], second[j]), quick=(i, j) in quick) for i, j in pairs]
