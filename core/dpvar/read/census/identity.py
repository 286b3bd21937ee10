"""Which of the Bureau's products a file is from, by all the evidence in it and in its name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Floats
from dpvar.census import products
from dpvar.census.geography import ISLAND_AREAS
from dpvar.census.products import ACS, DHC, EARLIER, PL, TABLES, Product
from dpvar.errors import InputError
from dpvar.read.census.columns import PERSON_TABLES, Variable, line_of
from dpvar.read.tables import Findings, Sheet, listing, matches, quoted
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.sheet import LEGACY_HEADER

_DECLARED = {"pl": PL, "dhc": DHC}
_SURELY_A_CHILD = 1000
"""Fewer people than this may all be adults, in a few blocks that hold a prison or a dormitory."""
_LARGE = 1000
"""An area of this many people is often wholly urban or rural, and next to never of one origin."""
_ENOUGH_ROWS = 30
_FILE_NAMES = {
    r"DECENNIAL(DHC|DP|CROSSTAB)(AS|GU|MP|VI)\d{4}": products.ISLAND_AREAS,
    r"DECENNIAL[A-Z]+\d?(20[01]0)\.": EARLIER,
    r"DECENNIALPL\d{4}|_ds248_2020": PL,
    r"DECENNIAL(DHC|CD11\d|SF1)\d{4}|_ds25[89]_2020": DHC,
    r"DECENNIALDP2020": products.PROFILE,
    r"DECENNIAL(DDHC[AB]|SDHC)2020": products.DETAILED_DHC,
    r"ACS[A-Z]{2,3}[135]Y\d{4}|american community survey": ACS,
    r"estimates? base|population estimate|annual estimates|intercensal": products.ESTIMATES,
    r"\b(co|sub|nst|cbsa)-\w*est20": products.ESTIMATES,
}


@dataclass(frozen=True)
class _Clue:
    product: Product
    reason: str
    is_firm: bool = True
    """Whether it stands against `reading.product`."""


@dataclass(frozen=True)
class Identity:
    product: Product
    variables: dict[str, Variable]
    """The columns that it speaks of."""
    is_earlier: bool = False
    """Whether the census is that of 2010 or before, whose tables are numbered as `product`'s are."""
    reason: str = ""

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(variable.table for variable in self.variables.values()))

    @property
    def known(self) -> dict[str, products.CensusTable]:
        """Its tables that have a preset: those of everyone first, and then the widest."""
        sizes = Counter(variable.table for variable in self.variables.values())
        found = {name: TABLES.get((self.product, name)) for name, _ in sizes.most_common()}
        known = [(name, table) for name, table in found.items() if table and table.preset]
        return dict(
            sorted(known, key=lambda pair: len(pair[1].confined.keys() - {"occupancy", "hispanic", "race"}))
        )

    @property
    def preset(self) -> str | None:
        return next((table.preset for table in self.known.values()), None)

    def __str__(self) -> str:
        source = (EARLIER if self.is_earlier else self.product).name
        tables = ", ".join(products.describe(self.product, table) for table in self.tables[:6])
        tables += f" and {len(self.tables) - 6} more" * (len(self.tables) > 6)
        return f"{'tables' if len(self.tables) > 1 else 'table'} {tables} of {source}" if tables else source

    def refusal(self, preset: str) -> str:
        first = TABLES.get((self.product, next(iter(self.tables), "")))
        about = (first and first.about) or self.product.about
        if self.is_earlier:
            declare = f'set `reading.product` to "{"dhc" if self.product is DHC else "pl"}"'
            about = f"{EARLIER.about} If they did go through the 2020 mechanism, {declare}."
        elif self.preset:
            about = f"Use the preset {self.preset}, and let dpvar read the table's lines."
        found = f"this is from {self}" + (f", since {self.reason}" if self.reason else "")
        if self.preset == preset and not self.is_earlier:
            remedy = "Remove `attributes` and `reading` from the spec, and let dpvar read the table's lines."
            return f"{found}. Read as the spec says, some of its lines would pass for everyone. {remedy}"
        if first and not (first.preset or self.preset or self.is_earlier):
            return f"{found}. {about}"
        return f"{found}. The preset {preset} did not make it. {about}"


