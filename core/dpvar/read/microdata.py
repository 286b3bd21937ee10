"""Replicates with a row for each person or housing unit, counted batch by batch as they are read."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Floats, Ints
from dpvar.census.products import PRESETS, TENURE_PRESET, UNITS_PRESET
from dpvar.census.vocabulary import LEVELS, REMAINDER, URBAN_RURAL
from dpvar.effort import check_memory, checkpoint
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.queries.names import geography_names
from dpvar.read.census import geoid, ppmf
from dpvar.read.census.codes import padded_codes
from dpvar.read.census.kinds import CODE_COLUMNS, CODE_WIDTHS, GEOID_WIDTHS, KINDS, levels_of
from dpvar.read.census.microdata_codes import CODINGS, QUARTERS_FACILITY, RECORD_TYPE, UNIT_COLUMNS
from dpvar.read.tables.column import Column, distinct_rows, matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.sheet import Sheet, listing, quoted
from dpvar.release.model import Release
from dpvar.spec.kept import HistogramImport

NUMBER_COLUMNS = ("replicate", "iteration")
GEOGRAPHY_COLUMNS = ("geography", "geo", "geoid")
_URBAN = "UR"
_FEWEST_TO_MERGE = 2**16
_BYTES_PER_CELL = 64
# The census's noise never empties a geography of the first size, and seldom one of the second.
_NEVER_EMPTIED, _SELDOM_EMPTIED = 500, 30


class Tally:
    """The counts in one file. Its memory follows the release's filled cells, and not the file's rows."""

    def __init__(self, release: Release, spec: HistogramImport, numbers: Callable[[Sheet], Ints]) -> None:
        preset = release.spec.mechanism.preset
        self._release, self._spec, self._numbers = release, spec, numbers
        self._preset = preset.name if preset and preset.name in PRESETS else None
        self._where = ((preset and preset.universe) or {}) | (spec.where or {})
        self._shape = (release.tree.size(release.tree.leaf_depth), release.schema.size)
        self._keys: list[Ints] = [np.zeros(0, np.int64)]
        self._counts: list[Floats] = [np.zeros(0)]
        self._replicates = set[int]()
        self.is_census = False
        self._is_of_units = False

    @property
    def census_scale(self) -> float | None:
        """The noise in its total, beside that in a total population. The census left all housing exact."""
        if not self.is_census:
            return None
        return 3 if self._where else 0.2 if self._is_of_units else 1

    def needs(self, header: Sequence[str]) -> list[bool]:
        """Which of a header's columns tell something of this release."""
        axes, levels = [*self._release.schema.names, *self._where], self._release.tree.levels[1:]
        path = (*LEVELS, *(KINDS[kind] for level in levels if (kind := geoid.kind_of(level))))
        names = [
            *(*axes, *levels, *self._spec.columns.values(), *NUMBER_COLUMNS, *GEOGRAPHY_COLUMNS),
            *("count", RECORD_TYPE, *UNIT_COLUMNS, _URBAN),
            *(name for level in path for name in CODE_COLUMNS[level]),
            *(name for axis in axes for coding in CODINGS.get(axis, ()) for name in coding.columns),
        ]
        keys = set(map(loose_key, names))
        return [loose_key(name) in keys for name in header]

    def add(self, sheet: Sheet) -> None:
        checkpoint()
        findings = Findings()
        self.is_census = ppmf.is_ppmf(sheet.names)
        if count := sheet.find("count"):
            message = f"there is a column {quoted(count)}, which a row for each person would ignore."
            raise InputError.at(sheet.name, f"{message} Remove it, or leave `layout` out.")
        numbers = self._numbers(sheet)
        self._replicates.update(np.unique(numbers).tolist())
        leaves = self._leaves(sheet, findings)
        counted = self._counted_records(sheet) & (leaves >= 0)
        sheet, keys = sheet.take(np.flatnonzero(counted)), (numbers * self._shape[0] + leaves)[counted]
        for name, categories in self._where.items():
            inside = np.flatnonzero(self._categories(sheet, name, categories, findings, is_filter=True) >= 0)
            sheet, keys = sheet.take(inside), keys[inside]
        for axis in self._release.schema.attributes:
            keys = keys * len(axis.categories) + self._categories(sheet, axis.name, axis.categories, findings)
        findings.check()
        keys, counts = np.unique(keys, return_counts=True)
        self._keys.append(keys)
        self._counts.append(counts.astype(np.float64))
        if (held := sum(map(len, self._keys))) > 2 * len(self._keys[0]) + _FEWEST_TO_MERGE:
            check_memory(held * _BYTES_PER_CELL, sheet.name, f"{held:,} counts", "Use a smaller release.")
            self._merge()

    def entries(self, place: str) -> tuple[Ints, Ints, Ints, Floats]:
        """The replicate, leaf, cell and count of each filled cell."""
        if not self._replicates:
            raise InputError.at(place, "the file has a header but no rows. Export it again.")
        self._merge()
        rest, cells = np.divmod(self._keys[0], self._shape[1])
        numbers, leaves = np.divmod(rest, self._shape[0])
        for number in sorted(self._replicates):
            own = slice(*np.searchsorted(numbers, [number, number + 1]))
            self._check_likeness(
                place, number, np.bincount(leaves[own], self._counts[0][own], self._shape[0])
            )
        return numbers, leaves, cells, self._counts[0]

    def _merge(self) -> None:
        keys, groups = np.unique(np.concatenate(self._keys), return_inverse=True)
        counts = np.bincount(groups, np.concatenate(self._counts), len(keys))
        self._keys, self._counts = [keys], [counts.astype(np.float64, copy=False)]

    def _check_likeness(self, place: str, number: int, totals: Floats | Ints) -> None:
        """Rows outside the release are passed over, so a wrong or truncated file would give no other sign."""
        released, remedy = self._release.counts[-1].totals(), "Is the file complete, and of the same census?"
        lost = np.where(totals == 0, released, 0)
        are_many = (lost >= _SELDOM_EMPTIED).sum() > 4 + 0.02 * (released >= _SELDOM_EMPTIED).sum()
        if self.is_census and (are_many or lost.max() >= _NEVER_EMPTIED):
            where = quoted(self._release.tree.ids[-1][lost.argmax()].as_py())
            message = f"replicate {number} has no rows in {where}, which has {lost.max():,.0f}."
            raise InputError.at(place, f"{message} {remedy}")

    def _counted_records(self, sheet: Sheet) -> Bools:
        """All rows, but for the group quarters that the file of units lists among housing."""
        self._is_of_units = is_of_units = self.is_census and sheet.find(*UNIT_COLUMNS) is not None
        if self.is_census and self._preset and is_of_units != (self._preset in (UNITS_PRESET, TENURE_PRESET)):
            held, wanted = ("housing units", "persons") if is_of_units else ("persons", "housing units")
            raise InputError.at(sheet.name, f"this is the microdata of {held}. Send that of {wanted}.")
        if is_of_units and (name := sheet.find(RECORD_TYPE)):
            return ~matches(sheet[name].values, rf"^{QUARTERS_FACILITY}(\.0)?$")[sheet[name].index]
        return np.ones(sheet.rows, np.bool_)

    def _leaves(self, sheet: Sheet, findings: Findings) -> Ints:
        """Each row's leaf, or -1 outside the release."""
        release, depth = self._release, self._release.tree.leaf_depth
        if not depth:
            return np.zeros(sheet.rows, np.int64)
        names, of_row = (_census_geoids if self.is_census else _ids)(sheet, release, findings)
        findings.check()
        index = geography_names(release)
        leaves = index.find_at(depth, names.to_pylist())
        if (strays := np.flatnonzero(leaves < 0)).size and not self.is_census:
            # Census codes are padded. Others that only lack their zeros must not pass for outsiders.
            bare = _without_zeros(names.take(strays))
            alike = pc.is_in(bare, _without_zeros(release.tree.ids[-1])).to_numpy(zero_copy_only=False)
            if geoids := index.other_names(depth, np.arange(self._shape[0]))[0].drop_null():
                alike |= pc.is_in(bare, _without_zeros(geoids)).to_numpy(zero_copy_only=False)
            rows = np.flatnonzero(np.isin(of_row, strays[alike]))
            findings.add_rows(sheet, rows, None, lambda row: index.explain(names[of_row[row]].as_py()))
        elif strays.size and depth > 1 and release.tree.levels[-1] == "block":
            _check_blocks_are_listed(sheet, release, names, strays, of_row, findings)
        return np.asarray(leaves[of_row])

    def _categories(
        self, sheet: Sheet, axis: str, categories: Sequence[str], findings: Findings, is_filter: bool = False
    ) -> Ints:
        """Each row's place among the categories. In a filter, that is -1 for a row that is in none."""
        codings = CODINGS.get(axis, []) if self.is_census and axis not in self._spec.columns else []
        coding = next((own for own in codings if all(map(sheet.find, own.columns))), None)
        wanted = coding.columns if coding else [self._spec.columns.get(axis, axis)]
        if sheet.find(wanted[0]) is None:
            usual = f"{quoted(codings[0].columns[0])} or " if codings else ""
            message = (
                f"there is no column {usual}{quoted(wanted[0])}, for {axis}. Name its column in `columns`."
            )
            raise InputError.at(sheet.name, message)
        columns = [sheet.require(name) for name in wanted]
        firsts, of_row = distinct_rows([sheet[name] for name in columns], sheet.rows)
        places = {category: i for i, category in enumerate(categories)}
        bands = {span: i for category, i in places.items() if (span := _span(category))}
        found = np.full(len(firsts), -1)
        for i, row in enumerate(firsts.tolist()):
            texts = tuple(sheet[name][row] for name in columns)
            labels = coding.labels.get(tuple(map(_number, texts))) if coding else texts
            if labels is None:
                findings.add(sheet, row, columns[-1], f"{listing(texts)} is not one of the Bureau's codes.")
                continue
            number = _number(labels[0])
            holding = [places[label] for label in labels if label in places]
            holding += [place for span, place in bands.items() if number in span]
            found[i] = next(iter(holding), -1 if is_filter else places.get(REMAINDER, -1))
            if found[i] < 0 and not is_filter:
                message = f"{quoted(labels[0])} is in no category of {axis}: {listing(categories)}."
                findings.add(
                    sheet, row, columns[-1], f"{message} Add it, or leave its rows out with `where`."
                )
        return found[of_row]


