"""Tables that count only some people or some housing."""

import numpy as np
import pytest

from checks.dhc_checks import DHC, H1, H4
from checks.downloads import PL94, rows_of
from checks.releases import make_release
from dpvar.census.vocabulary import HHGQ, LEVELS
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.interface import Certainty
from dpvar.summary import summarize
from tests.speed import first_quick

BLOCKS = [f"17/001/000100/1/1{block:03}" for block in range(4)]
TRACTS = [f"17/001/{tract:04}00" for tract in range(1, 5)]
OCCUPIED = H1 | {"universe": {"occupancy": ["occupied"]}}
RENTERS = H4 | {"universe": {"tenure": ["rented"]}}
ADULTS = PL94 | {"universe": {"voting_age": ["18_plus"]}}
ELDERS = DHC | {"universe": {"age": ["65+"]}}
P5 = PL94 | {"universe": {"hhgq": ["group_quarters"]}}


def totals(mechanism, counts, leaves=BLOCKS, **columns):
    return make_release(mechanism, counts, leaves, LEVELS[: leaves[0].count("/") + 1], columns=columns)


def exact_zeros(release):
    leaves, total = np.arange(len(release.counts[-1])), release.schema.margin([]).matrix()
    kinds = build_mechanism(release).certainty(release.tree.leaf_depth, leaves, total)
    return (kinds[:, 0] == Certainty.STRUCTURAL_ZERO).tolist()


def is_modelled(release, depth):
    return "modelled" in rows_of(release, [{"name": "q", "level": release.tree.levels[depth]}], 2)["flags"][0]


@pytest.mark.parametrize("mechanism", first_quick([OCCUPIED, H4, RENTERS]))
@pytest.mark.parametrize("leaves", [BLOCKS, TRACTS])
def test_a_zero_of_some_housing_is_exact_only_where_there_is_none(mechanism, leaves):
    counts = [0, 0, 30, 40]
    known = totals(mechanism, counts, leaves, housing_units=[0, 5, 33, 44])
    assert exact_zeros(known) == [True, False, False, False]
    alone = totals(mechanism, counts, leaves)
    rows = rows_of(alone, [{"name": "q", "level": alone.tree.levels[-1]}], 16)[:2]
    assert [set(flags) - {"small_count"} for flags in rows["flags"]] == [{"modelled"}] * 2
    assert (rows["rmse"] > 0).all()
    assert (rows["upper"] >= 2).all()
    assert "only some kinds of housing" in " ".join(summarize(alone).warnings)
    assert "only some kinds of housing" not in " ".join(summarize(known).warnings)


@pytest.mark.parametrize("mechanism", [ADULTS, ELDERS])
@pytest.mark.parametrize("leaves", [BLOCKS, TRACTS])
def test_a_zero_of_some_people_is_exact_only_where_nobody_can_live(mechanism, leaves):
    counts, housing = [0, 0, 0, 40], [0, 0, 9, 30]
    assert not any(exact_zeros(totals(mechanism, counts, leaves)))
    assert not any(exact_zeros(totals(mechanism, counts, leaves, housing_units=housing)))
    for column in ({"gq_population": [0, 25, 0, 0]}, {"population": [0, 25, 0, 90]}):
        release = totals(mechanism, counts, leaves, housing_units=housing, **column)
        assert exact_zeros(release) == [True, False, False, False]
        assert build_mechanism(release).reruns[0].completion.people[1] == 25


def test_a_block_that_may_have_unseen_group_quarters_is_not_given_a_certain_zero():
    release = totals(ADULTS, [0, 20, 30, 40], housing_units=[0, 9, 20, 30])
    row = rows_of(release, [{"name": "q", "level": "block"}], 8).iloc[0]
    assert "modelled" in row["flags"]
    assert row["upper"] > 0
    assert "does not count everyone" in " ".join(summarize(release).warnings)


def test_a_zero_in_group_quarters_is_exact_since_a_facility_holds_someone():
    assert exact_zeros(totals(P5, [0, 7, 0, 90], TRACTS)) == [True, False, True, False]


@pytest.mark.parametrize("hhgq", [{}, {"hhgq": HHGQ[1:]}])
def test_the_rest_of_a_county_has_its_group_quarters_in_a_few_facilities(hhgq):
    """Residents of every type in every drawn tract would draw people out of the uploaded ones."""
    leaves = [f"17/031/{tract:04}00" for tract in range(1, 41)]
    counts = np.full((40, *map(len, hhgq.values())), 50)
    [rerun] = build_mechanism(make_release(P5, counts, leaves, None, hhgq)).reruns
    present = []
    for seed in range(8):
        table = rerun.completion.draw(np.random.default_rng(seed), rerun.stages[0])
        by_type = np.zeros((len(table.pieces), len(HHGQ)))
        np.add.at(by_type, (table.entries.rows, table.entries.cells // 252), table.entries.values)
        assert by_type[table.pieces.leaf >= 0, 1:].sum() == counts.sum()
        present.append(by_type[(table.pieces.leaf < 0) & (table.pieces.floor == 3), 1:] > 0)
    tracts = np.concatenate(present)
    assert 0.3 < tracts.sum(axis=1).mean() < 2
    assert tracts[:, HHGQ.index("college") - 1].mean() < 0.3


@pytest.mark.slow
def test_no_interval_of_tenure_passes_the_exact_number_of_units():
    counts, tenure = [[1, 0], [0, 0], [2, 1], [20, 5]], {"tenure": ["owned", "rented"]}
    release = make_release(H4, counts, BLOCKS, LEVELS, tenure, {"housing_units": [1, 2, 3, ""]})
    owned = {"name": "q", "level": "block", "where": {"tenure": ["owned"]}}
    uppers = rows_of(release, [owned], 12)["upper"].tolist()
    assert uppers[:3] == [1, 2, 3]
    assert 20 < uppers[3] < 60
    area = {"name": "q", "areas": [{"name": "a", "members": BLOCKS[:2]}]}
    assert rows_of(release, [area], 12)["upper"].item() == 3
