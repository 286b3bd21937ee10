import numpy as np
import pytest

from dpvar.census.presets import catalog
from dpvar.census.vocabulary import HHGQ, HISPANIC, LEVELS, RACES, VOTING_AGE
from dpvar.errors import InputError
from dpvar.summary import summarize
from tests.releases import make_release, replicates_of

PL94 = {"type": "preset", "name": "census-2020-pl94"}
FULL = {"hhgq": HHGQ, "voting_age": VOTING_AGE, "hispanic": HISPANIC, "race": RACES}
NATION = [f"{state:02}/1/1/1/{block}" for state in range(51) for block in "12"]


def census(leaves, attributes=None, mechanism=PL94, levels=None, **fields):
    attributes = {"race": ["black", "white"]} if attributes is None else attributes
    counts = np.zeros((len(leaves), *map(len, attributes.values())))
    counts.reshape(len(leaves), -1)[:, 0] = 50
    levels = levels or list(LEVELS[: leaves[0].count("/") + 1])
    return make_release(mechanism, counts, leaves, levels, attributes, **fields)


def test_the_2020_preset_gives_the_bureaus_noise_and_epsilon():
    summary = summarize(census(NATION, FULL))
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
    rho = sum(1 / m.scale**2 for m in summarize(census(NATION, FULL)).measurements)
    assert rho == pytest.approx((542 / 339) ** 2, rel=1e-12)


def test_the_1940_preset_gives_the_2019_codes_noise():
    release = census(
        ["1/1/1", "2/1/1"],
        {"hhgq": "012", "race": "ab"},
        {"type": "preset", "name": "census-1940", "epsilon": 1},
        ["state", "county", "ed"],
    )
    scales = {m.name: m.scale for m in summarize(release).measurements if m.level == "ed"}
    assert scales == pytest.approx({"detailed": 80, "hhgq": 8 / 0.225, "other_attributes": 8 / 0.675})


@pytest.mark.parametrize(
    ("leaves", "top", "exact"),
    [
        (["1/1/1", "2/1/1"], "state", True),
        (["1/1/1", "1/2/1"], "state", True),
        (["1/1/1", "1/1/2"], "county", False),
    ],
)
def test_a_partial_upload_starts_at_its_deepest_single_node(leaves, top, exact):
    release = census(leaves)
    assert summarize(release).top_level == top
    assert any(f"each {top} in full" in warning for warning in release.warnings)
    assert (replicates_of(release, 30)[0].sum(axis=2).std() == 0) == exact


def test_the_echoed_spec_gives_the_presets_own_numbers():
    release = census(["1/1/1", "1/1/2"], {"hhgq": HHGQ[:1], "voting_age": VOTING_AGE})
    echo = summarize(release).model_dump(mode="json")
    attributes = {axis["name"]: axis["categories"] for axis in echo["attributes"]}
    again = census(["1/1/1", "1/1/2"], attributes, echo["mechanism"], top_level=echo["top_level"])
    assert np.array_equal(replicates_of(again, 5)[3], replicates_of(release, 5)[3])


def test_the_preset_supplies_absent_races_and_keeps_the_counts_in_theirs():
    release = census(["1/1", "1/2"])
    assert set(release.schema.attributes[0].categories) == set(RACES)
    assert release.schema.labels(release.counts[0].cells[0]) == {"race": "black"}


def test_every_approximation_is_named():
    warnings = " ".join(census(["1/1", "1/2"], {"race": ["white", "two_or_more"]}).warnings)
    for phrase in (
        "not the production run",
        "stops at county",
        "no hhgq axis",
        "no hispanic axis",
        "housing_units",
    ):
        assert phrase in warnings
    assert '"two_or_more" stands for 57' in warnings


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
    assert list(shown) == ["census-1940", "census-2020-pl94"]
    assert shown["census-2020-pl94"] == census(NATION, FULL, columns=units).mechanism