def _number(text: str) -> int:
    """A code as a whole number, or -1."""
    return int(match[1]) if (match := re.fullmatch(r"([0-9]{1,9})(\.0+)?", text)) else -1


def _span(category: str) -> range | None:
    """The numbers in a category such as 7, 5-9 or 85+."""
    if match := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})|(\+))?", category):
        return range(int(match[1]), 10**9 if match[3] else int(match[2] or match[1]) + 1)
    return None


def _without_zeros(ids: pa.StringArray) -> pa.StringArray:
    return pc.utf8_lower(pc.replace_substring_regex(ids, r"(^|/)0+|\.0\b", r"\1"))


def _ids(sheet: Sheet, release: Release, findings: Findings) -> tuple[pa.StringArray, Ints]:
    """The distinct ids or geoids, and which each row has."""
    levels, single = release.tree.levels[1:], sheet.find(*GEOGRAPHY_COLUMNS)
    columns = [single] if single and not all(map(sheet.find, levels)) else list(map(sheet.require, levels))
    findings.add_values(sheet, columns[0], sheet[columns[0]].blanks(), "is blank. Give the code.")
    firsts, of_row = distinct_rows([sheet[name] for name in columns], sheet.rows)
    return pc.binary_join_element_wise(*(sheet[name].take(firsts).text() for name in columns), "/"), of_row


