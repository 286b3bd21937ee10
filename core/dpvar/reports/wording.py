"""Queries and intervals in plain words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dpvar.estimates.rows import IntervalUsed
from dpvar.reports.labels import attribute_label, category_label, group_label
from dpvar.reports.record import Described, Record
from dpvar.spec.districts import DistrictOptions
from dpvar.spec.query import Query
from dpvar.spec.selection import Condition, Numbers, Selection

INTERVALS: dict[IntervalUsed, str] = {
    "census": "the Census Bureau's formula, the figure plus or minus Student's t with 5 degrees of freedom "
    "times its error (Ashmead and others 2025)",
    "calibrated": "calibration against the replicates of like geographies",
    "normal": "the normal formula",
    "percentile": "the percentiles of the replicates",
    "closed_form": "the variance of the mechanism's linear part, where the replicates understate the error",
    "threshold": "the range that withheld counts may have",
    "bias_range": "the standard error, and a bias of anything up to twice what the replicates show",
    "bounds": "bounds that allow for the way that noise biases the figure",
    "gamma": "the gamma interval for Poisson events (Fay and Feuer 1997), joined to that of the noise",
}
_LABELS_SHOWN = 8


def listing(items: Sequence[str], last: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {last} {items[-1]}"


def described(queries: Iterable[Query] | None) -> dict[str, Described]:
    return {query.name: Described(_sentence(query), query.share_of is not None) for query in queries or ()}


def of_districts(record: Record, options: DistrictOptions) -> Record:
    """The record of a districting summary, from that of its job."""
    rows = {
        "overall_deviation": ("The largest district less the smallest, as a share of the ideal.", True),
        "majority_districts": (
            f"How many districts have a share above {100 * options.threshold:.4g}% in the published counts. "
            "The interval runs from those that surely do to those that possibly do.",
            False,
        ),
        "ideal_population": ("The population that each district would have if all were equal.", False),
        "population": ("The people in each district.", False),
        "deviation": ("Each district's population less the ideal, as a share of the ideal.", True),
        "voting_age_population": ("The people aged 18 or over in each district.", False),
        "voting_age_share": ("Each group's share of the district's people aged 18 or over.", True),
        "population_share": ("Each group's share of all of the district's people.", True),
    }
    queries = {
        name: Described(text, is_percent, name.replace("_", " ").replace("g age", "g-age").capitalize())
        for name, (text, is_percent) in rows.items()
    }
    return replace(
        record, queries=queries, grading=options.grading or record.grading, subject="Districting summary"
    )


def _sentence(query: Query) -> str:
    if query.variables or query.table:
        lines = f"table {query.table}" if query.table else listing(_some(query.variables or []))
        return f"The census's {lines}."
    counted = _count(query)
    if isinstance(amount := query.mean or query.sum, str):
        own = f"The {'mean' if query.mean else 'sum'} of {amount} over {counted}"
        for base, verb in (
            (query.minus, "less"),
            (query.ratio_to, "divided by"),
            (query.share_of, "as a share of"),
        ):
            if isinstance(base, Selection):
                return f"{own}, {verb} that over {_count(base)}."
        return f"{own}{f', by {_by(query.by)}' if query.by else ''}."
    if query.share_of is not None:
        split = f" of the same {_by(query.share_of.by)}" if query.share_of.by else ""
        return f"Of {_count(query.share_of)}{split}: the share that is also in {counted}."
    for other, verb in ((query.minus, "less"), (query.ratio_to, "divided by")):
        if isinstance(other, float):
            return f"{_capital(counted)}, {verb} {other:,.10g}."
        if other is not None:
            words = f'the exact numbers in "{other.column}"' if isinstance(other, Numbers) else _count(other)
            return f"{_capital(counted)}, {verb} {words}."
    if isinstance(query.sum, list):
        terms = [f"{term.weight:g} times {_count(term)}" for term in query.sum]
        return f"Within {counted}: the sum of {listing(_some(terms))}."
    if query.quantile is not None:
        which = "median" if query.quantile.probability == 0.5 else f"{query.quantile.probability:g} quantile"
        return f"The {which} of {query.quantile.attribute}, within {counted}."
    if query.rate is not None:
        standard = query.rate.standard
        how = f", directly standardised by {standard.attribute}" if standard else ""
        how += " to the 2000 US standard population" * bool(standard and not standard.population)
        how += ", with the chance variation of the events" * (query.rate.events == "poisson")
        return f'The rate of "{query.rate.numerator.column}" per {query.rate.per:,.10g} in {counted}{how}.'
    return f"{_capital(counted)}{f', by {_by(query.by)}' if query.by else ''}."


def _by(names: Sequence[str]) -> str:
    return listing(list(map(attribute_label, names)))


def _count(chosen: Selection) -> str:
    conditions = _conditions(chosen)
    if chosen.any_of:
        conditions.append(
            f"either {' or '.join(' and '.join(_conditions(one)) or 'all' for one in chosen.any_of)}"
        )
    return f"the count ({'; '.join(conditions)})" if conditions else "the total count"


def _conditions(chosen: Condition) -> list[str]:
    def where(kept: Mapping[str, Sequence[str]]) -> list[str]:
        return [
            f"{attribute_label(name)}: {listing(_some([category_label(name, one) for one in labels]), 'or')}"
            for name, labels in kept.items()
        ]

    left_out = [f"except where {' and '.join(where(chosen.where_not))}"] if chosen.where_not else []
    return [*(group_label(group) for group in chosen.groups), *where(chosen.where), *left_out]


def _some(items: Sequence[str]) -> list[str]:
    more = len(items) - _LABELS_SHOWN
    return [*items[:_LABELS_SHOWN], f"{more:,} more"] if more > 1 else list(items)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
