"""The summary of a districting plan, and its differences from another."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress, pairwise
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
from natsort import index_natsorted
from scipy import sparse

from dpvar.analysis.differences import Compared, cancel, differences
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import Majority, rows_reply
from dpvar.arrays import Bools, Floats, Ints
from dpvar.doubts import Doubt, DoubtLog, notes
from dpvar.effort import check_memory
from dpvar.errors import InputError
from dpvar.estimates import plans
from dpvar.estimates.result import answer
from dpvar.estimates.row_tables import labelled
from dpvar.estimates.rows import Estimate
from dpvar.flags import Flag
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.queries.areas import merged
from dpvar.queries.cells import Cells
from dpvar.queries.compiled import CompiledQuery, check_rows, compile_query
from dpvar.queries.groups import available_groups
from dpvar.queries.labels import plain_form
from dpvar.queries.places import AREA
from dpvar.queries.selection import selected_margin
from dpvar.queries.statistics import Change, Linear, Ratio, Statistic
from dpvar.read.assignment import read_assignment
from dpvar.read.formats.source import Source
from dpvar.release.model import Release
from dpvar.release.schema import Attribute
from dpvar.spec.districts import DistrictOptions, DistrictsRequest, Plan, group_name
from dpvar.spec.kept import AssignmentSpec
from dpvar.spec.query import Query
from dpvar.spec.selection import GroupName, Selection

PlanName = Literal["plan", "other_plan"]

_DEFAULT_GROUPS: tuple[GroupName, ...] = (
    "minority",
    "hispanic",
    "white_alone_not_hispanic",
    "black_alone_or_in_combination",
    "aian_alone_or_in_combination",
    "asian_alone_or_in_combination",
    "nhpi_alone_or_in_combination",
)
_STAND_INS = ("_alone_or_in_combination", "_alone", "_alone_not_hispanic")
"""In the order that they are tried, for a release that does not show combinations of races."""
_SLACK = 1e-3
_FAR_SMALLER = 0.1


@dataclass(frozen=True, eq=False)
class _Figures:
    """The rows of one of a summary's queries: for each district or for the plan, and within it each group."""

    rows: Compared
    of_districts: bool
    groups: Sequence[str] = ()

    def positions(self, places: Ints) -> Ints:
        width = len(self.groups) or 1
        return (
            np.add.outer(places * width, np.arange(width)).ravel() if self.of_districts else np.arange(width)
        )


def summarize_plans(
    job: KeptJob,
    given: Sequence[Plan | Source | None],
    options: DistrictOptions,
    columns: AssignmentSpec,
    limits: Limits,
    warnings: Sequence[str] = (),
) -> dict[str, Any]:
    """As a `DistrictsReply`. `given` holds the plan, and perhaps the other.

    `columns` are those of any that is a file, and `warnings` those of any that was read before.
    """
    plans, noted = dict[PlanName, Plan](), list(warnings)
    for name, one in zip(get_args(PlanName), given, strict=False):
        if isinstance(one, Source):
            read = read_assignment(one, job.release, columns, limits)
            plans[name] = Plan(areas=read.areas, left_out=read.left_out)
            noted += read.warnings
        elif one is not None:
            plans[name] = one
    log = DoubtLog()
    for doubt in notes("plan_file", noted):
        log.add(doubt)
    return _Summarizer(job, options, log).summary(plans)


def summarize(job: KeptJob, request: DistrictsRequest) -> dict[str, Any]:
    return summarize_plans(job, [request.plan, request.other_plan], request, AssignmentSpec(), DEFAULT_LIMITS)


