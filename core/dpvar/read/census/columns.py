"""The table and line that a column holds, as the Bureau and those who republish its tables name them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dpvar.census import products
from dpvar.census.products import ACS, DHC, PL, RACE_LINES, TABLES, Product
from dpvar.census.vocabulary import SINGLE_RACES
from dpvar.keys import column_key, loose_key


@dataclass(frozen=True)
class Variable:
    table: str
    line: int
    product: Product | None = None
    """None where the name is that of both the redistricting file and DHC."""
    is_earlier: bool = False
    is_renamed: bool = False
    """Whether the name is someone else's, which a user's own table might have too."""


PERSON_TABLES = ("P1", "P2", "P3", "P4")

_DECENNIAL = re.compile(r"(?P<kind>[PH]|PC[TO]|HCT)0*(?P<number>[1-9]\d?[A-Z]{0,2})_(?P<line>\d{3})N?")
# 2020's summary files give a line four digits, and earlier censuses three.
_RUN_TOGETHER = re.compile(r"(?P<kind>[PH]|PC[TO]|HCT|PL)(?P<number>0\d\d[A-Z]?)(?P<line>0?\d{3})")
_WITHOUT_PUNCTUATION = re.compile(r"(?P<kind>P)(?P<number>[1-5])(?P<line>0\d\d)N?")
_OTHER_PRODUCTS = {
    re.compile(r"(DP1)_(\d{4})C"): products.PROFILE,
    re.compile(r"(T0[1-4]\d{3})_(\d{3})N?"): products.DETAILED_DHC,
    re.compile(r"([BC]\d{5}[A-Z]{0,3}|K\d{6})_(\d{3})"): ACS,
    re.compile(r"([A-Z]{1,3}\d{1,6}[A-Z]{0,3})_(\d{3})E"): ACS,
    re.compile(r"(S\d{4}[A-Z]{0,2})_C\d\d_(\d{3})E?"): ACS,
    re.compile(r"(DP0\d(?:PR)?)_(\d{4})E?"): ACS,
    re.compile(r"(POPESTIMATE|ESTIMATESBASE)(\d{4})"): products.ESTIMATES,
    re.compile(r"([A-Z]{1,3}\d{1,5}[A-Z]{0,3})_(\d{3})N"): DHC,
}
_NHGIS_SURVEY = re.compile(r"([A-Z][A-Z0-9]{2,3})E(\d{3})")
_OTHER_NHGIS = re.compile(r"([A-Z][A-Z0-9]{2}[A-Z]{2}\d{3,4}|[A-Z][A-Z0-9]{2}(?=\d{3}$))\d*")
_NHGIS = {
    **{f"U7{code}": (PL, f"P{i}") for i, code in enumerate("BCDEF", 1)},
    **{f"U7{code}": (DHC, f"P{i}") for i, code in enumerate("HIJKLMNOPQRS", 1)},
    "U7G": (PL, "H1"),
    **{f"U9{code}": (DHC, f"H{i}") for i, code in enumerate("VWXY", 1)},
}


def _by_origin(pattern: str, table: int, groups: str) -> dict[str, tuple[str, int]]:
    """Names for Hispanic people and then for each race of the others."""
    lines = zip(groups.split(), (2, 5, 6, 7, 8, 9, 10, 11), strict=False)
    return {pattern.format(group): (f"P{table}", line) for group, line in lines}


# TIGER's blocks and the geographic header, and then Dave's Redistricting. Its Black, Asian, Native and
# Pacific columns count a person once for each race, and so are no lines.
_RENAMED = {
    **dict.fromkeys(("pop20", "pop100", "t_20_cens_total", "total_2020_total"), ("P1", 1)),
    **dict.fromkeys(("housing20", "hu100"), ("H1", 1)),
    **dict.fromkeys(("v_20_vap_total", "v_20_vap_nh_total", "total_2020_vap"), ("P3", 1)),
    **_by_origin("t_20_cens_{}", 2, "hispanic white"),
    **_by_origin("{}_2020_total", 2, "hispanic white"),
    **_by_origin("v_20_vap_{}", 4, "hispanic white"),
    **_by_origin("{}_2020_vap", 4, "hispanic white"),
    **_by_origin(
        "v_20_vap_nh_{}",
        4,
        "hispanic white blackalone nativealone asianalone pacificalone otheralone twoormore",
    ),
}
_ALARM_GROUPS = "hisp white black aian asian nhpi other two"
_ALARM = {"pop": ("P1", 1), "vap": ("P3", 1)} | _by_origin("pop_{}", 2, _ALARM_GROUPS)
_HUB_AGES = "u5 5_9 10_14 15_17 18_19 20 21 22_24 25_29 30_34 35_39 40_44 45_49 50_54 55_59 60_61 62_64 65_66"
_HUB_AGES += " 67_69 70_74 75_79 80_84 85_o"
_HUB = {"tot_pop": ("P1", 1), "urban": ("P2", 2), "rural": ("P2", 3)}
for _sex, _total in (("male", 2), ("female", 26)):
    _names = (_sex, *(f"{age}_{_sex[0]}" for age in _HUB_AGES.split()))
    _HUB |= {name: ("P12", line) for line, name in enumerate(_names, _total)}
# These names are too plain to mean anything, except beside the others that are listed with them.
_LAYOUTS = [
    *(
        (f"pop pop_hisp pop_white {last}", PL, _ALARM | _by_origin("vap_{}", 4, _ALARM_GROUPS))
        for last in ("vap", "pop_two")
    ),
    ("geoid20 tot_pop u5_m u5_f", DHC, _HUB),  # Redistricting Data Hub
    # The Bureau's lists of urban and rural population, and of centres of population.
    ("pop_cou pop_urb pop_rur", DHC, {"pop_cou": ("P2", 1), "pop_urb": ("P2", 2), "pop_rur": ("P2", 3)}),
    ("statefp population latitude longitude", PL, {"population": ("P1", 1)}),
]
_OF_2010 = {"pop10": "P1", "t_10_cens_total": "P1", "total_2010_total": "P1", "housing10": "H1"}

_RACE_NAMES = (
    *("white", "black or african american", "american indian and alaska native", "asian"),
    *("native hawaiian and other pacific islander", "some other race"),
)
_SUBTOTALS = {"one race": 2, "two or more races": 9, "two races": 10, "three races": 26}
_SUBTOTALS |= {"four races": 47, "five races": 63, "six races": 70}


def variables(names: Sequence[str]) -> dict[str, Variable]:
    """The columns that hold counts, and not margins or annotations. Where two hold one line, the Bureau's."""
    keys = {name: column_key(name) for name in names}
    is_nhgis = "gisjoin" in keys.values()
    found = {name: variable for name, key in keys.items() if (variable := _official(key.upper(), is_nhgis))}
    held = {(variable.table, variable.line) for variable in found.values() if not variable.is_earlier}
    # POP100 comes along with any table, and must not be read in place of one on age or housing.
    if held - {("H1", 1)} and not any(table in PERSON_TABLES for table, _ in held):
        return found
    present = set(keys.values())
    layouts = [(product, lines) for needs, product, lines in _LAYOUTS if {*needs.split()} <= present]
    for product, lines in [(PL, _RENAMED), *layouts]:
        for name, key in keys.items():
            # R puts an X before a name that starts with a digit.
            if (line := lines.get(re.sub(r"^x(?=\d)", "", key))) and line not in held:
                is_in_both = line[1] == 1 and line[0] != "P3"
                found[name] = Variable(*line, None if is_in_both else product, is_renamed=True)
                held.add(line)
    for name, key in keys.items() if not found else ():
        if key in _OF_2010:
            found[name] = Variable(_OF_2010[key], 1, is_earlier=True, is_renamed=True)
        elif is_nhgis and (match := _OTHER_NHGIS.fullmatch(key.upper())):
            found[name] = Variable(match[1], int(key[-3:]), products.NHGIS, is_renamed=True)
    return found


