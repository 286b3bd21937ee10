"""The leaves of a spine: an upload's own, those drawn within them, and those drawn around them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from dpvar.arrays import Floats, Ints, offsets, sums_by
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import BLOCK

TYPICAL_PEOPLE = {
    "state": const.PEOPLE_PER_STATE,
    "county": const.PEOPLE_PER_COUNTY,
    "tract": const.PEOPLE_PER_TRACT,
    "block_group": const.PEOPLE_PER_BLOCK_GROUP,
    "block": const.PEOPLE_PER_BLOCK,
}


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each field has a value for each piece. Labels need only tell siblings apart."""

    leaf: Ints
    """The upload's leaf that it is part of, or -1 if it is drawn around the upload."""
    like: Ints
    """A leaf beside it. What is drawn around the upload is like the uploaded part of their parent."""
    people: Floats
    """About how many it holds. A leaf's counts are shared among its pieces in these proportions."""
    floor: Ints
    """The census depth of the geography that it is. Nothing beneath that is solved."""
    state: Ints
    county: Ints
    tract: Ints
    block_group: Ints
    place: Ints
    school_district: Ints
    tribal_area: Ints
    """0 for none."""
    order: Floats
    """Its place in the order of block codes."""

    def __len__(self) -> int:
        return len(self.leaf)

    @classmethod
    def of(cls, count: int, **given: Any) -> Self:
        """A value that is left out is 0, and a single value goes to every piece."""
        return cls(**_columns(count, {field.name: given.get(field.name, 0) for field in fields(cls)}))

    @classmethod
    def joined(cls, parts: Sequence["Pieces"]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def but(self, **changes: Any) -> Self:
        return replace(self, **_columns(len(self), changes))

    def repeated(self, times: Ints) -> Self:
        return self.take(np.repeat(np.arange(len(self)), times))


def _columns(count: int, values: dict[str, Any]) -> dict[str, Any]:
    columns = {
        name: np.empty(count, np.float64 if Pieces.__annotations__[name] is Floats else np.int64)
        for name in values
    }
    for name, column in columns.items():
        column[:] = values[name]
    return columns


def scaled(rng: np.random.Generator, typical: Floats | float, spread: float, count: int) -> Floats:
    """Log-normal sizes whose mean is `typical`."""
    return np.asarray(typical * rng.lognormal(-(spread**2) / 2, spread, count))


def ranks(times: Ints) -> Ints:
    """0, 1, ... within each of several runs of these lengths."""
    starts = offsets(times)
    return np.asarray(np.arange(starts[-1]) - np.repeat(starts[:-1], times))


def divided(rng: np.random.Generator, pieces: Pieces, times: Ints, spread: float) -> Pieces:
    """Each piece in that many parts, of log-normal sizes that add up to its own."""
    owners = np.repeat(np.arange(len(pieces)), times)
    sizes = rng.lognormal(0, spread, len(owners))
    parts = pieces.take(owners)
    return replace(parts, people=parts.people * sizes / sums_by(owners, sizes)[owners])


def block_numbers(rng: np.random.Generator, people: Floats) -> Ints:
    expected = people / const.PEOPLE_PER_BLOCK * rng.lognormal(0, const.BLOCK_NUMBER_SPREAD, len(people))
    return np.maximum(np.rint(expected), 1).astype(np.int64)


def blocks_of(rng: np.random.Generator, pieces: Pieces, times: Ints, extent: Floats | float = 0.4) -> Pieces:
    """Each piece as that many blocks, whose `order` runs on from its own over `extent`."""
    blocks = divided(rng, pieces, times, const.BLOCK_SIZE_SPREAD)
    steps = np.repeat(extent / np.maximum(times, 1), times)
    return replace(blocks, floor=np.full(len(blocks), BLOCK), order=blocks.order + ranks(times) * steps)
