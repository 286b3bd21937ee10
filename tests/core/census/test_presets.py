from typing import get_args

import numpy as np
import pytest

from checks.releases import make_release, replicates_of
from dpvar.census.vocabulary import HHGQ, HISPANIC, LEVELS, RACES, VOTING_AGE
from dpvar.errors import InputError
from dpvar.mechanisms.census.presets import catalog
from dpvar.spec.preset import PresetName
from dpvar.summary import summarize

PL94 = {"type": "preset", "name": "census-2020-pl94"}
OF_1940 = {"type": "preset", "name": "census-1940", "epsilon": 1}
FULL = {"hhgq": HHGQ, "voting_age": VOTING_AGE, "hispanic": HISPANIC, "race": RACES}
NATION = [f"{state:02}/1/1/1/{block}" for state in range(51) for block in "12"]


def census(leaves, attributes=None, mechanism=PL94, levels=None, count=50, **fields):
    attributes = {"race": ["black", "white"]} if attributes is None else attributes
    counts = np.zeros((len(leaves), *map(len, attributes.values())))
    counts.reshape(len(leaves), -1)[:, 0] = count
    levels = levels or list(LEVELS[: leaves[0].count("/") + 1])
    return make_release(mechanism, counts, leaves, levels, attributes, **fields)


def test_the_2020_preset_gives_the_bureaus_noise_and_epsilon():
    summary = summarize(census(NATION, FULL, top_level="root"))
    deviations = {(m.name, m.level): round(m.variance**0.5, 3) for m in summary.measurements}
    assert [deviations.get(("total", level)) for level in ("root", *LEVELS)] == [
        None,
        1.1,
        2.168,
        2.472,
        1.752,
        89.237,
    ]
    assert [deviations["detailed", level] for level in ("root", *LEVELS)] == [
        4.434,
        4.454,
        4.415,
        4.457,
        2.016,
        3.177,
    ]
    assert summary.privacy.epsilon == pytest.approx(17.1435507, abs=1e-7)
    assert (summary.top_level, summary.cells, summary.mechanism.type) == ("root", 2016, "topdown")


def test_the_2020_presets_shares_spend_the_whole_budget():
    rho = sum(1 / m.scale**2 for m in summarize(census(NATION, FULL, top_level="root")).measurements)
    assert rho == pytest.approx((542 / 339) ** 2, rel=1e-12)


def test_the_1940_preset_gives_the_2019_codes_noise():
    release = census(
        ["1/1/1", "2/1/1"],
        {"hhgq": "012", "race": "ab"},
        OF_1940,
        ["state", "county", "ed"],
        top_level="state",
    )
    scales = {m.name: m.scale for m in summarize(release).measurements if m.level == "ed"}
    assert scales == pytest.approx({"detailed": 80, "hhgq": 8 / 0.225, "other_attributes": 8 / 0.675})


def test_puerto_rico_has_its_own_budget():
    summary = summarize(census(["72/1/1/1/1", "72/1/1/1/2"], FULL))
    rho, found = (542 / 339) ** 2, {(m.name, m.level): 1 / m.scale**2 for m in summary.measurements}
    expected = {
        ("race", "state"): 689 * 11 / 108,
        ("hispanic_by_race", "state"): 689 * 53 / 513,
        ("voting_age_by_hispanic_by_race", "state"): 689 * 56 / 513,
        ("detailed", "state"): 689 * 25 / 342,
        ("total", "county"): 695 * 3126 / 4097,
        ("total", "tract"): 772 * 1467 / 4102,
        ("hispanic_by_race", "tract"): 772 * 1732 / 4102,
        ("total", "block_group"): 1778 * 1876 / 4103,
        ("detailed", "block_group"): 1778 * 1417 / 4103,
        ("detailed", "block"): 165 * 3945 / 4097,
    }
    assert {key: found[key] for key in expected} == pytest.approx(
        {k: rho * v / 4099 for k, v in expected.items()}
    )
    assert ("total", "state") not in found
    assert sum(found.values()) == pytest.approx(rho, rel=1e-12)


@pytest.mark.slow
def test_puerto_rico_is_solved_apart_from_the_states_that_come_with_it():
    leaves = [f"{state}/{county:03}" for state in ("17", "39", "72") for county in range(30)]
    counts, attributes = np.full((90, 1, 1), 900), {"hispanic": ["hispanic"], "race": ["white"]}
    release = make_release(PL94, counts, leaves, None, attributes, top_level="root")
    errors = replicates_of(release, 60)[2].sum(axis=2) - 900
    # The counties' totals get 447/4099 of the budget in a state, and 695/4099 in Puerto Rico.
    assert errors[:, :60].std() == pytest.approx(2.168, rel=0.06)
    assert errors[:, 60:].std() == pytest.approx(2.168 * (447 / 695) ** 0.5, rel=0.09)


@pytest.mark.parametrize(("state", "name"), [("66", "Guam"), ("78", "Virgin Islands")])
def test_the_island_areas_are_refused_by_name(state, name):
    with pytest.raises(InputError, match=name):
        census([f"{state}/010", "17/001"][::-1])


def test_a_share_for_one_level_leaves_the_others_as_they_were():
    def scales(**fields):
        summary = summarize(census(["17/1", "17/2"], mechanism=PL94 | fields))
        return {m.level: m.scale for m in summary.measurements if m.name == "total"}

    usual, changed = scales(), scales(level_shares={"county": 0.5})
    assert changed == pytest.approx(usual | {"county": usual["county"] * (447 / 4099 / 0.5) ** 0.5})