def _official(name: str, is_nhgis: bool) -> Variable | None:
    if name[:3] in _NHGIS and re.fullmatch(r"\d{3}", name[3:]):
        product, table = _NHGIS[name[:3]]
        return Variable(table, int(name[3:]), product, is_renamed=True)
    together = _RUN_TOGETHER.fullmatch(name)
    bare = _WITHOUT_PUNCTUATION.fullmatch(loose_key(name).upper())
    if match := _DECENNIAL.fullmatch(name) or together or bare:
        table = match["kind"].replace("PL", "P") + match["number"].lstrip("0")
        is_earlier = match is together and len(match["line"]) == 3
        return Variable(table, int(match["line"]), PL if match["kind"] == "PL" else None, is_earlier)
    for pattern, product in (_OTHER_PRODUCTS | ({_NHGIS_SURVEY: ACS} if is_nhgis else {})).items():
        if match := pattern.fullmatch(name):
            return Variable(match[1], int(match[2]), product)
    return None


def redistricting_lines(found: dict[str, Variable], *tables: str) -> dict[tuple[str, int], str]:
    """The column for each line that these tables of the redistricting file have."""
    return {
        (variable.table, variable.line): name
        for name, variable in sorted(found.items(), key=lambda item: not item[1].is_earlier)
        if variable.table in tables
        and (variable.product in (None, PL) or (variable.table in ("P1", "H1") and variable.line == 1))
        and 1 <= variable.line <= TABLES[PL, variable.table].lines
    }


def line_of(label: str, by_origin: bool) -> int | None:
    """The line of P1, or `by_origin` of P2, in the redistricting file, that has this label."""
    last = re.sub(r"^population of | alone$", "", label.rpartition("!!")[2].strip(" :").lower())
    tops = {"total": 1} | ({"hispanic or latino": 2, "not hispanic or latino": 3} if by_origin else {})
    if top := tops.get(last):
        return top
    races = dict(zip(_RACE_NAMES, SINGLE_RACES, strict=True))
    line = _SUBTOTALS.get(last) or RACE_LINES.get("+".join(races.get(race, "?") for race in last.split("; ")))
    return line and line + 2 * by_origin