class _Summarizer:
    def __init__(self, job: KeptJob, options: DistrictOptions, log: DoubtLog) -> None:
        if job.mechanism.traits.threshold is not None:
            message = "this release withholds small counts, so no district's population is known."
            raise InputError.at("job", f"{message} Ask for the districts as a query's `areas`.")
        self._job, self._options, self._allowance = job, options, job.allowance()
        self._reporting = options.over(job.reporting)
        self._log = log
        available = available_groups(job.release.schema)
        self._adults_only = _counts_adults_only(job.release, available)
        if self._adults_only:
            if options.among == "everyone":
                raise InputError.at("among", 'this release counts adults only. Use "voting_age".')
            self._warn(
                "adults_only",
                "This release counts adults only, so it gives no populations or deviations. Add P1 or P2.",
            )
        shows_age = self._adults_only or "voting_age" in available
        self._of_adults = options.among == "voting_age" or (not options.among and shows_age)
        self._shares = "voting_age_share" if self._of_adults else "population_share"
        groups = _default_groups(available) if options.groups is None else options.groups
        if groups and not options.among and not self._of_adults:
            self._warn(
                "shares_of_everyone", "This release does not show voting age, so the shares are of everyone."
            )
        if not groups and options.groups is None:
            self._warn(
                "no_groups",
                "This release has no Census race or origin, so there are no shares. Name `groups`.",
            )
        self._groups = [group_name(group) for group in groups]
        self._weights = self._sums([Selection(groups=[g]) if isinstance(g, str) else g for g in groups])

    def summary(self, given: dict[PlanName, Plan]) -> dict[str, Any]:
        tables, majorities, found = [], list[Majority](), []
        for name, plan in given.items():
            districts, figures = self._figures(plan, name)
            order = np.array(index_natsorted(districts))
            names = [districts[i] for i in order]
            for query, some in figures.items():
                estimate = some.rows.side.estimate.take(some.positions(order))
                tables.append(self._table(query, name, names, some, estimate))
                if some.of_districts and some.groups:
                    majorities += self._majorities(name, names, estimate)
            found.append((dict(zip(names, order.tolist(), strict=True)), figures))
        if len(found) == 2:
            tables += self._differences(*found[0], *found[1])
        return rows_reply(pa.concat_tables(tables), self._log.raised, majorities=majorities)

    def _warn(self, code: str, text: str) -> None:
        self._log.add(Doubt(code, text))

    def _sums(self, groups: Sequence[Selection]) -> sparse.csr_array:
        """The weights of everyone, of those whom the shares are of, and of each group among them."""
        release = self._job.release
        passes = sum(2 + group.conditions for group in groups) + 3
        self._allowance.pay_to_select(passes, release.schema.size, "groups")
        needed = 20 * (len(groups) + 2) * release.schema.size
        check_memory(needed, "groups", f"{len(groups)} groups", "Ask for fewer.")

        def cells(chosen: Selection, place: str) -> sparse.csr_array:
            return selected_margin(release.schema, (), chosen, release.recodes, place).matrix()

        everyone = cells(Selection(), "")
        try:
            base = (
                cells(Selection(groups=["voting_age"]), "")
                if self._of_adults and not self._adults_only
                else everyone
            )
        except InputError:
            raise InputError.at("among", 'this release does not show voting age. Use "everyone".') from None
        among = (cells(group, f"groups[{i}]").multiply(base) for i, group in enumerate(groups))
        weights = sparse.vstack([everyone, base, *among], format="csr")
        if not self._job.mechanism.answerable(weights).all():
            message = "the mechanism's measurements do not determine all of these, so their error is unknown."
            raise InputError.at(
                "groups", f"{message} Ask for sums of the queries that the strategy measured."
            )
        return weights

    def _figures(self, plan: Plan, name: PlanName) -> tuple[list[str], dict[str, _Figures]]:
        job, reporting, groups = self._job, self._reporting, self._groups
        asked = Query.model_construct(name=name, areas=plan.areas, areas_from=plan.areas_from)
        self._allowance.pay_to_compile(asked, job.release.schema.size, name)
        whole = compile_query(asked, job.release, job.mechanism, name)
        self._check_partition(whole, plan)
        population, base, *shares = self._read(whole)
        districts, people = whole.places.names.to_pylist(), population.side.estimate
        figures = {"voting_age_population": _Figures(base, True)} if self._of_adults else {}
        if shares:
            figures[self._shares] = _Figures(shares[0], True, groups)
        cut = people.has(Flag.INCOMPLETE_GEOGRAPHY)
        in_part = bool(cut.any() or plan.left_out)
        if not self._adults_only:
            ideal = self._ideal(whole)
            deviations = plans.deviations(population.side, ideal.side, reporting)
            overall = plans.overall_deviation(population.side, ideal.side, reporting)
            odd = list(compress(districts, _hardly_districts(districts, people.value)))
            no_ideal = (in_part or bool(odd)) and self._options.ideal_population is None
            figures = {
                "population": _Figures(population, True),
                "deviation": _Figures(_blanked(Compared(deviations), cut | no_ideal), True),
                **figures,
                "ideal_population": _Figures(_blanked(ideal, no_ideal), False),
                "overall_deviation": _Figures(_blanked(Compared(overall), in_part or bool(odd)), False),
            }
            if odd:
                self._warn(
                    "empty_district",
                    f'{name}: "{odd[0]}" has far fewer people than the other districts, and would lower the '
                    "ideal. So there is no overall deviation, and no others but from an `ideal_population` "
                    "that you give. If it stands for water or unassigned land, take it out.",
                )
        if shares:
            counted = plans.majority_districts(
                shares[0].side, len(groups), self._options.threshold, reporting
            )
            figures["majority_districts"] = _Figures(_blanked(Compared(counted), in_part), False, groups)
        if in_part:
            example = "".join(f', such as "{district}"' for district in list(compress(districts, cut))[:1])
            self._warn(
                "cut_off_plan",
                f"{name}: the upload may lack all or part of {cut.sum() + plan.left_out:,} of the districts"
                f"{example}. So there are no figures for the plan as a whole, and no deviations but those of "
                "whole districts from an `ideal_population` that you give.",
            )
        return districts, figures

    def _read(self, whole: CompiledQuery) -> list[Compared]:
        """The districts' populations, bases and shares, from one pass over the replicates."""
        job, count = self._job, self._weights.shape[0]

        def query(parts: Ints, statistic: Statistic, *axes: Attribute) -> CompiledQuery:
            return replace(whole, cells=Cells(axes, self._weights, parts, statistic))

        sums = query(np.arange(count)[:, None], Linear(True))
        check_rows(sums.rows, job.max_rows, whole.place)
        self._allowance.pay_for_rows(sums, job.kept, job.release, job.mechanism)
        needed = 64 * sums.rows * job.kept.replicates
        check_memory(needed, whole.place, f"{len(whole.places):,} districts", "Ask for fewer groups.")
        job.source.prepare([sums])
        answers = sums.tabulation.fetched(job.kept.fetch, job.kept.replicates)
        queries = [query(np.array([[row]]), Linear(True)) for row in range(2)]
        if self._groups:
            parts = np.column_stack([np.arange(2, count), np.ones(count - 2, np.int64)])
            queries.append(query(parts, Ratio(True), Attribute("group", tuple(self._groups))))
        source = copy(job.source)
        source.answers = lambda _, places, some, released: answers[places][:, some]
        names = (
            "voting_age_population" if self._adults_only else "population",
            "voting_age_population" if self._of_adults else "population",
            self._shares,
        )
        found = []
        for one, name in zip(queries, names, strict=False):
            rows = answer(source, [replace(one, name=name)], self._reporting, self._log).joined()
            found.append(Compared(replace(rows, source=job.source), job, one))
        return found

    def _ideal(self, whole: CompiledQuery) -> Compared:
        if self._options.ideal_population is not None:
            return Compared.of_figures(self._options.ideal_population, self._reporting)
        job, cells = self._job, replace(whole.cells, statistic=_mean_of(len(whole.places)))
        mean = replace(whole, places=merged(job.release, whole.places), cells=cells)
        self._allowance.pay_for_rows(mean, job.kept, job.release, job.mechanism)
        return Compared.of(job, mean, self._reporting)

    def _check_partition(self, whole: CompiledQuery, plan: Plan) -> None:
        release, name = self._job.release, whole.place
        tree = release.tree
        weights = whole.places.matrix(tree, tree.leaf_depth).tocoo()
        shares = weights.sum(axis=0)
        for leaf in [*np.flatnonzero(shares > 1 + _SLACK)[:1], *weights.col[weights.data < -_SLACK][:1]]:
            owners = ", ".join(f'"{whole.places.names[row]}"' for row in weights.row[weights.col == leaf][:5])
            message = f'"{tree.ids[-1][leaf]}" counts {shares[leaf]:g} times in all, in {owners}.'
            raise InputError.at(name, f"{message} Put each geography in one district.")
        people = float(release.counts[-1].totals() @ np.where(shares < 1 - _SLACK, 1 - shares, 0))
        if people >= 0.5 and not (self._options.ideal_population or self._adults_only or plan.left_out):
            self._warn(
                "unassigned_people",
                f"{name}: {people:,.0f} people are in no district, and the ideal population leaves them out. "
                "If these are only some of the plan's districts, give `ideal_population`.",
            )

    def _majorities(self, plan: PlanName, names: list[str], shares: Estimate) -> Iterator[Majority]:
        classes = (
            some.reshape(len(names), -1).T for some in plans.majorities(shares, self._options.threshold)
        )
        for group, surely, possibly in zip(self._groups, *classes, strict=True):
            yield Majority(
                plan=plan,
                group=group,
                surely=list(compress(names, surely)),
                possibly=list(compress(names, possibly)),
                not_majority=list(compress(names, ~surely & ~possibly)),
            )

    def _differences(
        self,
        ours: dict[str, int],
        left: dict[str, _Figures],
        theirs: dict[str, int],
        right: dict[str, _Figures],
    ) -> Iterator[pa.Table]:
        """`ours` and `theirs` give each district's position in its plan."""
        alike = {plain_form(name): position for name, position in theirs.items()}
        matched = {name: alike[form] for name in ours if (form := plain_form(name)) in alike} | theirs
        names = [name for name in ours if name in matched]
        if alone := len(ours) + len(theirs) - 2 * len(names):
            self._warn(
                "unmatched_districts",
                f"Districts are compared by name, and {alone:,} have no namesake in the other plan.",
            )
        places = [np.array([positions[name] for name in names], np.int64) for positions in (ours, matched)]
        gaps = {}
        for query, some in left.items():
            if names or not some.of_districts:
                pairs = some.positions(places[0]), some.positions(places[1])
                gaps[query] = differences(
                    some.rows, right[query].rows, pairs, self._reporting, self._allowance
                )
        if (
            names and not self._adults_only
        ):  # A district that did not change has the same deviation, if the ideal did not either.
            unchanged = np.flatnonzero(
                _is_nothing(gaps["population"]) & _is_nothing(gaps["ideal_population"])
            )
            cancel(gaps["deviation"], unchanged, self._reporting)
        self._cancel_shared_districts(gaps, left, right)
        return (self._table(query, "difference", names, left[query], gap) for query, gap in gaps.items())

    def _cancel_shared_districts(
        self, gaps: dict[str, Estimate], left: dict[str, _Figures], right: dict[str, _Figures]
    ) -> None:
        """A district that is in both plans, under any names, is a majority in both or in neither."""
        ours, theirs = (self._memberships(next(iter(figures.values())).rows) for figures in (left, right))
        shared = np.array([*map(set(theirs).__contains__, ours)])
        if sorted(ours) == sorted(theirs):
            for query in (query for query, some in left.items() if not some.of_districts):
                cancel(gaps[query], np.flatnonzero(~np.isnan(gaps[query].value)), self._reporting)
        elif (gap := gaps.get("majority_districts")) is not None:
            [shares] = (some.rows.side for some in left.values() if some.of_districts and some.groups)
            _, possibly = plans.majorities(shares.estimate, self._options.threshold)
            doubtful = possibly.reshape(len(ours), -1)[shared].sum(axis=0)
            gap.lower += doubtful
            gap.upper -= doubtful

    def _memberships(self, districts: Compared) -> list[bytes]:
        """For each district: a key that is the same for the same leaves and weights."""
        assert districts.query
        tree = self._job.release.tree
        weights = districts.query.places.matrix(tree, tree.leaf_depth).sorted_indices()
        return [
            weights.indices[start:stop].astype(np.int64).tobytes() + weights.data[start:stop].tobytes()
            for start, stop in pairwise(weights.indptr)
        ]

    def _table(self, query: str, plan: str, names: list[str], some: _Figures, estimate: Estimate) -> pa.Table:
        level, places = (AREA, names) if some.of_districts else ("plan", ["all"])
        groups: Sequence[str | None] = some.groups or [None]
        cell: dict[str, Sequence[str | None]] = {
            "plan": [plan] * len(estimate.value),
            "group": [*groups] * len(places),
        }
        geographies = [place for place in places for _ in groups]
        return labelled(estimate, self._reporting.confidence, query, level, geographies, cell)


