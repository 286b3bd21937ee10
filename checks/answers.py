"""Studies of every kind of answer, and of comparisons of them."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from checks.accuracy import ri_blocks, us_counties
from checks.accuracy_targets import Figure
from checks.shared import SHARED
from dpvar.census.vocabulary import LEVELS
from dpvar.read import read_release
from dpvar.read.formats.source import Source
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec
from dpvar.spec.study import StudySpec
from dpvar.studies.groups import CLASSES
from dpvar.studies.local import run_study

CLASS_ROWS, LEAST_COVERAGE, MOST_FALSE_YES = 200, 0.87, 0.07
DISTRICT_SIZES, MOST_DISTRICTS, MOST_LEAVES = (10, 100), 200, 6000
AGE_EDGES = [0, 5, 10, 15, 18, 20, 21, 22, 25, 30, 35, 40, 45, 50, 55, 60, 62, 65, 67, 70, 75, 80, 85]


def at(table, epsilon):
    truth = table()
    return replace(truth, mechanism=truth.mechanism.model_copy(update={"epsilon": epsilon}))


def guernsey_blocks(rho):
    """The only true table with ages."""
    ages = [f"{low}-{high - 1}" if high > low + 1 else str(low) for low, high in pairwise(AGE_EDGES)]
    measurements = [
        {"name": "detailed", "by": ["sex", "age", "race"], "share": 0.5},
        {"name": "sex_by_age", "by": ["sex", "age"], "share": 0.25},
        {"name": "total", "share": 0.25},
    ]
    noise = {"noise": "discrete_gaussian", "rho": rho, "neighbors": "bounded"}
    spec = {
        "levels": LEVELS,
        "top_level": "county",
        "attributes": [{"name": "sex"}, {"name": "age", "categories": [*ages, "85+"]}, {"name": "race"}],
        "mechanism": {"type": "topdown", "measurements": measurements, "invariants": [{"level": "county"}]}
        | noise,
    }
    return read_release(
        parse(ReleaseSpec, spec), [Source("counts", SHARED / "data/guernsey_oh_age_2010.csv.gz")]
    )


CASES = {
    "us-0.2": (partial(at, us_counties, 0.2), 3),
    "us-3": (partial(at, us_counties, 3), 3),
    "ri-1": (partial(at, ri_blocks, 1), 1),
    "ri-6": (partial(at, ri_blocks, 6), 1),
    "guernsey-2": (partial(guernsey_blocks, 2), 2),
}
"""Each table, and how many releases of it are simulated."""


def kinds_of(schema):
    """By race, but for the median. Where there are no ages, that is of the races, taken as ordered."""
    categories = {attribute.name: attribute.categories for attribute in schema.attributes}
    race = next(name for name in categories if name.startswith("race"))
    if "age" in categories:
        age, minors = "age", 4
        median = {"by": ["sex"], "quantile": {"attribute": "age", "edges": [*AGE_EDGES, 100]}}
    else:
        age, minors = "voting_age", 1
        median = {"quantile": {"attribute": race, "edges": list(range(len(categories[race]) + 1))}}
    young, old = ({"where": {age: some}} for some in (categories[age][:minors], categories[age][minors:]))
    by_race = {
        "count": {},
        "difference": old | {"minus": young},
        "sum": {"sum": [old | {"weight": 0.5}, young | {"weight": 2}]},
        "share": {"share_of": {}},
        "ratio": young | {"ratio_to": old},
    }
    return {name: kind | {"by": [race]} for name, kind in by_race.items()} | {"median": median}


def kinds_with_numbers(truth):
    """Selections, and counts set against exact numbers. Events and earlier counts are synthetic."""
    schema, ids, rng = truth.schema, truth.tree.ids[-1].to_pylist(), np.random.default_rng(1)
    race = next(axis for axis in schema.attributes if axis.name.startswith("race"))
    age = next(axis for axis in schema.attributes if axis.name.endswith("age"))
    people = (
        (truth.counts[-1].matrix(schema.size) @ schema.margin([age.name]).matrix().T).toarray().astype(int)
    )
    events = rng.binomial(people, np.linspace(0.01, 0.1, people.shape[1]))
    cases = [
        {"geography": ids[i], age.name: age.categories[j], "n": int(events[i, j])}
        for i, j in np.argwhere(events)
    ]
    counted = rng.poisson(people.sum(axis=1)).tolist()
    earlier = {"column": "n", "rows": [{"geography": i, "n": n} for i, n in zip(ids, counted, strict=True)]}
    rate = {"numerator": {"column": "n", "rows": cases, "default": 0}}
    standard = {
        "attribute": age.name,
        "population": dict(zip(age.categories, people.sum(axis=0).tolist(), strict=True)),
    }
    largest = race.categories[
        int(np.argmax(truth.counts[0].matrix(schema.size) @ schema.margin([race.name]).matrix().T))
    ]
    others = {"where_not": {race.name: [largest]}}
    return {
        "exclusion": others,
        "union": {"any_of": [others, {"groups": ["under_18"]}]},
        "group's share": {"groups": ["voting_age"], "share_of": {}},
        "change": {"minus": earlier},
        "growth": {"ratio_to": earlier},
        "rate": {"rate": rate},
        "standardised rate": {"rate": rate | {"standard": standard}},
    }


def places_of(tree):
    leaves, level, rng = tree.ids[-1].to_pylist(), tree.levels[-1], np.random.default_rng(0)
    # Runs of neighbours, since each row is compared with the next.
    step = -(-len(leaves) // MOST_LEAVES)
    places = {
        level: {"level": level, "geographies": [x for i, x in enumerate(leaves) if i // 50 % step == 0]}
    }
    for size in DISTRICT_SIZES if level == "block" else ():
        starts = rng.permutation(np.arange(0, len(leaves) - 2 * size, 2 * size))[:MOST_DISTRICTS]
        members = ([leaves[start + i] for i in rng.permutation(2 * size)[:size]] for start in starts)
        places[f"{size} blocks"] = {"areas": [{"name": str(i), "members": m} for i, m in enumerate(members)]}
    return places


def study_of(truth, releases, *, workers=1, only=None):
    kinds = kinds_of(truth.schema) | kinds_with_numbers(truth)
    queries = [
        {"name": f"{where}, {what}", **place, **kind}
        for where, place in places_of(truth.tree).items()
        for what, kind in kinds.items()
        if only is None or what in only
    ]
    fields = {"runs": 8, "releases": releases, "intervals": ["auto"], "seed": 15}
    spec = parse(StudySpec, {"release_id": "table", "queries": queries, **fields})
    return run_study(spec, truth, workers=workers).report


def figures(report):
    """For each query's rows, and then for their comparisons: the worst class that has enough rows."""
    for query in report.budgets[0].queries:
        own = [row for row in query.coverage if row.interval == "auto"]
        for what, rows in (("rows", own), ("comparisons", query.comparisons)):
            if not (classes := [r for r in rows if r.count_class in CLASSES and r.rows >= CLASS_ROWS]):
                continue
            least = min(classes, key=lambda row: row.coverage)
            note = _named(least) + (
                f"; width x{rows[-1].relative_width:.2f} in all" if what == "rows" else ""
            )
            yield Figure(query.name, f"{what}: coverage", least.coverage, LEAST_COVERAGE, note=note)
            most = max(classes, key=lambda row: row.false_yes_share)
            yield Figure(
                query.name,
                f"{what}: yes to a tie",
                most.false_yes_share,
                most=MOST_FALSE_YES,
                note=_named(most),
            )


def _named(row):
    return f"class {row.count_class}, {row.rows:,.0f} rows"
