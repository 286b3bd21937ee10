"""Places, districts and other areas that come without their blocks."""

import numpy as np
import pytest

from checks.area_checks import by_size, guernsey_towns, like_areas
from checks.downloads import PL94, pooled, rows_of
from checks.releases import make_release, replicates_of
from dpvar.census.states import POPULATIONS


@pytest.mark.slow
def test_guernseys_places_and_townships_are_covered_when_uploaded_as_such():
    assert guernsey_towns(30).loc["together", "coverage"] >= 0.85


def test_districts_that_fill_a_state_keep_its_total_and_share_their_errors():
    sizes = [POPULATIONS["56"] - 300_000, 300_000]
    release = make_release(PL94, sizes, ["56/001", "56/002"], ["state", "state_senate_district"])
    errors = replicates_of(release, 2)[2][..., 0] - sizes
    assert errors.any()
    assert (errors.sum(axis=1) == 0).all()


@pytest.mark.slow
def test_a_village_within_a_town_is_far_noisier_than_a_city():
    names = ["Alder city, New York"] * 6 + ["Birch village, New York"] * 6
    leaves = [f"36/{number:05}" for number in range(12)]
    release = make_release(PL94, [2000] * 12, leaves, ["state", "place"], columns={"name": names})
    errors = rows_of(release, [{"name": "places", "level": "place"}], 12)["rmse"]
    assert errors[6:].min() > 2 * errors[:6].min()


def test_a_tracts_urban_and_rural_parts_are_noisier_than_the_tract():
    leaves = [f"17/001/{tract}/{part}" for tract in range(6) for part in ("rural", "urban")]
    release = make_release(
        PL94, [2000] * 12, leaves, ["state", "county", "tract", "urban_rural"], top_level="county"
    )
    replicates = replicates_of(release, 15)
    assert pooled(replicates[3] - 4000) == pytest.approx(2.4, rel=0.35)
    assert pooled(replicates[4] - 2000) > 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "state"), [("county_subdivision", "42"), ("unified_school_district", "42"), ("aian_area", "")]
)
def test_errors_by_size_are_near_the_bureaus(kind, state):
    found = by_size(kind, state, 16)
    assert np.log(found["ours"] / found["bureau"]).abs().max() < np.log(1.5), found


@pytest.mark.slow
def test_precincts_with_no_blocks_get_the_errors_of_like_areas_of_blocks():
    table, blocks = like_areas("voting_district", 1500, 4, tracts=60)
    assert 1 / 1.5 < table / blocks < 1.5
