"""Matching what a person types against geographies' names."""

import difflib
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints

_MOST_WORDS, _MOST_LETTERS, _MOST_CANDIDATES = 12, 1000, 500


def folded(texts: pa.Array) -> pa.Array:
    """In lower case, without accents, apostrophes or full stops, and with one space around each word."""
    plain = pc.utf8_lower(pc.utf8_normalize(texts.fill_null(""), "NFKD"))
    plain = pc.replace_substring_regex(plain, "[\u0300-\u036f'\u2019.]", "")
    return pc.replace_substring_regex(pc.binary_join_element_wise(" ", plain, " ", ""), r"[^\pL\pN\pM]+", " ")


def words_of(text: str) -> list[str]:
    return list(_words(text[:_MOST_LETTERS]))


@lru_cache(maxsize=64)
def _words(text: str) -> tuple[str, ...]:
    """Each level asks again, and Arrow takes milliseconds to compile the pattern for letters."""
    return tuple(folded(pa.array([text.encode(errors="replace").decode()]))[0].as_py().split()[:_MOST_WORDS])


@dataclass(frozen=True, eq=False)
class Searchable:
    """The nodes of one level."""

    names: pa.Array
    """Folded."""
    codes: pa.Array
    """Each one's id and geoid, folded, with a slash between."""

    @classmethod
    def of(cls, names: pa.Array, ids: pa.Array, geoids: pa.Array) -> Self:
        return cls(folded(names), pc.binary_join_element_wise(folded(ids), folded(geoids), "/"))

    def named(self, word: str, rows: Ints | None = None) -> Bools:
        return _has(self.names if rows is None else self.names.take(rows), word)

    def name_ranks(self, words: list[str], rows: Ints) -> Ints:
        """0 for the whole name, 1 for its first word, 2 for the start of a word, and 3 for the rest."""
        names = self.names.take(rows)
        whole, first = pc.equal(names, f" {' '.join(words)} "), pc.starts_with(names, f" {words[0]} ")
        return np.select([_mask(whole), _mask(first), _has(names, f" {words[0]}")], range(3), 3)

    def coded(self, words: list[str]) -> tuple[Ints, Ints]:
        """The nodes with the words in their codes, and their ranks: 0 for a whole id or geoid, and else 4."""
        phrase = " ".join(words) or "?"
        rows = np.flatnonzero(_has(self.codes, phrase))
        codes = self.codes.take(rows)
        whole = _mask(pc.starts_with(codes, f" {phrase} /")) | _mask(pc.ends_with(codes, f"/ {phrase} "))
        return rows, np.where(whole, 0, 4)

    def nearest(self, words: list[str]) -> Ints:
        """For a misspelt name: the nearest among some that begin alike."""
        phrase = f" {' '.join(words)} "
        rows = np.flatnonzero(_mask(pc.starts_with(self.names, phrase[:3])))[:_MOST_CANDIDATES]
        names = self.names.take(rows).to_pylist()
        return rows[[names.index(name) for name in difflib.get_close_matches(phrase, names, 1, 0.75)]]


def _has(texts: pa.Array, part: str) -> Bools:
    return _mask(pc.match_substring(texts, part))


def _mask(found: pa.Array) -> Bools:
    return np.array(found.to_numpy(zero_copy_only=False))