def test_the_1940_preset_does_not_guess_what_is_whole():
    upload = {"mechanism": OF_1940, "levels": ["state", "county", "district"]}
    with pytest.raises(InputError, match="top_level: this is not the whole nation"):
        census(["1/1/1", "1/1/2"], **upload)
    release = census(["1/1/1", "1/1/2"], **upload, top_level="county")
    assert any("each county in full" in warning for warning in release.warnings)


def uploaded_again(release, leaves, **changes):
    echo = summarize(release).model_dump(mode="json")
    schema, counts = release.schema, release.counts[-1]
    return make_release(
        echo["mechanism"] | changes,
        counts.matrix(schema.size).toarray().reshape(-1, *schema.shape),
        leaves,
        echo["levels"],
        {axis["name"]: axis["categories"] for axis in echo["attributes"]},
        top_level=echo["top_level"],
    )


@pytest.mark.parametrize(
    ("leaves", "attributes", "fields"),
    [
        (["17/1/1", "17/1/2"], {"hhgq": HHGQ[:1], "voting_age": VOTING_AGE}, {}),
        (["17/1", "17/2", "72/1", "72/2"], None, {"level_shares": {"county": 0.5}, "rho": 1}),
        (["72/1", "72/2"], {"sex": ["male", "female"]}, {"name": "census-2020-dhc", "rho": 1}),
    ],
)
def test_a_2020_presets_echoed_spec_gives_its_own_numbers(leaves, attributes, fields):
    release = census(leaves, attributes, PL94 | fields, top_level="state")
    ours, again = (replicates_of(one, 5) for one in (release, uploaded_again(release, leaves)))
    assert np.array_equal(again[release.tree.leaf_depth], ours[release.tree.leaf_depth])


def test_edits_to_a_2020_presets_echoed_spec_take_effect_or_are_refused():
    leaves = ["17/1", "17/2"]
    release = census(leaves, top_level="state")
    detail = [{"name": "detailed", "by": list(FULL), "share": 1}]
    edited = uploaded_again(
        release,
        leaves,
        measurements=detail,
        passes=[],
        rho=0.1,
        level_shares=dict.fromkeys(("root", *LEVELS), 0.1),
    )
    (county,) = (one for one in summarize(edited).measurements if one.level == "county")
    assert (county.name, county.variance) == ("detailed", pytest.approx(1 / (0.1 * 0.1)))
    noisier, usual = (replicates_of(one, 30)[2].sum(axis=-1).std(axis=0) for one in (edited, release))
    assert (noisier > 2 * usual).all()
    with pytest.raises(InputError, match=r"mechanism\.invariants: .* keeps the Census Bureau's constraints"):
        uploaded_again(release, leaves, invariants=[])


def test_the_1940_presets_echoed_spec_gives_its_own_numbers():
    leaves, levels = ["1/1/1", "1/1/2"], ["state", "county", "district"]
    release = census(leaves, mechanism=OF_1940, levels=levels, top_level="county")
    echo = summarize(release).model_dump(mode="json")
    again = census(leaves, mechanism=echo["mechanism"], levels=levels, top_level=echo["top_level"])
    assert np.array_equal(replicates_of(again, 5)[3], replicates_of(release, 5)[3])


def test_the_preset_supplies_absent_races_and_keeps_the_counts_in_theirs():
    release = census(["1/1", "1/2"])
    assert set(release.schema.attributes[0].categories) == set(RACES)
    assert release.schema.labels(release.counts[0].cells[0]) == {"race": "black"}


def test_only_the_warnings_that_apply_are_given():
    def warnings(*arguments, **fields):
        return " ".join(summarize(census(*arguments, **fields)).warnings)

    blocks, columns = ["17/1/1/1/1000", "17/1/1/1/1001"], {"housing_units": [9, 9], "place": ["", "7"]}
    assert warnings(blocks, FULL, columns=columns, top_level="county").count("state 17") == 1
    assert "PLACE and COUSUB" in warnings(blocks, FULL)
    assert "Add P2, P3 and P4" in warnings(["17/1", "17/2"])
    assert "Download blocks" in warnings(["17/1/1/1", "17/1/1/2"], FULL)
    assert "does not mark tribal areas" in warnings(["40/1", "40/2"], FULL)
    assert not warnings(["17"], FULL, count=12_812_508)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"attributes": {"sex": "fm"}}, 'no attribute "sex"'),
        ({"attributes": {"race": ["White"]}}, 'Did you mean "white"'),
        ({"attributes": {"race": ["two_or_more", "white+black"]}}, "overlap"),
        ({"levels": ["state", "tract"]}, "consecutive levels"),
        ({"mechanism": PL94 | {"epsilon": 1}}, "takes `rho`"),
        ({"mechanism": {"type": "preset", "name": "census-1940"}}, "needs `epsilon`"),
    ],
)
def test_what_a_preset_cannot_stand_for_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        census(["1/1", "1/2"], **arguments)


def test_the_catalog_shows_what_a_complete_upload_gets():
    units = {"housing_units": [1] * 102} | {f"{kind}_units": [0] * 102 for kind in HHGQ[1:]}
    shown = {preset.name: preset.mechanism for preset in catalog()}
    assert list(shown) == list(get_args(PresetName))
    assert shown["census-2020-pl94"] == census(NATION, FULL, columns=units, top_level="root").mechanism
