import numpy as np
import pytest
from scipy import stats

from checks.downloads import PL94
from checks.releases import make_release
from dpvar.census.vocabulary import HHGQ
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census.shares import Lists

BLOCKS = [f"40/00{c}/00{t}00/{g}/{g}00{b}" for c in (1, 3) for t in (1, 2) for g in (1, 3) for b in (0, 1, 4)]
GEOGRAPHIES = {
    "blocks": (BLOCKS, ["state", "county", "tract", "block_group", "block"]),
    "block groups": (sorted({block[:-5] for block in BLOCKS}), ["state", "county", "tract", "block_group"]),
    "counties": (["40/001", "40/003", "72/001"], ["state", "county"]),
    "tracts alone": (["17031000100", "17031000200", "18001000100"], ["tract"]),
    "places": (["36/00100", "36/00200", "39/00100"], ["state", "place"]),
    "precincts": (["39/001/A", "39/001/B", "39/003/A"], ["state", "county", "voting_district"]),
    "urban parts": (["17/001/rural", "17/001/urban"], ["state", "county", "urban_rural"]),
    "tracts' urban parts": (["17/1/1/rural", "17/1/1/urban"], ["state", "county", "tract", "urban_rural"]),
    "ZIP areas": (["00601", "60601"], ["zcta"]),
    "tribal areas": (["0010", "2430"], ["aian_area"]),
}
ATTRIBUTES = {
    "none": ({}, {}),
    "coarse": ({"race": ["white", "two_or_more"], "hhgq": ["household", "group_quarters"]}, {}),
    "some lines": ({"race_ethnicity": ["hispanic", "nh_white", "remainder"]}, {}),
    "adults": ({"hispanic": ["hispanic"]}, {"universe": {"voting_age": ["18_plus"]}}),
    "fractions": ({"voting_age": ["18_plus", "under_18"]}, {"integer": False}),
}


def upload(geography, attributes="none", **fields):
    (leaves, levels), (axes, mechanism) = GEOGRAPHIES[geography], ATTRIBUTES[attributes]
    shape = (len(leaves), *map(len, axes.values()))
    counts = np.random.default_rng(0).integers(0, 90 if geography == "blocks" else 2500, shape) * 1.0
    counts += 0.25 * (attributes == "fractions")
    return make_release(PL94 | mechanism, counts, leaves, levels, axes, **fields)


def draw(release, seed=0):
    [rerun] = build_mechanism(release).reruns
    return rerun.completion.draw(np.random.default_rng(seed), rerun.stages[-1])


@pytest.mark.parametrize("top_level", [None, "first"])
@pytest.mark.parametrize("attributes", ATTRIBUTES)
@pytest.mark.parametrize("geography", GEOGRAPHIES)
def test_a_completion_adds_up_exactly_to_the_upload(geography, attributes, top_level):
    release = upload(geography, attributes, top_level=top_level and GEOGRAPHIES[geography][1][0])
    table, cell_map = draw(release), build_mechanism(release).reruns[0].shown.cell_map
    leaves, cells = table.pieces.leaf[table.entries.rows], cell_map[table.entries.cells]
    own, sums = (leaves >= 0) & (cells >= 0), np.zeros((len(release.counts[-1]), release.schema.size))
    np.add.at(sums, (leaves[own], cells[own]), table.entries.values[own])
    assert np.array_equal(sums, release.counts[-1].dense(release.schema.size))
    assert (table.entries.values > 0).all()
    nursing_minors = table.entries.cells // 126 == 2 * HHGQ.index("nursing")
    assert not nursing_minors.any()


def test_the_number_of_blocks_is_redrawn_and_a_seed_repeats_it():
    release = upload("block groups", top_level="county")
    numbers = [np.count_nonzero(draw(release, seed).pieces.leaf >= 0) for seed in (0, 1, 2, 0)]
    assert numbers[0] == numbers[3]
    assert len(set(numbers)) == 3


def test_group_quarters_come_from_p5_where_it_is_given():
    given = {f"{kind}_population": [0] * 8 for kind in HHGQ[1:]}
    given |= {"nursing_population": [60] + [0] * 7, "college_population": [5, 400] + [0] * 6}
    table = draw(upload("block groups", columns=given, top_level="county"))
    leaves, types = table.pieces.leaf[table.entries.rows], table.entries.cells // 252
    found = np.zeros((8, 8))
    np.add.at(found, (leaves[leaves >= 0], types[leaves >= 0]), table.entries.values[leaves >= 0])
    assert np.array_equal(found[:, 1:], np.array(list(given.values())).T)
    assert len(set(table.entries.rows[(leaves == 0) & (types == HHGQ.index("nursing"))])) == 1


def test_people_in_a_block_with_no_housing_are_in_group_quarters():
    table = draw(upload("blocks", columns={"housing_units": [0] + [9] * 23}, top_level="county"))
    assert (table.entries.cells[table.pieces.leaf[table.entries.rows] == 0] >= 252).all()


@pytest.mark.parametrize("count", [3, 40, 5000])
def test_counts_are_shared_as_a_multinomial(count):
    shares, draws = np.array([0.6, 0.25, 0.1, 0.05]), 40_000
    lists = Lists.of(1, np.zeros(4, int), np.arange(4), shares)
    table = (
        lists.share(np.random.default_rng(1), np.full(draws, 1.0 * count), np.zeros(draws, int))
        .histograms(draws, 4)
        .dense(4)
    )
    assert (table.sum(axis=1) == count).all()
    expected = stats.multinomial(count, shares)
    assert (abs(table.mean(axis=0) - expected.mean()) < 5 * np.sqrt(np.diag(expected.cov()) / draws)).all()
    assert table.var(axis=0) == pytest.approx(np.diag(expected.cov()), rel=0.07)
