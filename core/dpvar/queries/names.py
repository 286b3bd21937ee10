"""Finding geographies by id, by geoid, or by the words of their names."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.effort import checkpoint
from dpvar.errors import suggestion
from dpvar.keys import column_key
from dpvar.queries.search import Searchable, words_of
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.texts import taken

UNKNOWN, AMBIGUOUS = -1, -2

_BLANK = pa.scalar("")
_NAMES_OFFERED = 4
_SUMMARY_LEVEL_PREFIX = "^[0-9A-Z]{7}US"
_CENSUS_CODE_WIDTHS = {"state": 2, "county": 3, "tract": 6, "block_group": 1, "block": 4}


@dataclass(frozen=True, eq=False)
class _Index:
    """The names of one level in sorted order, and the node of each."""

    names: pa.StringArray
    nodes: Ints

    @classmethod
    def of(cls, names: pa.StringArray) -> Self:
        """A blank geoid is no name."""
        order = pc.sort_indices(names)
        order = order.filter(pc.not_equal(names.take(order), ""))
        return cls(names.take(order), order.to_numpy().astype(np.int64))

    def find(self, wanted: pa.StringArray) -> Ints:
        first = pc.search_sorted(self.names, wanted).to_numpy().astype(np.int64)
        matches = pc.search_sorted(self.names, wanted, side="right").to_numpy().astype(np.int64) - first
        found = np.where(matches == 0, UNKNOWN, AMBIGUOUS)
        found[matches == 1] = self.nodes[first[matches == 1]]
        return found

    def find_one(self, name: str) -> int:
        """As `find`, which takes longer to start than this takes."""
        first = bisect_left(self.names, name, key=pa.StringScalar.as_py)
        matches = self.names.slice(first, 2).to_pylist().count(name)
        return int(self.nodes[first]) if matches == 1 else AMBIGUOUS if matches else UNKNOWN


class GeographyNames:
    """A release's ids and geoids. A level is indexed when it is first searched."""

    def __init__(self, tree: Tree, geographies: pa.Table) -> None:
        self._tree = tree
        self._columns = geographies
        self._ids: dict[int, _Index] = {}
        self._geoids: dict[int, _Index | None] = {}
        self._searchables: dict[int, Searchable] = {}
        self._other_names: dict[int, list[pa.StringArray | None]] = {}
        self._name_lists: dict[int, pa.StringArray | None] = {}
        self._geoid_lists: dict[int, pa.StringArray | None] = {}

    def find_at(self, depth: int, names: Sequence[str]) -> Ints:
        """The node of each name at one depth, or `UNKNOWN` or `AMBIGUOUS`."""
        return self.find(names, [depth])[1]

    def find(self, names: Sequence[str], depths: Sequence[int] | None = None) -> tuple[Ints, Ints]:
        """The depth and node of each name. An id wins over a geoid, and a higher level over a lower."""
        if depths and len(names) == 1 and (node := self._id_index(depths[0]).find_one(names[0])) != UNKNOWN:
            return np.array([depths[0]]), np.array([node])
        wanted = pa.array(names, pa.string())
        found_depths, nodes = np.zeros(len(wanted), np.int64), np.full(len(wanted), UNKNOWN)
        for by_geoid in (False, True):
            if by_geoid and (nodes == UNKNOWN).any():
                wanted = _without_prefix(wanted)
            for depth in range(len(self._tree.levels)) if depths is None else depths:
                checkpoint()
                open_ = np.flatnonzero(nodes == UNKNOWN)
                if not len(open_):
                    return found_depths, nodes
                if (index := self._geoid_index(depth) if by_geoid else self._id_index(depth)) is not None:
                    left = wanted if len(open_) == len(wanted) else wanted.take(open_)
                    found_depths[open_], nodes[open_] = depth, index.find(left)
        return found_depths, nodes

    def explain(self, name: str, depth: int | None = None) -> str:
        """Why a name was not found, at `depth` or anywhere, with the remedy."""
        levels = self._tree.levels
        [found_depth], [node] = self.find([name])
        if node == AMBIGUOUS:
            return f'"{name}" is the geoid of several geographies. Use its id.'
        if node != UNKNOWN and depth is not None:
            remedy = f'Set `level` to "{levels[found_depth]}"'
            if found_depth < depth:
                remedy += f", or put it in `within` for every {levels[depth]} inside it"
            return f'"{name}" is at level {levels[found_depth]}, not {levels[depth]}. {remedy}.'
        if name and self.find([f"0{name}"])[1][0] >= 0:
            return f'"{name}" is not a geography, but "0{name}" is. Was a leading zero lost?'
        if named := self._named_like(name, depth):
            return f'"{name}" is not an id or a geoid of this release. Did you mean {" or ".join(named)}?'
        if depth is None:
            depth = min(name.count("/") + 1, self._tree.leaf_depth) if "/" in name else self._tree.leaf_depth
        index = self._id_index(depth)
        near = pc.search_sorted(index.names, pa.scalar(name)).as_py()
        hint = suggestion(name, index.names[max(near - 3, 0) : near + 3].to_pylist())
        return f'"{name}" is not a geography of this release. An id is its codes joined by "/". {hint}'

    def search(self, depth: int, text: str) -> Ints:
        """For each node of a level: how well it matches, from 0 for the best, or -1 if it does not.

        The first word must be in its own name. Later ones may be in those of its ancestors.
        """
        if not (words := words_of(text)):
            return np.full(self._tree.size(depth), -1 if text.strip() else 0)
        level = self._searchable(depth)
        rows = np.flatnonzero(level.named(words[0]))
        for word in words[1:]:
            found = level.named(word, rows)
            for above in range(1, depth):
                found |= self._searchable(above).named(word)[self._tree.ancestors(depth, rows, above)]
            rows = rows[found]
        ranks = np.full(self._tree.size(depth), -1)
        ranks[rows] = level.name_ranks(words, rows)
        coded, code_ranks = level.coded(
            words_of(_without_prefix(pa.array([" ".join(words).upper()]))[0].as_py())
        )
        ranks[coded] = np.where(ranks[coded] < 0, code_ranks, np.minimum(code_ranks, ranks[coded]))
        return ranks

    def _named_like(self, text: str, depth: int | None) -> list[str]:
        """The ids of a few geographies that have this name, or nearly, each with its name."""
        depths = range(1, len(self._tree.levels)) if depth is None else range(depth, 0, -1)
        if not any(letter.isalpha() for letter in text):
            return []
        for at in (at for at in depths if self._names_at(at) is not None):
            ranks = self.search(at, text)
            nodes = np.flatnonzero(ranks == ranks[ranks >= 0].min(initial=9))[:_NAMES_OFFERED]
            nodes = nodes if len(nodes) else self._searchable(at).nearest(words_of(text))
            parents = self._tree.ancestors(at, nodes, at - 1)
            columns = (
                self._tree.ids[at].take(nodes),
                self.other_names(at, nodes)[1],
                self.other_names(at - 1, parents)[1],
            )
            found = zip(*(column.to_pylist() for column in columns), strict=True)
            if offered := [
                f'"{id_}" ({", ".join(filter(None, names))})' for id_, *names in found if names[0]
            ]:
                return offered
        return []

    def _searchable(self, depth: int) -> Searchable:
        if depth not in self._searchables:
            geoids, names = self.other_names(depth, np.arange(self._tree.size(depth)))
            self._searchables[depth] = Searchable.of(names, self._tree.ids[depth], geoids)
        return self._searchables[depth]

    def other_names(self, depth: int, nodes: Ints) -> list[pa.StringArray]:
        """The nodes' geoids, and their names from the geography list, each null where there is none."""
        if depth not in self._other_names:
            columns = self._listed_geoids(depth), self._names_at(depth)
            self._other_names[depth] = [_null_if_blank(column) if column else None for column in columns]
        return [
            taken(texts, nodes) if texts else pa.nulls(len(nodes), pa.string())
            for texts in self._other_names[depth]
        ]

    def _names_at(self, depth: int) -> pa.StringArray | None:
        if depth not in self._name_lists:
            self._name_lists[depth] = self._listed_names(depth)
        return self._name_lists[depth]

    def _listed_names(self, depth: int) -> pa.StringArray | None:
        """A leaf's name is in the column `name`, and its ancestors' in columns such as `county_name`."""
        tree = self._tree
        keys = ["name"] * (depth == tree.leaf_depth) + [f"{column_key(tree.levels[depth])}_name"]
        if (key := next((key for key in keys if key in self._columns.column_names), None)) is None:
            return None
        owners = tree.ancestors(tree.leaf_depth, np.arange(tree.size(tree.leaf_depth)), depth)
        return self._columns[key].combine_chunks().take(np.searchsorted(owners, np.arange(tree.size(depth))))

    def _listed_geoids(self, depth: int) -> pa.StringArray | None:
        if depth not in self._geoid_lists:
            self._geoid_lists[depth] = self._geoids_at(depth) if depth else None
        return self._geoid_lists[depth]

    def _id_index(self, depth: int) -> _Index:
        if depth not in self._ids:
            self._ids[depth] = _Index.of(self._tree.ids[depth])
        return self._ids[depth]

    def _geoid_index(self, depth: int) -> _Index | None:
        if depth not in self._geoids:
            geoids = self._listed_geoids(depth)
            self._geoids[depth] = None if geoids is None else _Index.of(geoids)
        return self._geoids[depth]

    def _geoids_at(self, depth: int) -> pa.StringArray | None:
        """An upper level has geoids if each leaf's starts with its ancestor's codes, run together."""
        tree = self._tree
        if "geoid" not in self._columns.column_names:
            return _census_geoids(tree, depth)
        leaves = _without_prefix(self._columns["geoid"].cast(pa.string()).combine_chunks().fill_null(""))
        if depth == tree.leaf_depth:
            return leaves
        codes = pc.replace_substring(tree.ids[depth], "/", "")
        of_leaves = codes.take(tree.ancestors(tree.leaf_depth, np.arange(len(leaves)), depth))
        # An upload may lack the top levels, whose codes then lead every geoid alike.
        first, code = leaves[0].as_py(), of_leaves[0].as_py()
        for start in (i for i in range(len(first)) if first.startswith(code, i)):
            if _all_start_with(leaves, pc.binary_join_element_wise(first[:start], of_leaves, "")):
                return pc.binary_join_element_wise(first[:start], codes, "")
        return None