def identify(
    sheet: Sheet, found: dict[str, Variable], declared: str | None, findings: Findings
) -> Identity | None:
    """What the variables `found` in a sheet are from; None if nothing shows the sheet to be the Bureau's.

    Beside lines of P1 to P4, only P5 is read too, so any other table counts only as a hint.
    """
    own = found
    if any(variable.table in PERSON_TABLES for variable in found.values()):
        own = {name: variable for name, variable in found.items() if variable.table in (*PERSON_TABLES, "P5")}
    clues = [*_in_columns(sheet, own), *_in_labels(sheet, own), *_in_the_rest(sheet, own)]
    if declared:
        clues = [clue for clue in clues if clue.is_firm]
        clues.append(_Clue(_DECLARED[declared], "`reading.product` says so"))
    earlier = [clue for clue in clues if clue.product is EARLIER]
    # The other products take the names of their columns from these two.
    clues = [clue for clue in clues if clue.product is not EARLIER]
    clues = [clue for clue in clues if clue.product not in (PL, DHC)] or clues
    if other := next((clue for clue in clues if clue.product is not clues[0].product), None):
        message = (
            f"this is from {clues[0].product.name}, since {clues[0].reason}; but from {other.product.name}, "
            f"since {other.reason}. Send the tables of one product, and correct or set `reading.product`."
        )
        raise InputError.at(sheet.name, message)
    if own and not clues:
        clues = [_undecided(sheet, own, found, findings)]
    if not clues and not earlier:
        return None
    product, reason = clues[0].product if clues else PL, [*earlier, *clues][0].reason
    identity = Identity(product, own, bool(earlier), reason)
    for agreeing in (earlier, clues):
        if reasons := "; ".join(clue.reason for clue in agreeing if clue.reason):
            findings.explain(f"It is from {agreeing[0].product.name}: {reasons}.")
    return identity


def _in_columns(sheet: Sheet, own: dict[str, Variable]) -> Iterator[_Clue]:
    seen = set[Product]()
    for name, variable in own.items():
        tables = {product: TABLES.get((product, variable.table)) for product in (PL, DHC)}
        having = [product for product, table in tables.items() if table and variable.line <= table.lines]
        product = variable.product or (having[0] if len(having) == 1 else None if having else DHC)
        if product and product not in seen:
            seen.add(product)
            yield _Clue(product, f"it has the variable {quoted(name)}")
    if own and all(variable.is_earlier for variable in own.values()):
        reason = f"{quoted(next(iter(own)))} is named as their variables are"
        yield _Clue(EARLIER, reason, is_firm=False)


def _in_labels(sheet: Sheet, own: dict[str, Variable]) -> Iterator[_Clue]:
    clues: dict[Product, _Clue] = {}
    for name, variable in own.items():
        label = sheet.labels.get(name, "")
        if variable.line == 1 or variable.product or variable.table not in (*PERSON_TABLES[1:], "P5"):
            continue
        if line_of(label, variable.table in ("P2", "P4")) == variable.line or "nstitution" in label:
            product = PL
        elif re.search(r"(?i)urban|rural|hispanic| alone|races", label):
            product = DHC
        else:
            continue
        clues.setdefault(product, _Clue(product, f"{name} is labelled {quoted(label.strip(' !'))}"))
    # A few labels stand on the same line in both, so one that does not fit the redistricting file decides.
    yield from [clues[DHC]] if DHC in clues else clues.values()


def _in_the_rest(sheet: Sheet, own: dict[str, Variable]) -> Iterator[_Clue]:
    # Files of both products may be joined, and then a column's own file speaks for it.
    origins = {file for name in own for file in sheet.lent.get(name, sheet.origin).files}
    words = f"{sheet.file_name} {sheet.title}"
    named = {product for pattern, product in _FILE_NAMES.items() if re.search(pattern, words, re.IGNORECASE)}
    is_mixed = named == {PL, DHC} or (
        PL in named and all((PL, variable.table) not in TABLES for variable in own.values())
    )
    for pattern, product in _FILE_NAMES.items():
        if match := re.search(
            pattern, " ".join(origins) if sheet.lent and own and is_mixed else words, re.IGNORECASE
        ):
            yield _Clue(product, f"the file's name or title has {quoted(match[0])}", is_firm=False)
    if sheet.format == LEGACY_HEADER or _holds(sheet, "FILEID", "^PLST$"):
        yield _Clue(PL, "its rows start with PLST")
    pairs = [f"{name[:-1]}M" for name in sheet.names if name.endswith("E") and f"{name[:-1]}M" in sheet.names]
    if not own and (margin := sheet.find("moe", "margin_of_error", *pairs)):
        yield _Clue(ACS, f"it has margins of error, in {quoted(margin)}", is_firm=False)
    if "POPGROUP" in sheet.names and not any(variable.product for variable in own.values()):
        yield _Clue(products.DETAILED_DHC, "it has the column POPGROUP", is_firm=False)
    if "GISJOIN" in sheet.names and _holds(sheet, "YEAR", r"^\d{4}-\d{4}$"):
        yield _Clue(ACS, "its YEAR is a span of years")
    elif (own or "GISJOIN" in sheet.names) and _holds(sheet, "YEAR", r"^(1\d\d|20[01])0$"):
        yield _Clue(EARLIER, "its YEAR says so", is_firm=False)
    if (name := sheet.find("GEOID10", "BLOCKID10")) and not sheet.find("GEOID20", "GEOID"):
        yield _Clue(EARLIER, f"its geographies are in {quoted(name)}", is_firm=False)
    islands = "|".join(ISLAND_AREAS)
    prefixed = _holds(sheet, "GEO_ID", f"^(04|05|14|15|16)00000US({islands})")
    if own and (prefixed or _holds(sheet, "state", f"^({islands})$")):
        yield _Clue(products.ISLAND_AREAS, "its state codes are theirs")


