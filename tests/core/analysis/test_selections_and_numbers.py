"""Exclusions, unions, Census groups, the user's own numbers and comparisons of every row."""

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, GAUSSIAN, area, ask, column, keep, run
from checks.releases import make_release
from dpvar.analysis.comparisons import compare
from dpvar.errors import InputError
from dpvar.queries.groups import available_groups, group_cells
from dpvar.release.schema import Attribute, Schema
from dpvar.spec.base import parse
from dpvar.spec.kept import ComparisonsRequest, QueriesRequest
from tests.dense import EARLIER, GEOIDS, TRACTS, assert_rows_are

TRACT = {"level": "tract"}
NOT_WHITE = {"any_of": [{"where": {"hispanic": ["hispanic"]}}, {"where_not": {"race": ["white"]}}]}
CASES = np.arange(24).reshape(12, 2) % 7
EVENTS = {
    "column": "cases",
    "rows": [
        {"GEOID": geoid, "voting_age": age, "cases": int(CASES[i, j])}
        for i, geoid in enumerate(GEOIDS)
        for j, age in enumerate(["under_18", "18_plus"])
    ],
}
STANDARD = {"attribute": "voting_age", "population": {"18_plus": 3, "under_18": 1}}


def total(x):
    return x.sum(axis=(2, 3, 4))


def minority(x):
    return total(x) - x[:, :, 0, 0].sum(axis=2)


def counties(x):
    return x.reshape(len(x), 2, 6, *x.shape[2:]).sum(axis=2)


