"""The figures of districting plans. Those of many plans come from one pass over the replicates."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np
from scipy import sparse

from dpvar.analysis.differences import Compared
from dpvar.analysis.district_plans import Districts
from dpvar.analysis.job import KeptJob
from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.doubts import Doubt, DoubtLog
from dpvar.effort import check_memory, checkpoint
from dpvar.errors import InputError
from dpvar.estimates import plans
from dpvar.estimates.result import answer
from dpvar.estimates.rows import Estimate
from dpvar.flags import Flag
from dpvar.queries.areas import stacked, weighted_leaves
from dpvar.queries.cells import Cells
from dpvar.queries.compiled import CompiledQuery, check_rows, compile_query
from dpvar.queries.groups import available_groups
from dpvar.queries.places import Places
from dpvar.queries.selection import selected_margin
from dpvar.queries.statistics import Change, Linear, Ratio, Statistic
from dpvar.release.model import Release
from dpvar.release.schema import Attribute
from dpvar.spec.districts import DistrictOptions, group_name
from dpvar.spec.query import Query
from dpvar.spec.selection import GroupName, Selection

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
class Figures:
    """The rows of one of a summary's queries: for each district or for the plan, and within it each group."""

    rows: Compared
    of_districts: bool
    groups: Sequence[str] = ()

    def positions(self, places: Ints) -> Ints:
        width = len(self.groups) or 1
        return (
            np.add.outer(places * width, np.arange(width)).ravel() if self.of_districts else np.arange(width)
        )