def _holds(sheet: Sheet, name: str, pattern: str) -> bool:
    """Whether there is a column of this name, and all of it matches."""
    return name in sheet.names and sheet.rows > 0 and bool(matches(sheet[name].values, pattern).all())


def _undecided(
    sheet: Sheet, own: dict[str, Variable], found: dict[str, Variable], findings: Findings
) -> _Clue:
    """Between the redistricting file and DHC, where the names of the columns are those of both."""
    if all(variable.line == 1 and variable.table in ("P1", "P2", "H1") for variable in own.values()):
        return _Clue(PL, "")  # The two agree on these.
    counts = {(v.table, v.line): read_numbers(sheet, name, Findings(), whole=True) for name, v in own.items()}
    possible = [product for product in (PL, DHC) if _adds_up(product, counts)]
    if len(possible) == 1:
        return _Clue(possible[0], "its lines add up as that product's do, and not as the other's")
    if not possible:
        return _Clue(PL, "")  # Its reader names the rows that are wrong.
    beside = {name: variable for name, variable in found.items() if name not in own and not variable.product}
    everyone = _totals_of_everyone(PL, counts)
    if everyone and everyone[0].sum() >= _SURELY_A_CHILD and {("P3", 1), ("P4", 1)} & set(counts):
        return _Clue(DHC, "all its tables have one total, where the other's P3 and P4 count adults")
    if len(hints := list(_in_columns(sheet, beside))) == 1:
        return hints[0]
    if clue := _urban_or_hispanic(counts):
        return clue
    tables = list(dict.fromkeys(table for table, _ in counts))
    pl, dhc = (", ".join(products.describe(product, table) for table in tables) for product in (PL, DHC))
    if all(line == 1 for _, line in counts):  # One preset made both totals.
        remedy = f'If it is from {dhc} of DHC, set `reading.product` to "dhc".'
        findings.guess(f"{listing(list(own))} was taken to be from {pl} of the redistricting file. {remedy}")
        return _Clue(PL, "")
    message = (
        f"{listing(list(own))} could be from {pl} of {PL.name}, or from {dhc} of {DHC.name}. "
        'Set `reading.product` to "pl" or "dhc", as in {"reading": {"product": "pl"}}.'
    )
    raise InputError.at(sheet.name, message)


def _urban_or_hispanic(counts: dict[tuple[str, int], Floats]) -> _Clue | None:
    """What the counts of P2's first lines show, where they leave little doubt."""
    second, third, fourth = (counts.get(("P2", line)) for line in (2, 3, 4))
    total = counts.get(("P2", 1), counts.get(("P1", 1)))
    if fourth is not None and third is not None and third.any() and not fourth.any():
        return _Clue(DHC, "line 4 of P2 is zero throughout, where the other's counts people of one race")
    if third is None and total is not None and second is not None:
        third = total - second
    if second is None or third is None:
        return None
    is_undivided = ((second == 0) | (third == 0))[second + third >= _LARGE]
    if is_undivided.sum() >= 2 and is_undivided.mean() > 0.1:
        return _Clue(DHC, "many large areas are wholly on one line of P2, as if urban or rural")
    if len(is_undivided) >= _ENOUGH_ROWS and is_undivided.mean() < 0.01 and second.sum() < third.sum():
        return _Clue(PL, "P2's line 2 is a minority, and its large areas are not wholly on one line")
    if len(is_undivided) >= 3 and not is_undivided.any() and np.all(9 * second <= third):
        return _Clue(PL, "P2's line 2 is a small part of every area, as an urban part seldom is")
    return None


def _adds_up(product: Product, counts: dict[tuple[str, int], Floats]) -> bool:
    """Whether each sum is at least its parts that are there, and equal to them if all are."""

    def least(table: str, line: int) -> tuple[Floats | float, bool]:
        """The least that a line's parts can add up to, and whether that is exact."""
        parts = TABLES[product, table].sums.get(line)
        found = [(counts[table, n], True) if (table, n) in counts else least(table, n) for n in parts or ()]
        return sum(value for value, _ in found), parts is not None and all(exact for _, exact in found)

    for (table, line), stated in counts.items():
        added, is_exact = least(table, line)
        if np.any(stated < added) or (is_exact and np.any(stated > added)):
            return False
    everyone = _totals_of_everyone(product, counts)
    return not any(np.any(np.abs(total - everyone[0]) > 0) for total in everyone)


def _totals_of_everyone(product: Product, counts: dict[tuple[str, int], Floats]) -> Sequence[Floats]:
    universe = TABLES[product, "P1"].universe
    totals = {table: total for (table, line), total in counts.items() if line == 1}
    return [total for table, total in totals.items() if TABLES[product, table].universe == universe]