ANSWERS = {
    "union": (NOT_WHITE, minority),
    "minority": ({"groups": ["minority"]}, minority),
    "complement": ({"where_not": {"hispanic": ["not_hispanic"], "race": ["white"]}}, minority),
    "exclusion by race": (
        {"where_not": {"race": ["black"]}, "by": ["race"]},
        lambda x: x[:, :, :, [0, 2, 3, 4]].sum(axis=(2, 4)),
    ),
    "share of adults": (
        {"groups": ["black_alone_or_in_combination"], "share_of": {"groups": ["voting_age"]}},
        lambda x: x[..., 1][..., [1, 3, 4]].sum(axis=(2, 3)) / x[..., 1].sum(axis=(2, 3)),
    ),
    "weighted groups": (
        {"sum": [{"groups": ["black_alone"]}, {"groups": ["two_or_more_races", "under_18"], "weight": 0.5}]},
        lambda x: x[:, :, :, 1].sum(axis=(2, 3)) + 0.5 * x[:, :, :, 3:, 0].sum(axis=(2, 3)),
    ),
    "change": ({"minus": {"column": "Pop 2010"}}, lambda x: total(x) - EARLIER),
    "growth of counties": (
        {"level": "county", "ratio_to": {"column": "pop_2010"}},
        lambda x: total(counties(x)) / np.reshape(EARLIER, (2, 6)).sum(axis=1),
    ),
    "crude rate": (
        {"rate": {"numerator": EVENTS, "per": 1000}},
        lambda x: 1000 * CASES.sum(axis=1) / total(x),
    ),
    "rate of adults": (
        {"groups": ["voting_age"], "rate": {"numerator": EVENTS}},
        lambda x: CASES[:, 1] / x[..., 1].sum(axis=(2, 3)),
    ),
    "rate by age": (
        {"by": ["voting_age"], "rate": {"numerator": EVENTS}},
        lambda x: CASES / x.sum(axis=(2, 3)),
    ),
    "standardised rate": (
        {"rate": {"numerator": EVENTS, "per": 1e5, "standard": STANDARD}},
        lambda x: 1e5 * CASES / x.sum(axis=(2, 3)) @ [0.25, 0.75],
    ),
    "standardised rate of counties": (
        {"level": "county", "rate": {"numerator": EVENTS, "standard": STANDARD}},
        lambda x: counties(CASES[None]) / counties(x).sum(axis=(2, 3)) @ [0.25, 0.75],
    ),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_each_kind_of_answer_equals_a_dense_calculation_on_exported_replicates(census, kind):
    (job, dense), (query, answers) = census, ANSWERS[kind]
    assert_rows_are(ask(job, TRACT | query), answers(dense))


def test_a_job_gives_the_rows_that_kept_replicates_do(census):
    queries = [{"name": name} | TRACT | query for name, (query, _) in ANSWERS.items()]
    assert run(census[0].release, queries, replicates=40) == ask(census[0], queries)


def test_numbers_follow_an_areas_weights_or_come_by_its_name(census):
    job, dense = census
    places, people = area(TRACTS[0], (TRACTS[7], 0.5), name="x"), total(dense)[:, [0, 7]] @ [1, 0.5]
    assert_rows_are(ask(job, places | {"minus": {"column": "pop_2010"}}), people - 600 - 670 / 2)
    own = {"column": "n", "rows": [{"geography": "y", "n": 1}, {"geography": "x", "n": 9}]}
    assert_rows_are(ask(job, places | {"rate": {"numerator": own}}), 9 / people)


def test_a_rate_and_a_change_take_their_intervals_from_that_of_the_count(tmp_path):
    counts = np.random.default_rng(0).poisson(3, (600, 1))
    job = keep(tmp_path, make_release(CLAMPED, counts, columns={"cases": [2] * 599 + [0]}), replicates=30)
    people, change, rate = (
        ask(job, {"level": "place", **more})
        for more in ({}, {"minus": {"column": "cases"}}, {"rate": {"numerator": {"column": "cases"}}})
    )
    assert {row["interval"] for row in people + change} == {"calibrated"}
    lower, upper, known = column(people, "lower")[:-1], column(people, "upper")[:-1], counts[:-1, 0] > 0
    assert column(change, "lower")[:-1].tolist() == (lower - 2).tolist()
    assert column(rate, "lower")[:-1][known] == pytest.approx(2 / upper[known])
    assert column(rate, "upper")[:-1][known] == pytest.approx(2 / np.maximum(lower, 1)[known])
    assert {
        (*row["flags"], row["value"], row["upper"]) for row, k in zip(rate, known, strict=False) if not k
    } == {("zero_denominator", None, None)}
    assert (rate[-1]["value"], rate[-1]["upper"], rate[-1]["flags"]) == (0, 0, ["invariant"])


def test_rates_of_large_counts_have_the_delta_methods_errors():
    release = make_release(GAUSSIAN, [[4000, 1000]])
    events = {"column": "n", "rows": [{"place": "000", "a": a, "n": n} for a, n in (("a0", 40), ("a1", 50))]}
    [crude] = run(release, {"level": "place", "rate": {"numerator": events}}, method="closed_form")
    assert crude["std_error"] == pytest.approx(90 / 5000**2 * 2 * np.sqrt(2))
    rate = {"numerator": events, "standard": {"attribute": "a", "population": {"a0": 16, "a1": 1}}}
    [row] = run(release, {"rate": rate}, replicates=20_000, interval="normal")
    error = 2 * np.hypot(16 / 17 * 40 / 4000**2, 1 / 17 * 50 / 1000**2)
    assert (row["upper"] - row["lower"]) / 2 == pytest.approx(stats.norm.ppf(0.95) * error, rel=0.02)
    with pytest.raises(InputError, match=r"rate\.standard: a standardised rate has no closed form"):
        run(release, {"rate": rate}, method="closed_form")


def rows_of(*rows, **more):
    return {"rate": {"numerator": {"column": "n", "rows": list(rows), **more}}}


@pytest.mark.parametrize(
    ("query", "refusal"),
    [
        ({"where_not": {"race": ["whit"]}}, r'where_not.race: "whit" is not a category.*"white"'),
        ({"any_of": [{}, {"where": {"rac": ["white"]}}]}, r'any_of\[1\].where: .*Did you mean "race"'),
        ({"groups": ["voting_age", "under_18"]}, "groups: nobody is both.*use `any_of`"),
        ({"groups": ["nhpi_alone"]}, "groups: this release has no categories for"),
        ({"groups": ["black"]}, r"groups\[0\]: this should be 'minority'"),
        ({"minus": {"column": "pop"}}, 'minus.column: "pop" is not a column of the geography list'),
        ({"minus": {"column": "name"}}, 'minus.column, at "17/001/000100": this must be a plain number'),
        ({"by": ["race"], "minus": {"column": "pop_2010"}}, 'minus: the query is broken down by "race"'),
        (rows_of({"geoid": GEOIDS[0], "n": 1}), 'lacks 11 of the 12.*"17/001/000200".*`default`'),
        (rows_of({"geoid": "17001", "n": 1}), "numerator: these numbers are by county"),
        (rows_of({"geoid": GEOIDS[0], "n": 1}, {"geoid": "17", "n": 1}), r"rows\[1\]: .*one level"),
        (rows_of(*[{"geoid": GEOIDS[0], "n": 1}] * 2), r"rows\[1\]: an earlier row has the same"),
        (rows_of({"geoid": GEOIDS[0], "n": "<5"}), r"rows\[0\].n: this must be a plain number, but got '<5'"),
        (rows_of({"geoid": GEOIDS[0], "n": -1}), r"rows\[0\].n: events cannot be negative"),
        (rows_of({"geoid": GEOIDS[0], "race": "x", "n": 1}), r'rows\[0\].race: "x" is not a category'),
        (rows_of({"fips": GEOIDS[0], "n": 1}), "rows: no column says which geography"),
        (
            rows_of({"geoid": GEOIDS[0], "kind": "one", "n": 1}, default=0)
            | {"where": {"race": ["white"]}}
            | {
                "recodes": [
                    {
                        "name": "kind",
                        "attribute": "race",
                        "groups": {"one": ["white", "black", "asian"], "two": ["white+black", "black+asian"]},
                    }
                ]
            },
            "counts only part of some of these rows' categories",
        ),
        (
            {"rate": {"numerator": EVENTS, "standard": STANDARD | {"population": {"18_plus": 1}}}},
            'standard.population: there is no number for "under_18"',
        ),
        (
            {"rate": {"numerator": {"column": "pop_2010"}, "standard": STANDARD}},
            'numerator: the query is broken down by "voting_age"',
        ),
        ({"geographies": ["Tract 11"]}, r'Did you mean "17/003/000600" \(Tract 11, Cook County\)'),
        ({"within": ["dona anna county"]}, r'Did you mean "17/001" \(Doña Ana County\)'),
    ],
)
def test_a_refusal_names_the_place_and_the_remedy(census, query, refusal):
    with pytest.raises(InputError, match=rf"queries\[0\]\..*{refusal}"):
        ask(census[0], TRACT | query)


def test_a_default_stands_for_missing_rows(census):
    rows = ask(census[0], {"level": "county"} | rows_of({"geoid": GEOIDS[0], "n": 6}, default=0))
    assert_rows_are(rows, [6, 0] / total(counties(census[1])))


def precinct_rates(rows, names=("1", "2"), **more):
    """Six precincts of 1,000 people, in two areas."""
    release = make_release(GAUSSIAN, [[1000]] * 6, list("123456"), ["precinct"])
    areas = [{"name": name, "members": list(some)} for name, some in zip(names, ("123", "456"), strict=True)]
    rate = {"numerator": {"column": "n", "rows": rows, **more}, "per": 3000}
    return column(run(release, {"areas": areas, "rate": rate}, method="closed_form"), "value")


def by_precinct(key):
    return [{key: str(i), "n": 10 * i} for i in range(1, 7)]


def test_a_columns_name_says_whether_rows_are_for_geographies_or_areas():
    assert precinct_rates(by_precinct("precinct")) == pytest.approx([60, 150])
    assert precinct_rates(by_precinct("geoid")) == pytest.approx([60, 150])
    assert precinct_rates(by_precinct("geography"), "AB") == pytest.approx([60, 150])
    with_districts = [row | {"District": 1 + i // 3} for i, row in enumerate(by_precinct("Precinct"))]
    assert precinct_rates(with_districts) == pytest.approx([60, 150])
    for key in ("area", "district"):
        assert precinct_rates([{key: "2", "n": 30}], default=0) == pytest.approx([0, 30])
    with pytest.raises(InputError, match=r'rows\[0\].geography: "1" is both an area .* and a precinct'):
        precinct_rates(by_precinct("geography"))
    with pytest.raises(InputError, match=r'"A" is an area, .* Name the column `area`'):
        precinct_rates([{"geoid": "A", "n": 1}], "AB", default=0)


def test_a_levels_column_is_not_read_as_another_level():
    release = make_release(GAUSSIAN, [[10]] * 4, ["1/1", "1/2", "2/1", "2/2"], ["town", "ward"])
    with pytest.raises(InputError, match=r'"2" is not a ward. Give a column for each level'):
        run(release, {"level": "town"} | rows_of({"ward": "2", "n": 1}, default=0))
    with pytest.raises(InputError, match='"district" is for areas, and this query has none'):
        run(release, {"level": "town"} | rows_of({"district": "2", "n": 1}, default=0))
    query = area("1/1", "2/1", name="2") | rows_of({"town": "1", "district": "2", "n": 5})
    assert run(release, query, method="closed_form")[0]["value"] == 5 / 20


@pytest.mark.parametrize(
    ("names", "given", "more", "hint"),
    [
        ("AB", ["A", "b"], {"default": 0}, 'Did you mean "B"'),
        ("34", ["3", "04"], {"default": 0}, 'Did you mean "4"'),
        ("34", ["3", "04", "4"], {}, 'Did you mean "4"'),
        (["East", "West"], ["East", "Wets"], {}, 'Did you mean "West"'),
        ("AB", ["A", "C"], {"default": 0}, 'Use one of "A", "B"'),
    ],
)
def test_a_row_for_an_unknown_area_is_not_lost(names, given, more, hint):
    with pytest.raises(InputError, match=rf'rows\[1\]: "{given[1]}" is not an area of this query. {hint}'):
        precinct_rates([{"district": name, "n": 1} for name in given], names, **more)


def test_events_must_be_of_the_people_whom_the_query_counts(census):
    job, dense = census

    def warnings(query):
        request = parse(QueriesRequest, {"queries": [{"name": "q"} | TRACT | query]})
        return [text for text in job.query(request)["warnings"] if "selects people by" in text]

    white, black = ({"geoid": GEOIDS[0], "race": race, "n": n} for race, n in (("white", 100), ("black", 5)))
    for selection in ({"groups": ["minority"]}, NOT_WHITE):
        with pytest.raises(InputError, match=r'only part of some .* categories, depending on "hispanic"'):
            warnings(selection | rows_of(white, black, default=0))
    rows = [one | {"hispanic": origin} for one in (white, black) for origin in ("hispanic", "not_hispanic")]
    query = {"groups": ["minority"]} | rows_of(*rows, default=0)
    assert_rows_are(ask(job, FIRST | query), 110 / minority(dense)[:, 0])
    assert warnings(query) == warnings({"groups": ["voting_age"], "rate": {"numerator": EVENTS}}) == []
    [text] = warnings({"groups": ["hispanic", "voting_age"], "rate": {"numerator": EVENTS}})
    assert 'by "hispanic", which "cases" is not' in text
    [text] = warnings({"groups": ["minority"], "minus": {"column": "pop_2010"}})
    assert 'by "hispanic" and "race", which "pop_2010" is not' in text


def schema_of(**attributes):
    return Schema(tuple(Attribute(name, tuple(labels)) for name, labels in attributes.items()))


def test_a_group_is_given_only_where_the_categories_show_it_exactly():
    combined = schema_of(race_ethnicity=["hispanic", "nh_white", "nh_black", "nh_two_or_more", "remainder"])
    assert group_cells(combined, ["minority"], "").tolist() == [True, False, True, True, True]
    assert available_groups(combined) == [
        *("minority", "hispanic", "not_hispanic", "white_alone_not_hispanic", "black_alone_not_hispanic")
    ]
    with pytest.raises(InputError, match='which of the people with race "two_or_more" are "black_alone_or'):
        group_cells(schema_of(race=["black", "two_or_more"]), ["black_alone_or_in_combination"], "")
    assert available_groups(schema_of(race=["white", "black"])) == ["white_alone", "black_alone"]
    assert group_cells(schema_of(age=["18-64", "0-17", "65+"]), ["voting_age"], "").tolist() == [1, 0, 1]
    assert available_groups(schema_of(age=["0-14", "15-19", "20+"])) == []
    assert available_groups(schema_of(age=["0-17", "adults"])) == []


def compared(job, *comparisons):
    named = [{"name": "c", **one} for one in comparisons]
    return compare(job, parse(ComparisonsRequest, {"comparisons": named}), {}.__getitem__).comparisons


SHARE = {"groups": ["minority"], "share_of": {}}
LIMITS = {"column": "n", "rows": [{"geoid": geoid, "n": i / 12} for i, geoid in enumerate(GEOIDS)]}
FIRST = TRACT | {"geographies": TRACTS[:1]}


@pytest.mark.parametrize(
    ("left", "right", "answers"),
    [
        (SHARE, 0.5, lambda x: minority(x) / total(x) - 0.5),
        (SHARE, LIMITS, lambda x: minority(x) / total(x) - np.arange(12) / 12),
        ({}, {"column": "pop_2010"}, lambda x: total(x) - EARLIER),
        ({}, FIRST, lambda x: total(x) - total(x)[:, :1]),
        (
            {"by": ["hispanic", "race"]},
            TRACT | {"by": ["race"], "geographies": TRACTS[::-1], "groups": ["under_18"]},
            lambda x: x.sum(axis=4) - x[..., 0].sum(axis=2, keepdims=True),
        ),
    ],
)
def test_one_comparison_answers_for_every_row(census, left, right, answers):
    job, dense = census
    found = compared(job, {"left": TRACT | left, "right": right, "each_row": True})
    assert_rows_are([one.model_dump() for one in found], answers(dense), "difference")
    labels = [(row["geoid"], row["geography_name"], row["cell"]) for row in ask(job, TRACT | left)]
    assert [(one.geoid, one.geography_name, one.cell) for one in found] == labels


@pytest.mark.parametrize(("left", "right"), [(SHARE, 0.5), (SHARE, FIRST | SHARE), ({}, area(*TRACTS[:2]))])
def test_each_rows_answer_is_that_of_its_own_comparison(census, left, right):
    together = compared(census[0], {"left": TRACT | left, "right": right, "each_row": True})
    apart = compared(
        census[0], *({"left": TRACT | left | {"geographies": [t]}, "right": right} for t in TRACTS)
    )
    fields = {"answer", "lower", "upper", "flags"}
    assert [one.model_dump(include=fields) for one in together] == [
        a.model_dump(include=fields) for a in apart
    ]


@pytest.mark.parametrize(
    ("left", "right", "refusal"),
    [
        (TRACT, {"level": "county"}, 'right: this has no row for "17/001/000100"'),
        (TRACT, {"by": ["race"]}, 'right: this is broken down by "race", and the left is not'),
        (
            {"level": "county"} | SHARE,
            LIMITS,
            "right: these numbers are by tract, and only counts can be added",
        ),
        (3, TRACT, "left: this must be a query"),
    ],
)
def test_sides_that_do_not_match_are_refused(census, left, right, refusal):
    with pytest.raises(InputError, match=refusal):
        compared(census[0], {"left": left, "right": right, "each_row": True})


def test_areas_from_a_column_are_sorted_as_numbers(census):
    assert [row["geography"] for row in ask(census[0], {"areas_from": "ward"})] == ["1", "2", "10"]