class Calculator:
    """What one request asks of each of its plans."""

    def __init__(self, job: KeptJob, options: DistrictOptions, log: DoubtLog) -> None:
        if job.mechanism.traits.threshold is not None:
            message = "this release withholds small counts, so no district's population is known."
            raise InputError.at("job", f"{message} Ask for the districts as a query's `areas`.")
        self._job, self._options, self.allowance = job, options, job.allowance()
        self.reporting = options.over(job.reporting)
        self._log, self._people = log, job.release.totals(-1)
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
        self.groups = [group_name(group) for group in groups]
        self._weights = self._sums([Selection(groups=[g]) if isinstance(g, str) else g for g in groups])

    def figures(self, plans: Sequence[Districts]) -> Iterator[dict[str, Figures]]:
        """For each plan, by query. A doubt that marks the districts of one marks those of all."""
        job, first = self._job, plans[0].name
        asked, doubts = (
            Query.model_construct(name=first),
            {one: None for plan in plans for one in plan.doubts},
        )
        self.allowance.pay_to_compile(asked, job.release.schema.size, first)
        places = stacked([plan.places for plan in plans])
        whole = compile_query(asked, job.release, job.mechanism, first, (places, list(doubts)))
        totals = [self._checked_total(plan) for plan in plans]
        read, sizes = self._read(whole), tuple(len(plan.places) for plan in plans)
        ideals, starts = (
            None if self._adults_only else self._ideals(whole, totals, sizes),
            offsets(np.array(sizes)),
        )
        for i, plan in enumerate(plans):
            checkpoint()
            own = (_of_places(rows, slice(starts[i], starts[i + 1])) for rows in read)
            yield self._of_plan(plan, ideals and _of_places(ideals, slice(i, i + 1)), *own)

    def _warn(self, code: str, text: str) -> None:
        self._log.add(Doubt(code, text))

    def _sums(self, groups: Sequence[Selection]) -> sparse.csr_array:
        """The weights of everyone, of those whom the shares are of, and of each group among them."""
        release = self._job.release
        passes = sum(2 + group.conditions for group in groups) + 3
        self.allowance.pay_to_select(passes, release.schema.size, "groups")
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

    def _of_plan(
        self, plan: Districts, ideal: Compared | None, population: Compared, base: Compared, *shares: Compared
    ) -> dict[str, Figures]:
        name, reporting, groups = plan.name, self.reporting, self.groups
        districts, people = plan.places.names.to_pylist(), population.side.estimate
        figures = {"voting_age_population": Figures(base, True)} if self._of_adults else {}
        if shares:
            figures[self._shares] = Figures(shares[0], True, groups)
        cut = people.has(Flag.INCOMPLETE_GEOGRAPHY)
        in_part = bool(cut.any() or plan.left_out)
        if ideal is not None:
            deviations = plans.deviations(population.side, ideal.side, reporting)
            overall = plans.overall_deviation(population.side, ideal.side, reporting)
            odd = list(compress(districts, _hardly_districts(districts, people.value)))
            no_ideal = (in_part or bool(odd)) and self._options.ideal_population is None
            figures = {
                "population": Figures(population, True),
                "deviation": Figures(_blanked(Compared(deviations), cut | no_ideal), True),
                **figures,
                "ideal_population": Figures(_blanked(ideal, no_ideal), False),
                "overall_deviation": Figures(_blanked(Compared(overall), in_part or bool(odd)), False),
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
            figures["majority_districts"] = Figures(_blanked(Compared(counted), in_part), False, groups)
        if in_part:
            example = "".join(f', such as "{district}"' for district in list(compress(districts, cut))[:1])
            self._warn(
                "cut_off_plan",
                f"{name}: the upload may lack all or part of {cut.sum() + plan.left_out:,} of the districts"
                f"{example}. So there are no figures for the plan as a whole, and no deviations but those of "
                "complete districts from an `ideal_population` that you give.",
            )
        return figures

    def _read(self, whole: CompiledQuery) -> list[Compared]:
        """The districts' populations, bases and shares, from one pass over the replicates."""
        job, count = self._job, self._weights.shape[0]

        def query(parts: Ints, statistic: Statistic, *axes: Attribute) -> CompiledQuery:
            return replace(whole, cells=Cells(axes, self._weights, parts, statistic))

        sums = query(np.arange(count)[:, None], Linear(True))
        check_rows(sums.rows, job.max_rows, whole.place)
        self.allowance.pay_for_rows(sums, job.kept, job.release, job.mechanism)
        needed = 64 * sums.rows * job.kept.replicates
        check_memory(needed, whole.place, f"{len(whole.places):,} districts", "Ask for fewer groups.")
        job.source.prepare([sums])
        answers = sums.tabulation.fetched(job.kept.fetch, job.kept.replicates)
        queries = [query(np.array([[row]]), Linear(True)) for row in range(2)]
        if self.groups:
            parts = np.column_stack([np.arange(2, count), np.ones(count - 2, np.int64)])
            queries.append(query(parts, Ratio(True), Attribute("group", tuple(self.groups))))
        source = copy(job.source)
        source.answers = lambda _, places, some, released: answers[places][:, some]
        names = (
            "voting_age_population" if self._adults_only else "population",
            "voting_age_population" if self._of_adults else "population",
            self._shares,
        )
        found = []
        for one, name in zip(queries, names, strict=False):
            rows = answer(source, [replace(one, name=name)], self.reporting, self._log).joined()
            found.append(Compared(replace(rows, source=job.source), job, one))
        return found

    def _ideals(self, whole: CompiledQuery, totals: Sequence[Places], sizes: tuple[int, ...]) -> Compared:
        """A row for each plan."""
        if self._options.ideal_population is not None:
            return Compared.of_figures(np.full(len(sizes), self._options.ideal_population), self.reporting)
        job, cells = self._job, replace(whole.cells, statistic=_means_of(sizes))
        means = replace(whole, places=stacked(totals), cells=cells)
        self.allowance.pay_for_rows(means, job.kept, job.release, job.mechanism)
        return Compared.of(job, means, self.reporting)

    def _checked_total(self, plan: Districts) -> Places:
        """All of its districts as one place. Refuses districts that overlap."""
        release, tree = self._job.release, self._job.release.tree
        weights = plan.places.matrix(tree, tree.leaf_depth).tocoo()
        shares = weights.sum(axis=0).round(12)
        for leaf in [*np.flatnonzero(shares > 1 + _SLACK)[:1], *weights.col[weights.data < -_SLACK][:1]]:
            owners = ", ".join(f'"{plan.places.names[row]}"' for row in weights.row[weights.col == leaf][:5])
            message = f'"{tree.ids[-1][leaf]}" counts {shares[leaf]:g} times in all, in {owners}.'
            raise InputError.at(plan.name, f"{message} Put each geography in one district.")
        if (people := float(self._people @ np.where(shares < 1 - _SLACK, 1 - shares, 0))) >= 0.5:
            text = f"{plan.name}: {people:,.0f} people are in no district, and every figure leaves them out."
            if not (self._options.ideal_population or self._adults_only or plan.left_out):
                text += " If these are only some of the plan's districts, give `ideal_population`."
            self._warn("unassigned_people", text)
        return weighted_leaves(release, shares)


def _of_places(rows: Compared, places: slice) -> Compared:
    query = rows.query and replace(rows.query, places=rows.query.places[places])
    width = query.width if query else 1
    return Compared(rows.side.take(slice(places.start * width, places.stop * width)), rows.job, query)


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


@lru_cache(maxsize=16)
def _means_of(districts: tuple[int, ...]) -> Change:
    """One object for the same numbers, by which two plans' ideals are known to be the same statistic."""
    return Change(np.zeros((len(districts), 1, 1)), np.array(districts, float)[:, None, None])


def _default_groups(available: Sequence[GroupName]) -> list[GroupName]:
    found = []
    for group in _DEFAULT_GROUPS:
        stem = group.removesuffix(_STAND_INS[0])
        tried = [group] if stem == group else [stem + ending for ending in _STAND_INS]
        found += [one for name in tried for one in available if one == name][:1]
    return found
