import numpy as np
import pytest

from checks.jobs import CLAMPED
from checks.releases import make_release
from dpvar.errors import InputError
from dpvar.queries.directory import list_geographies

COUNTIES = {
    "13/075": ("Cook County", "Georgia"),
    "17/001": ("Hancook County", "Illinois"),
    "17/031": ("Cook County", "Illinois"),
    "17/163": ("St. Clair County", "Illinois"),
    "35/013": ("Doña Ana County", "New Mexico"),
    "48/097": ("Cooke County", "Texas"),
    "48/099": ("Cook", "Texas"),
}
NAMES = dict(zip(("name", "state_name"), zip(*COUNTIES.values(), strict=True), strict=True))
RELEASE = make_release(CLAMPED, np.ones((7, 1)), list(COUNTIES), columns=NAMES)


def found(search="", level=None, within=(), page=slice(100)):
    return [one.id for one in list_geographies(RELEASE, level, within, search, page)[0]]


@pytest.mark.parametrize(
    ("search", "ids"),
    [
        ("COOK", ["48/099", "13/075", "17/031", "48/097", "17/001"]),
        ("Cook County, Illinois", ["17/031", "17/001"]),
        ("dona ana", ["35/013"]),
        ("st clair", ["17/163"]),
        ("illinois", ["17"]),
        ("17031", ["17/031"]),
        ("0500000US17031", ["17/031"]),
        ("17/031", ["17/031"]),
        ("13", ["13", "13/075", "35/013"]),
        (".*", []),
    ],
)
def test_a_search_gives_the_best_matches_first(search, ids):
    assert found(search) == ids


def test_geographies_are_listed_from_the_top_by_level_and_within_others():
    assert found(page=slice(3, 6)) == ["48", "13/075", "17/001"]
    assert found(level="county", within=["48", "13075"]) == ["13/075", "48/097", "48/099"]
    [one], total = list_geographies(RELEASE, "county", ["17"], "cook", slice(1))
    assert (total, *dict(one).values()) == (2, "17/031", "county", "17031", "Cook County", "17", "Illinois")
    with pytest.raises(InputError, match=r'within\[0\]: .* Did you mean "17" \(Illinois\)'):
        found(within=["Illinois"])
    with pytest.raises(InputError, match=r'level: "counties" is not a level. Did you mean "county"'):
        found(level="counties")