def _null_if_blank(column: pa.Array) -> pa.StringArray:
    texts = column.cast(pa.string())
    blank = pc.equal(texts, _BLANK)
    return pc.if_else(blank, pa.scalar(None, pa.string()), texts) if blank.true_count else texts


def _without_prefix(names: pa.StringArray) -> pa.StringArray:
    return pc.replace_substring_regex(names, _SUMMARY_LEVEL_PREFIX, "")


def _all_start_with(texts: pa.StringArray, prefixes: pa.StringArray) -> bool:
    lengths = pc.utf8_length(prefixes)
    for length in pc.unique(lengths).to_pylist():
        same = pc.equal(pc.utf8_slice_codeunits(texts, 0, length), prefixes)
        if not pc.all(same.filter(pc.equal(lengths, length))).as_py():
            return False
    return True


def _census_geoids(tree: Tree, depth: int) -> pa.StringArray | None:
    """The Census Bureau's GEOIDs, where the levels have its names and the codes its widths."""
    levels = tree.levels[1 : depth + 1]
    standard = list(_CENSUS_CODE_WIDTHS)
    if list(levels) not in (standard[:depth], ["state", "county", "tract", "block"]):
        return None
    widths, texts = [_CENSUS_CODE_WIDTHS[level] for level in levels], tree.ids[depth]
    pattern = "^" + "/".join(f"[0-9]{{{width}}}" for width in widths) + "$"
    if not pc.all(pc.match_substring_regex(texts, pattern)).as_py():
        return None
    start = 0
    for level, width in zip(levels[:-1], widths, strict=False):
        # A block's code begins with its block group's, which its GEOID therefore leaves out.
        kept = width * (level != "block_group")
        texts, start = pc.binary_replace_slice(texts, start + kept, start + width + 1, ""), start + kept
    return texts


_NAMES: WeakKeyDictionary[Release, GeographyNames] = WeakKeyDictionary()


def geography_names(release: Release) -> GeographyNames:
    """The release's names, indexed once for as long as the release is in memory."""
    if release not in _NAMES:
        _NAMES[release] = GeographyNames(release.tree, release.geographies)
    return _NAMES[release]
