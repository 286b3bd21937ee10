"""Whether the names of categories or places show that they may count the same people."""

import itertools
import math
import re
from collections.abc import Sequence

from dpvar.keys import column_key

# Words that show two columns to count the same people, or different things, unless all names have the same.
_APART = r"(?<![a-z])(pop|population|tot|total|all|any|c?vap|adults|households?|hh|housing|units)(?![a-z])"
_FILLER = r"\b(aged?|ages|years?|yrs|old|pop|population|people|persons|alone|and|or|of)\b"
_NUMBER = r"(\d+(?:\.\d+)?)"
_RANGE = re.compile(
    rf"(?:(?:under|below|less than|<|\bu|\blt) ?{_NUMBER}|{_NUMBER} (?:under|younger|less)"
    rf"|(?:over|above|more than|>=?) ?{_NUMBER}|{_NUMBER} ?(?:\+|plus|over|older|up|more)"
    rf"|{_NUMBER}(?:(?: to | ?[-\u2013] ?| ){_NUMBER})?)"
)
_SUBJECTS = {
    "sex": "(fe)?males?|(wo)?men",
    "age": r"child(ren)?|kids|minors|youths?|adults?|seniors?|elderly|under \d+|\d+ ?(\+|plus|over|older)",
    "race": "white|black( african american)?|african american|asian|hispanic( latino)?|latino",
}
_NO_SUBJECT = r"other|unknown|unspec|missing|\bno[nt]|trans|declin|refus|total|^.?$|^all\b"
_MOST_COMPARED = 300


def may_overlap(names: Sequence[str]) -> bool:
    """For names of measures: whether they show several years, a total, or groups that overlap."""
    keys = [column_key(name.replace("+", " plus")) for name in names]
    subjects = {tuple(re.findall(_APART, key)) for key in keys}
    years = {year for key in keys for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", key)}
    ends = {re.sub(r"\D", "", key) for key in keys if re.search("plus|over|older", key)}
    return len(years) > 1 or len(subjects) > 1 or len(ends) > 1 or groups_overlap(names)


def groups_overlap(names: Sequence[str], heading: str = "") -> bool:
    """Whether they show ranges that overlap, years, origin beside race, or two of sex, age and race."""
    texts = [_plain(name) for name in names[:_MOST_COMPARED]]
    ranges = [found for text in texts if (found := _range(text))]
    for (whom, low, high), (others, start, end) in itertools.combinations(ranges, 2):
        if whom == others and low < end and start < high:
            return True
    if re.fullmatch("(census_?|data_?)?(year|yr)|vintage", column_key(heading)):
        return len(names) > 1
    if re.search("sex|gender|ethnic", column_key(heading)):
        return False  # Such a column gives each person one of its labels.

    def having(pattern: str) -> bool:
        return any(re.search(pattern, text) for text in texts)

    if having("hisp|latin[oax]") and having("white|black") and not having(r"nh|no[nt][ -]?hisp"):
        return True
    subjects = [
        next((subject for subject, pattern in _SUBJECTS.items() if re.fullmatch(pattern, text)), "")
        for text in texts
        if not re.search(_NO_SUBJECT, text)
    ]
    # The two sexes leave no room for any other group.
    return len(set(subjects) - {""}) > 1 or 1 < subjects.count("sex") < len(subjects)


def mixes_counties(names: Sequence[str]) -> bool:
    """Whether places are counties, and others that may lie in them. A city can stand for a county."""
    heads = [name.partition(",")[0].casefold() for name in names]
    alike = (" county", " parish", " city", " borough", " census area", " municipality", " municipio")
    others = [head for head in heads if not head.endswith((*alike, " region", "of columbia"))]
    return sum(head.endswith(alike[:2]) for head in heads) > 1 and len(others) > 1


def _plain(name: str) -> str:
    """Without case, thousands separators, and words that tell no groups apart."""
    text = re.sub(r"(?<=\d)[.,](?=\d{3}\b)|\$", "", name.casefold().replace("_", " "))
    return " ".join(re.sub(_FILLER, " ", text).split())


def _range(text: str) -> tuple[str, float, float] | None:
    """What else the name says, and the ends of its one range."""
    if not (match := _RANGE.search(text)) or re.search(r"\d", whom := text.replace(match[0], "", 1)):
        return None
    under, at_most, over, at_least, first, last = match.groups()
    low = float(over or at_least or first or -math.inf)
    high = float(under or at_most or last or first or math.inf)
    return (whom.strip(), low, high) if low <= high else None