def _counts_adults_only(release: Release, available: Sequence[GroupName]) -> bool:
    """Refuses a table that counts neither everyone nor all adults."""
    counted = release.census.counted if release.census else "people"
    if counted not in ("people", "adults"):
        message = f"this release counts {counted}, so no district's population is known."
        raise InputError.at(
            "job", f"{message} Upload P1 to P4, or ask for the districts as a query's `areas`."
        )
    return counted == "adults" or ("voting_age" in available and "under_18" not in available)


def _hardly_districts(names: Sequence[str], people: Floats) -> Bools:
    """Those that may stand for what a plan leaves unassigned."""
    is_filler = np.array(
        [bool(re.fullmatch(r"(?i)z+|0+(\.0)?|9{2,}|-\d+|unassigned|none|n/?a", n)) for n in names]
    )
    return np.asarray(people <= np.where(is_filler, 0.5, _FAR_SMALLER) * np.median(people))


def _blanked(figures: Compared, rows: Bools | bool) -> Compared:
    """With no number in these rows, which would speak of a plan and hold only part of it."""
    side = figures.side
    if not len(chosen := np.flatnonzero(np.broadcast_to(rows, len(side.estimate.value)))):
        return figures
    side.estimate.put(chosen, Estimate.unknown(np.full(len(chosen), np.nan)))
    side.estimate.flags[chosen] = Flag.INCOMPLETE_GEOGRAPHY
    if side.replicates is not None:
        side.replicates[chosen] = np.nan
    return figures


def _is_nothing(gap: Estimate) -> Bools:
    return np.asarray(gap.has(Flag.INVARIANT) & (gap.value == 0))


@lru_cache(maxsize=16)
def _mean_of(districts: int) -> Change:
    """One object for each number, by which two plans' ideals are known to be the same statistic."""
    return Change(np.zeros((1, 1, 1)), np.full((1, 1, 1), float(districts)))


def _default_groups(available: Sequence[GroupName]) -> list[GroupName]:
    found = []
    for group in _DEFAULT_GROUPS:
        stem = group.removesuffix(_STAND_INS[0])
        tried = [group] if stem == group else [stem + ending for ending in _STAND_INS]
        found += [one for name in tried for one in available if one == name][:1]
    return found
