"""With a budget so large that there is no noise, every replicate is the upload: nothing drawn can leak."""

import numpy as np
import pytest

from checks.dhc_checks import DHC, H1, H4
from checks.downloads import PL94
from checks.releases import make_release, replicates_of
from dpvar.census.geography import AREA_KINDS
from dpvar.census.vocabulary import HHGQ, HISPANIC, LEVELS, URBAN_RURAL, VOTING_AGE

CODES = (["{state}"], ["001", "003"], ["000100", "000300"], ["1", "3"], ["1001", "1004"])
GEOGRAPHIES = {
    **{level: (LEVELS[: depth + 1], CODES[: depth + 1]) for depth, level in enumerate(LEVELS)},
    **{
        name: (kind.levels, (*CODES[: kind.scope], ["1".zfill(kind.width), "7".zfill(kind.width)]))
        for name, kind in AREA_KINDS.items()
    },
    "urban": ((*LEVELS[:3], URBAN_RURAL), (*CODES[:3], ["rural", "urban"])),
    "tracts alone": (["tract"], [["17001000100", "17001000200"]]),
}
TABLES = {
    "totals": (PL94, {}),
    "P1": (PL94, {"race": ["white", "black", "two_or_more"]}),
    "P2": (PL94, {"race_ethnicity": ["hispanic", "nh_white", "nh_asian"]}),
    "P1 to P4": (PL94, {"voting_age": VOTING_AGE, "hispanic": HISPANIC, "race": ["white", "white+aian"]}),
    "P3": (PL94 | {"universe": {"voting_age": ["18_plus"]}}, {"race": ["white", "black"]}),
    "P5": (PL94 | {"universe": {"hhgq": ["group_quarters"]}}, {"hhgq": HHGQ[1:]}),
    "H1": (H1, {"occupancy": ["occupied", "vacant"]}),
    "occupied": (H1 | {"universe": {"occupancy": ["occupied"]}}, {}),
    "H4": (H4 | {"universe": {"occupancy": ["occupied"]}}, {"tenure": ["owned", "rented"]}),
    "P12": (DHC, {"sex": ["male", "female"], "age": ["0-17", "18-64", "65+"]}),
    "P14": (DHC | {"universe": {"age": ["0-19"]}}, {"age": ["0-4", "5-19"]}),
}
CASES = sorted(
    {(table, geography) for table in TABLES for geography in ("county", "block_group", "block", "place")}
    | {(list(TABLES)[i % 3], geography) for i, geography in enumerate(GEOGRAPHIES)}
)


@pytest.mark.slow
@pytest.mark.parametrize(("table", "geography"), CASES)
def test_every_kind_of_upload_comes_back_exactly(table, geography):
    number = CASES.index((table, geography))
    (mechanism, attributes), (levels, codes) = TABLES[table], GEOGRAPHIES[geography]
    leaves = [""]
    for own in codes:
        leaves = [f"{leaf}/{code}".lstrip("/") for leaf in leaves for code in own]
    # A plain state, one with tribal areas, one whose spine follows towns, and Puerto Rico; whole or not.
    leaves = [leaf.format(state=("17", "40", "36", "72")[number % 4]) for leaf in leaves]
    top_level = levels[0] if number % 3 == 0 else None
    rng = np.random.default_rng(number)
    shape = (len(leaves), *map(len, attributes.values()))
    counts = rng.integers(1, 60, shape) * (rng.random(shape) < 0.8)
    release = make_release(mechanism | {"rho": 1e9}, counts, leaves, levels, attributes, top_level=top_level)
    for depth, tables in replicates_of(release, 2).items():
        uploaded = release.counts[depth].dense(release.schema.size)
        np.testing.assert_array_equal(tables, np.broadcast_to(uploaded, tables.shape))
