"""The census's categories, as a table's reader would say them."""

from collections.abc import Sequence

from dpvar.census.shells import Conditions

RACE_WORDS = {
    "white": "White",
    "black": "Black or African American",
    "aian": "American Indian and Alaska Native",
    "asian": "Asian",
    "nhpi": "Native Hawaiian and Other Pacific Islander",
    "other": "Some other race",
}
_QUARTERS = {
    "household": "in households",
    "group_quarters": "in group quarters",
    "institutional": "in institutions",
    "correctional": "in correctional facilities for adults",
    "juvenile": "in juvenile facilities",
    "nursing": "in nursing facilities",
    "other_institutional": "in other institutions",
    "noninstitutional": "not in institutions",
    "college": "in college housing",
    "military": "in military quarters",
    "other": "in other group quarters",
}
_CHILDREN = {
    "none": "no {} under 18",
    "any": "with {} under 18",
    "under_6": "with {} under 6 only",
    "6_to_17": "with {} of 6 to 17 only",
    "both": "with {} under 6 and of 6 to 17",
}
_WORDS = {
    "hhgq": _QUARTERS,
    "race": {race: f"{words} alone" for race, words in RACE_WORDS.items()}
    | {"two_or_more": "two or more races"},
    "hispanic": {"hispanic": "Hispanic or Latino", "not_hispanic": "not Hispanic or Latino"},
    "voting_age": {"18_plus": "18 and over"},
    "relationship": _QUARTERS
    | {
        "householder_alone": "householder living alone",
        "householder_with_others": "householder not living alone",
        "child_in_law": "son-in-law or daughter-in-law",
        "nonrelative": "other nonrelative",
    },
    "tenure": {"mortgage": "owned with a mortgage"},
    "vacancy": {"seasonal": "for seasonal or occasional use", "migrant": "for migrant workers"},
    "household_type": {
        "male_householder": "family of a male householder with no spouse",
        "female_householder": "family of a female householder with no spouse",
        "nonfamily_with_others": "nonfamily, not living alone",
    },
    "couple": {"none": "no spouse or partner"},
    "own_children": {label: words.format("own children") for label, words in _CHILDREN.items()},
    "children": {label: words.format("children") for label, words in _CHILDREN.items()},
    "minors": {label: words.format("people") for label, words in _CHILDREN.items()},
    "generations": {"three_or_more": "three or more generations", "one_or_two": "one or two generations"},
    "oldest": {f"{age}+": f"someone aged {age} or over" for age in (60, 65, 75)}
    | {f"under_{age}": f"nobody aged {age} or over" for age in (60, 65, 75)},
}


def in_words(conditions: Conditions) -> str:
    return ", ".join(_words(attribute, labels) for attribute, labels in conditions.items())


def _words(attribute: str, labels: Sequence[str]) -> str:
    if attribute == "race" and labels[1:]:
        return f"{RACE_WORDS[labels[0]]} alone or in combination"
    if attribute == "size":
        return "1 person" if labels[0] == "1" else f"{labels[0].replace('+', ' or more')} people"
    if attribute == "age":
        return _ages(labels[0])
    own = _WORDS.get(attribute, {})
    plain = (one.replace("_sex", "-sex").replace("_in_law", "-in-law").replace("_", " ") for one in labels)
    return " or ".join(own.get(label, words) for label, words in zip(labels, plain, strict=True))


def _ages(label: str) -> str:
    first, _, last = label.partition("-")
    if first == "0":
        return f"under {int(last or 0) + 1}"
    return "aged " + label.replace("-", " to ").replace("+", " and over")
