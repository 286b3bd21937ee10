"""A report's methods paragraph and references, made from the job's own record."""

from collections.abc import Collection, Iterator

from dpvar.census.products import AGE_PRESET, TENURE_PRESET
from dpvar.estimates.rows import IntervalUsed
from dpvar.flags import FlagName
from dpvar.mechanisms.census.presets import PRODUCTIONS
from dpvar.reports.record import Record
from dpvar.reports.sources import census_tables
from dpvar.reports.wording import INTERVALS, listing

_TALK = (
    "Ashmead, R. (2019). Estimating the Variance of Complex Differentially Private Algorithms. "
    "Joint Statistical Meetings."
)
_PAPER = (
    "Ashmead, R., Hawes, M. B., Pritts, M., Zhuravlev, P. and Keller, S. A. (2025). An Approximate Monte "
    "Carlo Simulation Method for Estimating Uncertainty and Constructing Confidence Intervals for 2020 "
    "Census Statistics. arXiv:2503.19714."
)
_GAMMA = (
    "Fay, M. P. and Feuer, E. J. (1997). Confidence intervals for directly standardized rates: a method "
    "based on the gamma distribution. Statistics in Medicine 16, 791-801."
)
_MECHANISMS = {
    "topdown": "the TopDown algorithm",
    "matrix": "a matrix mechanism",
    "independent": "independent noise in each cell",
}
_NOISES = {
    "laplace": "Laplace",
    "geometric": "two-sided geometric",
    "gaussian": "Gaussian",
    "discrete_gaussian": "discrete Gaussian",
}
_APPROXIMATIONS: dict[FlagName, str] = {
    "modelled": "rest on a model of detail that the table lacks",
    "approximate": "leave out steps of the mechanism that are not linear",
    "widened": "may be too small, and their intervals were widened to allow for that",
    "overstated": "are the larger of two that the table cannot tell apart",
    "apportioned": "leave out the error of splitting a geography",
}


def paragraph(
    record: Record, confidence: str, intervals: Collection[IntervalUsed], flags: Collection[FlagName]
) -> str:
    made = [words for name, words in INTERVALS.items() if name in intervals]
    seed = "" if record.seed is None or not record.replicates else f" with seed {record.seed}"
    job = f", as job {record.job_id}" if record.job_id else ""
    sentences = [
        _data(record),
        *_mechanism(record),
        _estimation(record),
        *([f"The {confidence} intervals come from {'; and from '.join(made)}."] if made else []),
        *(f"Some errors {words}." for flag, words in _APPROXIMATIONS.items() if flag in flags),
        record.footnote,
        f"The figures were computed by dpvar {record.version}{seed}{job}, from input whose SHA-256 hash "
        f"begins {record.release.input_hash[:16]}.",
    ]
    return " ".join(sentences)


def citations(record: Record, intervals: Collection[IntervalUsed]) -> list[str]:
    software = f"dpvar {record.version}: Error bars for differentially private counts. Computer software."
    return [_TALK, *[_PAPER] * ("census" in intervals), *[_GAMMA] * ("gamma" in intervals), software]


def _data(record: Record) -> str:
    release = record.release
    census = census_tables(release, record.variables)
    name = census or (f'the release "{release.name}"' if release.name else "a published table")
    if record.variables:
        return f"The data are {name}."
    names = [attribute.name for attribute in release.attributes]
    by = f" by {listing(names)} ({release.cells:,} cells)" if names else ""
    level = release.levels[-1] if release.levels else None
    by = "" if census else by
    where = f" for {release.nodes[level]:,} geographies at the {level} level" if level else ""
    total = "" if release.total is None else f", which add up to {release.total:,.0f}"
    return f"The data are {name}: counts{by}{where}{total}."


def _mechanism(record: Record) -> Iterator[str]:
    if record.function is not None:
        yield f'The publisher protected them with its own mechanism, the function "{record.function}".'
        return
    release = record.release
    spec, privacy = release.mechanism, release.privacy
    assert spec.type != "preset"  # A summary has it spelled out.
    if privacy is None:
        budget = (
            f"of scale {spec.scale:g}"
            if isinstance(spec.scale, float)
            else "of the scales that the publisher gave"
        )
    elif privacy.rho is None:
        budget = f"at epsilon = {privacy.epsilon:.4g}"
    else:
        budget = f"at rho = {privacy.rho:.4g} (epsilon = {privacy.epsilon:.4g} at delta = {privacy.delta:g})"
    steps = ["non-negative"] * spec.nonnegative + ["whole"] * spec.integer
    then = f", and then made {listing(steps)}" if steps else ""
    yield f"They were protected by {_MECHANISMS[spec.type]}, with {_NOISES[spec.noise]} noise {budget}{then}."
    if run := PRODUCTIONS.get(release.preset or ""):
        if release.preset in (AGE_PRESET, TENURE_PRESET):
            yield "That run was held to the redistricting file, which has noise and a budget of its own."
        yield f"The Census Bureau held {run.exact} exact."
    elif spec.own_invariants:
        held = [
            f"{one.level} {'counts by ' + listing(one.by) if one.by else 'totals'}"
            for one in spec.own_invariants
        ]
        yield f"The mechanism holds {listing(held)} exact."
    if spec.withheld_below is not None:
        limit = (
            "their own thresholds" if isinstance(spec.withheld_below, dict) else f"{spec.withheld_below:g}"
        )
        yield f"Noisy counts below {limit} were withheld."
    for own in release.sums:
        low, high = own.bounds
        yield f"Each person's {own.name} was held from {low:,.10g} to {high:,.10g} and summed, with noise."
    if release.preset:
        yield (
            f'Its settings are those of the preset "{release.preset}", which approximates the Census '
            "Bureau's run from what the Bureau has published."
        )


def _estimation(record: Record) -> str:
    if record.method == "closed_form":
        return "Errors are the variances of the mechanism's linear part, with no simulation."
    if record.method == "remeasurement":
        return "Errors were estimated from fresh noisy answers that the publisher supplied (Ashmead 2019)."
    made = (
        "were made elsewhere and imported"
        if record.method == "import"
        else "came from rerunning the mechanism"
    )
    return (
        f"Errors were estimated by a parametric bootstrap (Ashmead 2019): {record.replicates:,} replicates "
        f"{made}, with the published table standing in for the confidential one, and each figure was "
        "computed anew in every replicate."
    )
