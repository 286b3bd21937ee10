"""The DHC's tables as dpvar defines them, beside the Census Bureau's table matrix."""

import re
from functools import cache

import pandas as pd
import pytest

from checks.shared import shared
from dpvar.census.products import DHC, TABLES
from dpvar.census.standard import standard_people
from dpvar.census.variables import NAMED_TABLES
from dpvar.errors import InputError
from dpvar.queries.variables import table_lines
from dpvar.read.census.dhc_file import segments

SHELLS = [name for (product, name), table in TABLES.items() if product is DHC and table.conditions]
_MISPRINTS = {"PCO7C": "PCT7C", "PTC17I": "PCT17I"}
# What the Bureau's label says wherever a line is the first to name one of these.
WORDS = {
    "male": r"\bMale",
    "female": "Female",
    "owned": "Owner",
    "rented": "Renter",
    "mortgage": "mortgage",
    "owned_outright": "free and clear",
    "white": "White",
    "black": "Black",
    "aian": "American Indian",
    "asian": "Asian",
    "nhpi": "Pacific",
    "two_or_more": "Two or More",
    "hispanic": "^Hispanic",
    "not_hispanic": "^Not Hispanic",
    "married_couple": "Married",
    "male_householder": r"\bMale",
    "female_householder": "Female",
    "family": "Family|With relatives",
    "nonfamily": "Nonfamily",
    "living_alone": "Living alone|living alone",
    "under_6": "Under 6 years only",
    "6_to_17": "^6 to 17",
    "college": "College",
    "nursing": "Nursing",
    "military": "Military",
    "correctional": "Correctional",
    "juvenile": "Juvenile",
}


def _numbered(names):
    """The matrix misprints two tables' numbers."""
    return names.str.replace(r"^([A-Z]+)0+", r"\1", regex=True).replace(_MISPRINTS)


@cache
def labels():
    matrix = pd.read_csv(shared("reference/dhc_table_matrix.csv.gz"), encoding="utf-8-sig")
    return matrix["description"].groupby(_numbered(matrix["table_no"])).agg(list)


def test_every_table_is_where_the_bureau_put_it():
    theirs = pd.read_csv(shared("reference/dhc_segments.csv"))
    ours = [
        [number, name, fields.start, len(fields)]
        for number, tables in enumerate(segments(), 1)
        for name, fields in tables.items()
    ]
    assert ours == theirs.assign(table=_numbered(theirs["table"])).to_numpy().tolist()


def test_each_line_counts_whom_its_label_says():
    checked = 0
    for name in (name for name in SHELLS if name in (TABLES[DHC, name].base or name, "PCT17A", "PCT18A")):
        table = TABLES[DHC, name]
        parents = {part: line for line, parts in table.sums.items() for part in parts}
        for line, parent in parents.items():
            label, own, above = (
                labels()[name][line - 1].strip(),
                *(table.conditions[n - 1] for n in (line, parent)),
            )
            for attribute, (category, *_) in (
                (key, one) for key, one in own.items() if one != above.get(key)
            ):
                if attribute in ("age", "size"):
                    first, *last = map(int, re.findall(r"\d+", category))
                    said = list(map(int, re.findall(r"\d+", label)))
                    assert said == ([first, *last] if first else [(last or [0])[0] + 1]), (name, line)
                    checked += 1
                elif category in WORDS:
                    assert re.search(WORDS[category], label), (name, line)
                    checked += 1
    assert checked > 900


def test_each_iteration_is_of_the_race_and_origin_in_its_title():
    for name in (name for name in SHELLS if TABLES[DHC, name].base):
        confined, title = TABLES[DHC, name].confined, labels()[name][0].partition("[")[0].upper()
        origin = "not_hispanic" if "NOT HISPANIC" in title else "hispanic" if "HISPANIC" in title else None
        assert confined.get("hispanic", [None]) == [origin], name
        races = confined.get("race", [])
        assert (len(races) == 32) == ("IN COMBINATION" in title), name
        assert not races or (WORDS | {"other": "Some Other"})[races[0]].upper() in title, name


def test_a_table_is_answered_or_refused_by_name():
    assert len(NAMED_TABLES) >= 150
    for name in labels().index.difference(NAMED_TABLES):
        with pytest.raises(InputError, match=rf"no errors for table {name} \(.+\)\. \w"):
            table_lines(name, "table")


def test_the_standard_population_has_the_published_weights():
    """The National Center for Health Statistics' eleven weights for death rates."""
    bands = ["0", "1-4", *(f"{age}-{age + 9}" for age in range(5, 85, 10)), "85+"]
    weights = [13818, 55317, 145565, 138646, 135573, 162613, 134834, 87247, 66037, 44842, 15508]
    assert [standard_people(band, "") for band in bands] == pytest.approx(weights, abs=1)
    assert standard_people("0+", "") == 1_000_000
    with pytest.raises(InputError, match='do not add up to "15-17"'):
        standard_people("15-17", "")