def _census_geoids(sheet: Sheet, release: Release, findings: Findings) -> tuple[pa.StringArray, Ints]:
    """The distinct GEOIDs at the release's lowest level, and which each row has."""
    is_split = release.tree.levels[-1] == URBAN_RURAL
    level = release.tree.levels[-1 - is_split]
    if (kind := geoid.kind_of(level)) is None and level != release.tree.levels[0]:
        message = f"the Bureau's microdata has no level {quoted(level)}. Upload blocks, and ask for `areas`."
        raise InputError.at(sheet.name, message)
    path = list(levels_of(KINDS[kind or 0]))
    if "block_group" in path:
        path[3:] = ["block"]  # Its code starts with its block group's.
    wanted = [CODE_COLUMNS[own] for own in path] + [(_URBAN,)] * is_split
    columns = [sheet.find(*names) for names in wanted]
    if None in columns:
        lacking = [*path, URBAN_RURAL][columns.index(None)]
        remedy = "Send the microdata that has the columns of geography, or upload blocks and ask for `areas`."
        raise InputError.at(sheet.name, f"no column says which {lacking} a row is in. {remedy}")
    names = [name for name in columns if name]
    firsts, of_row = distinct_rows([sheet[name] for name in names], sheet.rows)
    codes = [
        padded_codes(sheet, own, name, firsts, findings)
        if own in LEVELS
        else _area_codes(own, sheet[name].take(firsts))
        for own, name in zip(path, names, strict=False)
    ]
    if KINDS[kind or 0] == "block_group":
        codes[-1] = pc.utf8_slice_codeunits(codes[-1], 0, 1)
    if is_split:
        flags = sheet[names[-1]]
        findings.add_values(sheet, names[-1], ~matches(flags.values, "^[UR]$"), "is neither U nor R.")
        codes.append(pc.if_else(pc.equal(flags.take(firsts).text(), "U"), "urban", "rural"))
    return pc.binary_join_element_wise(*codes, ""), of_row


def _area_codes(level: str, codes: Column) -> pa.StringArray:
    """A block that is in no such area has a blank, or a code that no area has."""
    plain = pc.replace_substring_regex(codes.text(), r"\.0$", "")
    return pc.if_else(pc.equal(plain, ""), "-", pc.utf8_lpad(plain, CODE_WIDTHS[level], "0"))


def _check_blocks_are_listed(
    sheet: Sheet, release: Release, geoids: pa.StringArray, strays: Ints, of_row: Ints, findings: Findings
) -> None:
    """Noise puts people in blocks that the release has empty. To lose them would bias every larger area."""
    depth = release.tree.leaf_depth - 1
    width = GEOID_WIDTHS[geoid.kind_of(release.tree.levels[depth]) or 0]
    prefixes = pc.utf8_slice_codeunits(geoids.take(strays), 0, width).to_pylist()
    parents = geography_names(release).find_at(depth, prefixes)
    lost = strays[(parents >= 0) & release.whole(depth)[np.maximum(parents, 0)]]
    findings.add_rows(
        sheet,
        np.flatnonzero(np.isin(of_row, lost))[:1],
        None,
        lambda row: (
            f"the release lacks block {geoids[of_row[row]].as_py()}, but stands for its whole "
            f"{release.tree.levels[depth]}. Upload it again with every block in `geographies`, empty ones "
            'included; or with `top_level` set to "block" if only some blocks are meant.'
        ),
    )
