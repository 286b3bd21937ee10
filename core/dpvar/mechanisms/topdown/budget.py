"""Which measurements each node takes, and with how much noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dpvar.arrays import Ints
from dpvar.errors import InputError
from dpvar.mechanisms.noise import Noise, calibrate
from dpvar.release.tree import Tree
from dpvar.spec.base import fraction
from dpvar.spec.topdown import Measurement, TopDownSpec

T = TypeVar("T")
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class LevelNoise:
    """`noises[c][m]` is the noise of `measurements[m]` at a node of budget class c.

    A node's class is the number of levels beneath it whose share it has taken over from an only child.
    """

    measurements: list[Measurement]
    noises: list[list[Noise]]
    budget_class: Ints

    def variances(self) -> np.ndarray:
        """Of shape (classes, measurements)."""
        return np.array([[noise.variance for noise in noises] for noises in self.noises])


def allocate(spec: TopDownSpec, tree: Tree, top: int) -> dict[int, LevelNoise]:
    """The noise at each depth from `top` down."""
    _check_measurements(spec, tree)
    level_shares = _level_shares(spec, tree, top)
    allocation: dict[int, LevelNoise] = {}
    for depth in range(tree.leaf_depth, top - 1, -1):
        level, classes = tree.levels[depth], np.zeros(tree.size(depth), np.int64)
        if spec.move_only_child_share and depth < tree.leaf_depth:
            starts = tree.child_starts[depth]
            classes = np.where(np.diff(starts) == 1, allocation[depth + 1].budget_class[starts[:-1]] + 1, 0)
        shares = _measurement_shares(spec, level)
        taken = [m for m in spec.measurements if shares.get(m.name) or _scale(spec, m, level)]
        noises = [
            [
                Noise(spec.noise, scale)
                if (scale := _scale(spec, m, level))
                else calibrate(spec, shares[m.name] * sum(level_shares[depth : depth + moved + 1]))
                for m in taken
            ]
            for moved in range(classes.max() + 1)
        ]
        allocation[depth] = LevelNoise(taken, noises, classes)
    return dict(sorted(allocation.items()))


def _at(amount: T | Mapping[str, T] | None, level: str) -> T | None:
    return amount.get(level) if isinstance(amount, Mapping) else amount


def _scale(spec: TopDownSpec, measurement: Measurement, level: str) -> float | None:
    return spec.scale if measurement.scale is None else _at(measurement.scale, level)


def _check_measurements(spec: TopDownSpec, tree: Tree) -> None:
    names = set()
    for i, measurement in enumerate(spec.measurements):
        place = f"mechanism.measurements[{i}]"
        if measurement.name in names:
            raise InputError.at(f"{place}.name", f'"{measurement.name}" is used twice. Rename one.')
        names.add(measurement.name)
        for field, amount in (("share", measurement.share), ("scale", measurement.scale)):
            for level in amount if isinstance(amount, Mapping) else ():
                tree.depth(level, f"{place}.{field}")
        if spec.scale is not None and measurement.share is not None:
            raise InputError.at(f"{place}.share", "the mechanism has a `scale` and no budget. Remove one.")
        if spec.move_only_child_share and (spec.scale or measurement.scale):
            message = "a `scale` has no share that could move. Give a budget and shares instead."
            raise InputError.at("mechanism.move_only_child_share", message)
        unstated = measurement.share is None and measurement.scale is None
        if unstated and spec.scale is None and len(spec.measurements) > 1:
            raise InputError.at(f"{place}.share", "this field is required. Give a `share` or a `scale`.")


def _measurement_shares(spec: TopDownSpec, level: str) -> dict[str, float]:
    budgeted = [m for m in spec.measurements if spec.scale is None and m.scale is None]
    shares = {m.name: 1.0 if m.share is None else fraction(_at(m.share, level) or 0) for m in budgeted}
    _check_sum(sum(shares.values()), "mechanism.measurements", f"the shares at level {level}")
    return shares


def _level_shares(spec: TopDownSpec, tree: Tree, top: int) -> list[float]:
    place = "mechanism.level_shares"
    if spec.level_shares is None:
        return [1 / len(tree.levels)] * len(tree.levels)
    if not spec.needs_budget():
        raise InputError.at(place, "every measurement has a `scale`, so there is no budget. Remove this.")
    for level in spec.level_shares:
        tree.depth(level, place)
    shares = [fraction(spec.level_shares.get(level, 0)) for level in tree.levels]
    for level, share in zip(tree.levels[top:], shares[top:], strict=True):
        if share == 0:
            raise InputError.at(place, f'level "{level}" has no share. Give it one above 0.')
    _check_sum(sum(shares), place, "the shares")
    return shares


def _check_sum(total: float, place: str, subject: str) -> None:
    if total > 1 + _ROUNDING:
        raise InputError.at(place, f"{subject} add up to {total:.6g}. Lower them to add up to at most 1.")
