# Written by generate.py from openapi/openapi.json. Do not edit.
"""The bodies of requests and replies, as typed dictionaries."""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class AnnotatedColumn(TypedDict):
    """What a column, or a variable of a long table, was found to be."""

    name: str
    """Its name in your file."""
    variable: str
    """The Bureau's name for it."""
    label: str
    """Whom it counts."""


class Annotation(TypedDict):
    """What was found in a table of 2020 counts."""

    checked: int
    """How many values equal the Bureau's. These have margins."""
    columns: list[AnnotatedColumn]
    """Those that have margins."""
    differing: list[str]
    """The first 1,000 values that are not the Bureau's, each with its place. They have no margins."""
    differing_count: int
    """How many differ in all."""
    warnings: list[str]
    """What to know before printing the margins."""
    footnote: str
    """What to print beneath them."""
    file_name: str
    """A name for the file with its margins."""


StateItem: TypeAlias = str


Table: TypeAlias = str


AreaItem: TypeAlias = str


class AssignmentSpec(TypedDict):
    """Which columns of an assignment or of shapes hold what. Each is recognised by its name if left out."""

    geography: NotRequired[str | None]
    """The column of ids or geoids."""
    area: NotRequired[str | list[AreaItem] | None]
    """The column of district names; or for a summary of many plans, a column for each."""
    weight: NotRequired[str | None]
    """The column of weights; all are 1 if there is none."""
    crs: NotRequired[str | None]
    """For shapes: their projection, such as `EPSG:3734`, where the file does not say."""


class AttributeSpec(TypedDict):
    """One axis of the histogram."""

    name: str
    """The attribute's name, which is also its column in `counts`."""
    categories: NotRequired[list[str] | None]
    """Every category, empty ones included, in the order to show them. Inferred if left out."""


class Bound(TypedDict):
    """Limits on a leaf's count, as multiples of its number of units. They add up going upwards."""

    column: str
    """The column of `geographies` that holds each leaf's number of units."""
    where: NotRequired[dict[str, list[str]]]
    """The cells whose sum is bounded; all cells if left out."""
    lower: NotRequired[float]
    """The least count for each unit."""
    upper: NotRequired[float | None]
    """The greatest count for each unit; no limit if left out."""
    exempt_occupied: NotRequired[bool]
    """Leave a leaf unbounded where it has a count but no units, instead of refusing the release."""


class Candidate(TypedDict):
    """A place that a name could stand for."""

    name: str
    """Its full name."""
    level: str
    """Its kind."""
    geoid: str
    """Give this as the `name`, with its `state`."""
    counties: list[str]
    """Those that it lies in."""
    state: str
    """Its postal code."""


class CensusLine(TypedDict):
    """One line of a table."""

    name: str
    """As the Census API has it, such as P2_002N."""
    label: str
    """Whom it counts."""
    is_detail: bool
    """Whether a short form of the table leaves it out."""


Variable: TypeAlias = str


class CensusRelease(TypedDict):
    """Every block of one state in the 2020 census."""

    census_2020: str
    """The state's name, postal code or FIPS code."""
    tables: NotRequired[list[Table] | Literal["all"]]
    """
    Those to keep replicates for, each with the others of its run: P1 brings P2 to P4. A query that
    names no table or variable is of the first.
    """


class CensusState(TypedDict):
    """A state, the District of Columbia or Puerto Rico."""

    code: str
    """Its postal code."""
    fips: str
    """Its FIPS code."""
    name: str
    """Its name."""


class CensusTable(TypedDict):
    """A table that can be had by name."""

    name: str
    """Such as P2."""
    title: str
    """Its subject, in plain words."""
    universe: str
    """Whom it counts."""
    lines: list[CensusLine]
    """In the Bureau's order."""


class ComparisonAnswer(TypedDict):
    """The answer to one comparison."""

    name: str
    """The comparison's name."""
    answer: Literal["yes", "no", "unclear"] | None
    """`yes` if the whole interval is above zero, and `no` if none of it is. Null for a share of nobody."""
    left: float | None
    """The value on the left."""
    right: float | None
    """The value on the right."""
    difference: float | None
    """`left` less `right`."""
    moe: float | None
    """The margin of error of the difference."""
    std_error: float | None
    """The standard error of the difference."""
    rmse: float | None
    """The root mean squared error of the difference."""
    lower: float | None
    """The lower end of the interval for the true difference."""
    upper: float | None
    """The upper end of the interval for the true difference."""
    confidence: float
    """The share of such intervals that should hold the true difference."""
    flags: list[
        Literal[
            "invariant",
            "structural_zero",
            "never_varied",
            "small_count",
            "small_denominator",
            "zero_denominator",
            "undefined_replicates",
            "apportioned",
            "incomplete_geography",
            "suppressed",
            "partly_suppressed",
            "approximate",
            "no_counts",
            "remeasured",
            "not_remeasured",
            "negative_mse",
            "modelled",
            "open_category",
            "bias_dominates",
            "widened",
            "overstated",
            "error_unknown",
            "outside_interval",
            "bias_unknown",
        ]
    ]
    """The operands' flags. `invariant` is here only if both sides are exact."""
    level: str | None
    """Under `each_row`: the level of the row on the left."""
    geography: str | None
    """Under `each_row`: its geography's id, or its area's name."""
    cell: dict[str, str]
    """Under `each_row`: its categories."""
    geoid: str | None
    """Under `each_row`: its geography's GEOID, where the release gives one."""
    geography_name: str | None
    """Under `each_row`: its geography's name, where the release gives one."""
    privacy_share: NotRequired[float | None]
    """Where a side holds chance variation too: the share of the variance that is privacy noise."""


class Condition(TypedDict):
    """The people who meet all of these."""

    where: NotRequired[dict[str, list[str]]]
    """The categories to count, by attribute or recode; all if left out."""
    where_not: NotRequired[dict[str, list[str]]]
    """Leaves out the people whom the same `where` would keep."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
        ]
    ]
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""


class Cost(TypedDict):
    """What a job needs, estimated from sizes before it runs."""

    cpu_seconds: float
    """Time on one core. Workers share it out."""
    memory_bytes: int
    """The most that one worker process holds."""
    disk_bytes: int
    """Replicates and results together."""
    rows: int
    """Rows in the result."""


class Diagnostics(TypedDict):
    """How many problems, each one parent in one replicate, went each way."""

    kernel: int
    """Solved by the compiled kernel, with a certificate."""
    highs: int
    """Solved by HiGHS."""
    failsafe: int
    """Infeasible as posed, and solved with relaxed constraints."""


class Extension(TypedDict):
    """More replicates for a finished job. `replicates` counts those that it has already."""

    replicates: NotRequired[int | None]
    """The number of runs; 100 if this and `precision` are left out."""
    precision: NotRequired[float | None]
    """In place of `replicates`: the relative error that nine standard errors in ten must reach."""
    max_replicates: NotRequired[int | None]
    """Where `precision` gives up; 1,600 if left out."""


class FreshAnswer(TypedDict):
    """The true answer to one row, plus new noise of mean zero, with no clamping or other processing."""

    query: str
    """The name of the row's query."""
    geography: NotRequired[str]
    """The row's id, geoid or area name."""
    cell: NotRequired[dict[str, str]]
    """The row's category of each of the query's `by`."""
    value: float
    """The noisy answer."""
    variance: NotRequired[float | None]
    """The variance of its noise, where that differs from the others'."""


class Geography(TypedDict):
    """One geography of a release."""

    id: str
    """Its codes joined by `/`, which queries take."""
    level: str
    """Its level."""
    geoid: str | None
    """Its GEOID, where the release gives one."""
    name: str | None
    """Its name, where the geography list gives one."""
    parent: str
    """The id of the geography that it is directly within."""
    parent_name: str | None
    """That geography's name."""


class GeographyList(TypedDict):
    """A page of geographies."""

    geographies: list[Geography]
    """The best matches first, and then by level and code."""
    total: int
    """How many there are on all pages."""
    next: str | None
    """The URL of the next page, or null on the last."""


class Grading(TypedDict):
    """The thresholds behind `small_count` and `reliability`."""

    small_count: NotRequired[float]
    """Noisy counts and denominators below this are flagged."""
    high: NotRequired[float]
    """The largest relative error that is graded `high`: the standard error that `moe` implies / value."""
    medium: NotRequired[float]
    """The largest relative error that is graded `medium`. Anything above is `low`."""


class Health(TypedDict):
    """The server answers."""

    status: Literal["ok"]
    """Always `ok`; anything else is an error."""
    version: str
    """The version of dpvar."""


class InputProblem(TypedDict):
    """One thing wrong with the input."""

    place: str
    """The field, or the file, row and column."""
    message: str
    """The rule, the value received and the remedy."""


class InspectedAttribute(TypedDict):
    """One axis of the histogram."""

    name: str
    """The attribute's name."""
    totals: dict[str, float]
    """The sum of the counts in each category."""


class InspectedFile(TypedDict):
    """One table among the files."""

    name: str
    """The file's name, with that of the member if it is in an archive."""
    format: str
    """Its format, in words."""
    rows: int
    """Its rows, without titles, header and blank rows."""
    columns: list[str]
    """The columns that were read."""


class InspectedLevel(TypedDict):
    """One geographic level."""

    name: str
    """The level's name."""
    nodes: int
    """How many geographies it has."""
    whole: NotRequired[bool | None]
    """With a 2020 preset: whether the files hold all of each. Null if only `top_level` can say."""


class Invariant(TypedDict):
    """A margin that is published without noise, at a level and at all above it."""

    level: str
    """The deepest level at which the margin is exact."""
    by: NotRequired[list[str]]
    """The attributes or recodes that the margin keeps; none for the total."""
    value: NotRequired[float | dict[str, float] | None]
    """The published total, or an object of them by geography id. Counts that miss it are refused."""


class JobError(TypedDict):
    """Why a job failed."""

    type: Literal[
        "invalid-input",
        "mechanism-failed",
        "fetch-failed",
        "worker-lost",
        "hung",
        "disk-full",
        "damaged",
        "internal",
    ]
    """A stable name for the cause."""
    detail: str
    """Which replicates failed, and why."""
    problems: list[InputProblem]
    """What was wrong with a request about the census by name. Otherwise empty."""
    candidates: list[Candidate]
    """The first places that an ambiguous name could stand for. Otherwise empty."""


class JobPlan(TypedDict):
    """What a job would do, if it were submitted."""

    cost: Cost
    """Its estimated needs."""
    replicates: int
    """The replicates that it would start with."""
    refusal: str | None
    """Why this server would refuse the cost, or null if it is within the caps."""
    warnings: list[str]
    """Those that the job would start with."""


class Majority(TypedDict):
    """The districts of one plan in which a group is the majority, by their names."""

    plan: str
    """`plan` or `other_plan`; or among many plans, the name of its column."""
    group: str
    """The group's name."""
    surely: list[str]
    """The whole interval of its share is above the threshold."""
    possibly: list[str]
    """The interval reaches both sides of the threshold, there is none, or the district is cut off."""
    not_majority: list[str]
    """None of the interval is above the threshold."""


class Measurement(TypedDict):
    """A margin of the histogram that gets noise at each node."""

    name: str
    """A name, unique among the measurements."""
    by: NotRequired[list[str]]
    """The attributes or recodes that the margin keeps; none for the total."""
    share: NotRequired[float | str | dict[str, float | str] | None]
    """Its share of a level's budget, or an object of shares by level. A level left out does not take it."""
    scale: NotRequired[float | dict[str, float] | None]
    """In place of `share`: the noise's b or sigma, or an object of them by level."""


class MeasurementSummary(TypedDict):
    """The noise of one measurement at one level."""

    level: str
    """The level whose nodes are measured."""
    name: str
    """The measurement's name."""
    scale: float
    """The noise's b or sigma."""
    variance: float
    """The noise's variance."""


class Member(TypedDict):
    """A geography in an area."""

    geography: str
    """Its id or geoid, at any level."""
    weight: NotRequired[float]
    """How much of it counts: a fraction apportions it, and -1 takes it away."""


class NewToken(TypedDict):
    """A token with its text, which is shown only this once."""

    id: str
    """Names the token, to revoke it."""
    name: str | None
    """The label that it was given."""
    columns: list[str]
    """The columns of the geography list that it was allowed to read."""
    created_at: str
    """When it was made."""
    expires_at: str | None
    """When it stops working; null if it does not."""
    token: str
    """Send it as `Authorization: Bearer TOKEN`. It is safe to put in a public page."""


class NewWebhook(TypedDict):
    """A webhook with its secret, which is shown only this once."""

    id: str
    """Names it, to delete it."""
    url: str
    """Where the messages go."""
    created_at: str
    """When it was made."""
    waiting: int
    """The messages that it has yet to take."""
    tried_at: str | None
    """When one was last sent."""
    last_error: str | None
    """Why that failed, or null if it did not."""
    secret: str
    """Give it to any Standard Webhooks library, to verify the messages."""


class Numbers(TypedDict):
    """A column of your own figures, which are taken to be exact."""

    column: str
    """The column of `rows`, or else of the release's geography list."""
    rows: NotRequired[list[dict[str, Any]] | None]
    """Each has a `geography`, a `geoid` or the levels' codes; a category for any attributes; and `column`."""
    default: NotRequired[float | None]
    """What a geography or category with no row has. Without this, a missing row is refused."""


class OwnGroup(TypedDict):
    """A group that has no Census name, such as a coalition."""

    where: NotRequired[dict[str, list[str]]]
    """The categories to count, by attribute or recode; all if left out."""
    where_not: NotRequired[dict[str, list[str]]]
    """Leaves out the people whom the same `where` would keep."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
        ]
    ]
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""
    any_of: NotRequired[list[Condition] | None]
    """A union: they must meet at least one of these, and count once however many they meet."""
    name: str
    """What its rows have as their `group`."""


LeastSquareItem: TypeAlias = str


LeastSquare: TypeAlias = list[LeastSquareItem]


RoundingItem: TypeAlias = list[list[str]]


class Passes(TypedDict):
    """Fits the measurements in turn, each pass holding the answers of those before it."""

    levels: NotRequired[list[str] | None]
    """The levels whose nodes are solved this way; all if left out."""
    least_squares: NotRequired[list[LeastSquare]]
    """The measurements' names, a list for each pass; one pass of them all if left out."""
    rounding: NotRequired[list[RoundingItem]]
    """For the 2020 rounder: each pass's margins, as `by` lists; the total and the detail if left out."""


class PrecisionOutcome(TypedDict):
    """Whether a job reached the `precision` that it asked for."""

    target: float
    """What was asked."""
    met: bool
    """False if the job stopped at `max_replicates` first."""
    share_of_rows: float
    """The share of rows whose standard errors are that good."""


class PresetSpec(TypedDict):
    """The Census Bureau's settings, which stand for a `topdown`."""

    type: Literal["preset"]
    """The kind of mechanism."""
    name: Literal[
        "census-1940",
        "census-2020-pl94",
        "census-2020-pl94-units",
        "census-2020-dhc",
        "census-2020-dhc-units",
    ]
    """Which settings to use."""
    epsilon: NotRequired[float | None]
    """The budget of `census-1940`, which has no default."""
    rho: NotRequired[float | None]
    """A budget for a 2020 preset other than the production one."""
    level_shares: NotRequired[dict[str, float | str] | None]
    """Level shares other than the preset's, by the upload's level names."""
    nonnegative: NotRequired[bool]
    """Whether least squares is constrained to non-negative counts."""
    integer: NotRequired[bool]
    """Whether the answer is rounded to whole counts."""
    universe: NotRequired[dict[str, list[str]] | None]
    """Whom the upload counts, if not everyone, such as `{"voting_age": ["18_plus"]}`."""


class Privacy(TypedDict):
    """The budget that the publisher spent. Estimating the variance adds nothing to it."""

    epsilon: float
    """The pure epsilon, or the one that `rho` implies at `delta`."""
    delta: float
    """0 for `laplace` and `geometric` noise."""
    rho: float | None
    """The zCDP budget, for the Gaussian noises."""


class ProblemDetails(TypedDict):
    """An error, as in RFC 9457."""

    type: str
    """A stable name for the kind of error, such as `urn:dpvar:problem:invalid-input`."""
    title: str
    """That kind, in words."""
    status: int
    """The HTTP status."""
    detail: str
    """What is wrong, where, and what to do about it."""
    problems: list[InputProblem]
    """For refused input, the first 20 things wrong with it. Otherwise empty."""


class Provenance(TypedDict):
    """With the seed, this fixes the numbers."""

    input_hash: str
    """SHA-256 of the release's counts, geographies and mechanism. Empty for the census by name."""
    version: str
    """The version of dpvar that ran every replicate."""


class Publication(TypedDict):
    """A lasting address for whichever job was last put there."""

    name: str
    """Names it in its routes, within your tenant."""
    job_id: str
    """The job that answers now."""
    created_at: str
    """When it was made."""
    updated_at: str
    """When it got that job."""


class PublicationList(TypedDict):
    """Your tenant's publications."""

    publications: list[Publication]
    """By name."""


class PublicationSpec(TypedDict):
    """What a publication is to answer from."""

    job_id: str
    """A job that has succeeded, and kept its replicates."""


class PublishedGeographyList(TypedDict):
    """A page of geographies."""

    geographies: list[Geography]
    """The best matches first, and then by level and code."""
    total: int
    """How many there are on all pages."""
    next: str | None
    """The URL of the next page, or null on the last."""
    job_id: str
    """The job that answered."""


class PublishedOperand(TypedDict):
    """A figure from an independent source, with its own error."""

    value: float
    """The figure."""
    std_error: float
    """Its standard error, or its rmse if it is biased."""


Value: TypeAlias = float


class Quantile(TypedDict):
    """A quantile of an attribute whose categories are in rising order."""

    attribute: str
    """The ordered attribute or recode."""
    probability: NotRequired[float]
    """The share of people at or below the answer; 0.5 is the median."""
    edges: NotRequired[list[float | None] | None]
    """The categories' boundaries, to interpolate between. The last is null for a category with no end."""
    values: NotRequired[list[Value] | None]
    """In place of `edges`: a number for each category. Labels such as 7, or 0-4 and 5+, need neither."""


class RaisedDoubt(TypedDict):
    """Something to know before printing some of the rows."""

    code: str
    """A stable name for its kind. Programs should test this, and not the text."""
    text: str
    """The warning."""
    flags: list[
        Literal[
            "invariant",
            "structural_zero",
            "never_varied",
            "small_count",
            "small_denominator",
            "zero_denominator",
            "undefined_replicates",
            "apportioned",
            "incomplete_geography",
            "suppressed",
            "partly_suppressed",
            "approximate",
            "no_counts",
            "remeasured",
            "not_remeasured",
            "negative_mse",
            "modelled",
            "open_category",
            "bias_dominates",
            "widened",
            "overstated",
            "error_unknown",
            "outside_interval",
            "bias_unknown",
        ]
    ]
    """Those that its rows have because of it."""
    queries: list[str] | None
    """The queries that it concerns; null for all."""


HeaderItem: TypeAlias = str


class Reading(TypedDict):
    """How to read the files, where they do not speak for themselves."""

    layout: NotRequired[Literal["auto", "long", "wide", "persons"]]
    """`long`: a row for each cell. `wide`: a column for each category. `persons`: a row for each person."""
    columns: NotRequired[dict[str, str]]
    """The file's column for a level, an attribute, `count`, `geoid` or a Census line such as `P2_005N`."""
    decimal: NotRequired[Literal[".", ","] | None]
    """The decimal mark, for files in which numbers such as 1.234 could be read in two ways."""
    encoding: NotRequired[str | None]
    """The text encoding, such as `shift_jis`, where it is not Unicode or Windows-1252."""
    sheet: NotRequired[str | None]
    """The worksheet or layer that holds the counts, where a workbook or a GeoPackage has several."""
    header: NotRequired[list[HeaderItem] | None]
    """A name for each column of the counts, where the file has no header."""
    product: NotRequired[Literal["pl", "dhc"] | None]
    """The 2020 census product, where the file leaves it open: the redistricting file (P.L. 94-171) or DHC."""
    tables: NotRequired[list[Table] | None]
    """The census tables to read, such as `["P12"]`, where the files have others that you do not need."""
    guesses: NotRequired[list[str] | None]
    """What a draft guessed. Each is repeated as a warning, until you have checked and removed it."""


class Recode(TypedDict):
    """Groups an attribute's categories. Its name can be used wherever an attribute's can."""

    name: str
    """The name to use in `by` and `where`."""
    attribute: str
    """The attribute that is grouped."""
    groups: dict[str, list[str]]
    """The categories in each group. Every category belongs to exactly one."""


class Remeasurement(TypedDict):
    """Fresh noisy answers, on which the publisher has spent further budget."""

    answers: list[FreshAnswer]
    """At most one for each row. They may be a random sample of the rows."""
    variance: NotRequired[float | None]
    """The variance of the noise in each answer that gives none of its own."""
    group_by: NotRequired[list[str]]
    """What splits a query's rows into groups that share one error: `geography`, a level, or one of `by`."""


class Row(TypedDict):
    """One answer and its error. What is undefined is null, and a flag says why."""

    query: str
    """The name of the query."""
    level: str
    """The level of the geography, or `area`."""
    geography: str
    """The geography's id, or the area's name."""
    cell: dict[str, str]
    """The category of each of the query's `by`."""
    value: float | None
    """The answer in the release."""
    moe: float | None
    """The margin of error: the larger of the interval's two reaches from `value`."""
    variance: float | None
    """The variance of the privacy noise in `value`; or with a `privacy_share`, that and chance together."""
    std_error: float | None
    """The square root of `variance`."""
    bias: float | None
    """The mean of the replicates, less `value`."""
    rmse: float | None
    """The root mean squared error, which holds both variance and bias."""
    mse: float | None
    """The mean squared error. Under `remeasurement` it can be negative."""
    variance_mcse: float | None
    """The simulation error of `variance` itself, which more replicates shrink."""
    smoothed_std_error: float | None
    """A steadier `std_error` that borrows from like rows. Only for counts, and where that helps."""
    lower: float | None
    """The lower end of the interval for the true answer."""
    upper: float | None
    """The upper end of the interval for the true answer. Null alone, under `open_category`, for no limit."""
    confidence: float
    """The share of such intervals that should hold the true answer."""
    interval: (
        Literal[
            "census",
            "calibrated",
            "normal",
            "percentile",
            "closed_form",
            "threshold",
            "bounds",
            "bias_range",
            "gamma",
        ]
        | None
    )
    """How the interval was made."""
    reliability: Literal["high", "medium", "low"] | None
    """A grade from the interval: the standard error that `moe` implies, over `value`."""
    undefined_replicates: int
    """How many replicates had a zero denominator, and were left out."""
    flags: list[
        Literal[
            "invariant",
            "structural_zero",
            "never_varied",
            "small_count",
            "small_denominator",
            "zero_denominator",
            "undefined_replicates",
            "apportioned",
            "incomplete_geography",
            "suppressed",
            "partly_suppressed",
            "approximate",
            "no_counts",
            "remeasured",
            "not_remeasured",
            "negative_mse",
            "modelled",
            "open_category",
            "bias_dominates",
            "widened",
            "overstated",
            "error_unknown",
            "outside_interval",
            "bias_unknown",
        ]
    ]
    """What a reader must know about the row."""
    geoid: str | None
    """The geography's GEOID, without a prefix such as 1400000US, where the release gives one."""
    geography_name: str | None
    """Its name in the geography list: `name` at the lowest level, and such as `county_name` above it."""
    privacy_share: NotRequired[float | None]
    """Only where some rows hold chance variation too: the share of `variance` that is privacy noise."""
    tested_threshold: NotRequired[float | None]
    """Only where the job has `above`: this query's threshold."""
    above_threshold: NotRequired[Literal["yes", "no", "unclear"] | None]
    """Whether the true figure is above it."""


class Sensitivity(TypedDict):
    """How far one person can move the counts."""

    l1: NotRequired[float | None]
    """The L1 sensitivity, for `laplace` and `geometric` noise."""
    l2: NotRequired[float | None]
    """The L2 sensitivity (not its square), for `gaussian` and `discrete_gaussian` noise."""


class Shapes(TypedDict):
    """GeoJSON. A block goes to the shape that holds its interior point."""

    type: Literal["FeatureCollection", "Feature", "Polygon", "MultiPolygon"]
    """The kind of GeoJSON object."""
    features: NotRequired[list[dict[str, Any]] | None]
    """Those of a FeatureCollection."""
    geometry: NotRequired[dict[str, Any] | None]
    """That of a Feature."""
    properties: NotRequired[dict[str, Any] | None]
    """Those of a Feature."""
    coordinates: NotRequired[list[Any] | None]
    """Those of a Polygon or a MultiPolygon."""
    area: NotRequired[str | None]
    """The property that holds the areas' names. It is recognised if left out."""
    crs: NotRequired[str | dict[str, Any] | None]
    """The projection, such as `EPSG:3734`, where the coordinates are not longitude and latitude."""


class Standard(TypedDict):
    """The population to which rates are directly standardised."""

    attribute: str
    """The attribute or recode whose categories are the strata, such as age."""
    population: NotRequired[dict[str, float] | None]
    """The standard's people, or its share of them, in each category. By default, the 2000 US standard's."""


class Step(TypedDict):
    """What a job on the census by name is doing."""

    name: str
    """Such as "Downloading Illinois"."""
    done: int
    """How much of this step is done, in bytes or in replicates."""
    total: int
    """How much there is, or 0 if that is not known."""


EntryItem: TypeAlias = int


Entry: TypeAlias = tuple[EntryItem, EntryItem, float]


class Strategy(TypedDict):
    """A strategy matrix: exactly one of `name`, `margins` and `entries`."""

    name: NotRequired[Literal["identity", "hierarchical", "wavelet"] | None]
    """A named strategy."""
    axes: NotRequired[list[str] | None]
    """The attributes that a named strategy spans; all if left out. The others are measured in detail."""
    branching: NotRequired[int]
    """The number of children of each node of the `hierarchical` strategy."""
    margins: NotRequired[list[list[str]] | None]
    """Margins, as `by` lists, all measured with the same noise."""
    entries: NotRequired[list[Entry] | None]
    """An explicit matrix, as [row, cell, value]. Cells count from 0, the last attribute varying fastest."""


class StudyCategory(TypedDict):
    """One cell of one query, in all of the geographies where its true count is in a class."""

    query: str
    """The name of the query."""
    cell: dict[str, str]
    """The category of each of the query's `by`."""
    rows: float
    """Its rows in one release."""
    coverage: float
    """The share of its intervals that held the true count."""


class StudyCertain(TypedDict):
    """The rows of one level that the mechanism does not let vary."""

    level: str
    """Their level."""
    invariant: float
    """Invariant rows in one release."""
    structural_zero: float
    """Structural zeros in one release."""
    wrong: int
    """How many, in all releases together, differed from the truth. It should be zero."""


class StudyComparison(TypedDict):
    """The bootstrap's miss in two groups of rows: the mean of abs(log ratio), each capped at log 4."""

    smaller: str
    """The group with the smaller counts or budget."""
    larger: str
    """The other group."""
    smaller_miss: float
    """The miss in the first group."""
    larger_miss: float
    """The miss in the second group."""
    outcome: Literal["better", "worse", "same"]
    """How the second did. `same` within 5%, or within three standard errors of the difference."""


class StudyCoverage(TypedDict):
    """How an interval did on a group of rows, over all of the releases. Certain rows are left out."""

    level: str | None
    """The level of the rows, or null for all levels together."""
    count_class: Literal["0", "1-4", "5-10", "11-24", "25-99", "100-499", "500-999", "1000+", "100+", "all"]
    """The size of their true counts. `100+` and `all` join other classes."""
    method: Literal["bootstrap", "closed_form", "remeasurement"]
    """The method of the job that gave the intervals."""
    interval: Literal["auto", "census", "calibrated", "normal", "percentile"] | None
    """The bootstrap's `interval`. Null for the other methods, which are measured with their default."""
    confidence: float
    """The coverage that it promises."""
    rows: float
    """Rows in one release."""
    coverage: float
    """The share of rows whose interval held the true answer. A row with no interval is a miss."""
    coverage_std_error: float | None
    """The simulation error of `coverage`, from its spread between releases. Null for one release."""
    false_yes_share: NotRequired[float | None]
    """The share of intervals wholly above the truth: how often a comparison says `yes` to a tie."""
    missing_share: float
    """The share of rows with no interval."""
    calibrated_share: float
    """The share of rows whose interval was `calibrated`, and not a fallback."""
    mean_width: float | None
    """The mean of upper less lower."""
    relative_width: float | None
    """The mean width divided by that of `census`, over the rows that have both."""
    worst_category: StudyCategory
    """The category with the least coverage. With few rows, that is largely chance."""
    worst_large_category: StudyCategory | None
    """The same, among categories with 100 rows or more in one release."""


class StudyError(TypedDict):
    """The true error of a group of rows as they are published, with what a threshold withholds as zero."""

    level: str | None
    """The level of the rows, or null for all levels together."""
    count_class: Literal["0", "1-4", "5-10", "11-24", "25-99", "100-499", "500-999", "1000+", "100+", "all"]
    """The size of their true counts. `100+` and `all` join other classes."""
    rows: int
    """Rows that the mechanism lets vary."""
    median_std_error: float
    """The median of their standard errors."""
    median_rmse: float
    """The median of their root mean squared errors."""
    p90_rmse: float
    """The root mean squared error that nine rows in ten are within."""
    mean_bias: float
    """The mean of their biases."""
    median_relative_rmse: float | None
    """The median of rmse / true answer, among answers that are not zero."""


class StudyFinding(TypedDict):
    """One of the findings of Ashmead's 2019 talk, tested on this table."""

    name: Literal["larger_counts", "larger_budgets"]
    """For which the bootstrap should do better."""
    verdict: Literal["holds", "holds_in_part", "does_not_hold", "untested"]
    """Whether all of the comparisons were `better`, or some, or none, or there were none to make."""
    comparisons: list[StudyComparison]
    """Counts under 100 against the rest at each budget, or each budget against the next."""


class StudyPoints(TypedDict):
    """A random sample of one level's rows, for plots."""

    level: str
    """Their level."""
    true_count: list[float]
    """The count in the true table."""
    true_std_error: list[float]
    """From the Monte Carlo runs."""
    bootstrap: list[float]
    """The bootstrap's standard error on the first release."""
    closed_form: list[float]
    """The standard error of the mechanism's linear part."""


class StudyRatio(TypedDict):
    """An estimator's error bars on the first release, divided by the true ones."""

    level: str | None
    """The level of the rows, or null for all levels together."""
    count_class: Literal["0", "1-4", "5-10", "11-24", "25-99", "100-499", "500-999", "1000+", "100+", "all"]
    """The size of their true counts. `100+` and `all` join other classes."""
    estimator: Literal[
        "bootstrap",
        "smoothed",
        "bootstrap_quarter",
        "smoothed_quarter",
        "closed_form",
        "bootstrap_rmse",
        "remeasurement",
    ]
    """`bootstrap_rmse` and `remeasurement` are held against the true rmse, the rest the standard error."""
    rows: int
    """Rows that have an estimate, and that varied in the Monte Carlo runs."""
    median: float
    """The median ratio."""
    p10: float
    """One ratio in ten is below this."""
    p90: float
    """One ratio in ten is above this."""
    zero_share: float
    """The share of estimates that are zero, or negative squared errors, although the row varies."""
    rms_log_error: float | None
    """The root mean square of the log ratio, over the estimates above zero."""


Budget: TypeAlias = float


Confidence: TypeAlias = float


Bound1: TypeAlias = float


class SumSpec(TypedDict):
    """An amount that is added up over each cell's people, and published beside its count."""

    name: str
    """Its name, which is also its column in `counts`."""
    bounds: list[Bound1]
    """The least and the most that one person's amount was clamped to."""
    scale: NotRequired[float | dict[str, dict[str, float | dict[str, dict[str, float]]]] | None]
    """Its noise's b or sigma, which may differ by group as that of the counts may."""
    noise: NotRequired[Literal["laplace", "geometric", "gaussian", "discrete_gaussian"] | None]
    """The distribution of its noise; that of the counts if left out."""
    nonnegative: NotRequired[bool]
    """Whether negative sums were raised to zero."""


class TabulatedImport(TypedDict):
    """Answers in the release (replicate 0) and in replicates that were made elsewhere."""

    confidence: NotRequired[float]
    """The share of intervals that should hold the true value."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"]]
    """The kind of interval. Each row names the one that was used."""
    grading: NotRequired[Grading]
    """The thresholds behind `small_count` and `reliability`."""
    replicates: NotRequired[int | None]
    """How many there are; the highest number in the files if left out. An absent row is zero."""
    nonnegative_counts: NotRequired[bool]
    """Whether the answers are counts, to which the `census` interval's rounding and thresholds apply."""


class Term(TypedDict):
    """Some cells of a weighted sum."""

    where: NotRequired[dict[str, list[str]]]
    """The categories to count, by attribute or recode; all if left out."""
    where_not: NotRequired[dict[str, list[str]]]
    """Leaves out the people whom the same `where` would keep."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
        ]
    ]
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""
    any_of: NotRequired[list[Condition] | None]
    """A union: they must meet at least one of these, and count once however many they meet."""
    weight: NotRequired[float]
    """What each of those cells is multiplied by."""


class Token(TypedDict):
    """A credential that can query one job or publication, and do nothing else."""

    id: str
    """Names the token, to revoke it."""
    name: str | None
    """The label that it was given."""
    columns: list[str]
    """The columns of the geography list that it was allowed to read."""
    created_at: str
    """When it was made."""
    expires_at: str | None
    """When it stops working; null if it does not."""


class TokenList(TypedDict):
    """The tokens of a job or a publication."""

    tokens: list[Token]
    """Those that have not been revoked, oldest first."""


Column: TypeAlias = str


class TokenSpec(TypedDict):
    """A request for a token."""

    name: NotRequired[str | None]
    """A label for people, such as the page that will hold it."""
    days: NotRequired[float | None]
    """How long it works. If left out, until it is revoked or its job or publication is deleted."""
    columns: NotRequired[list[Column]]
    """
    Columns of the geography list to make public, value by value. It sees no others but the geographies'
    codes and names, and the Census Bureau's kinds of area.
    """


class TopDownSpec(TypedDict):
    """Noisy margins at every level, made non-negative, whole and consistent from the root downwards."""

    noise: Literal["laplace", "geometric", "gaussian", "discrete_gaussian"]
    """The distribution of the noise."""
    epsilon: NotRequired[float | None]
    """The budget for `laplace` and `geometric` noise."""
    rho: NotRequired[float | None]
    """The zCDP budget for `gaussian` and `discrete_gaussian` noise."""
    delta: NotRequired[float | None]
    """The delta at which `rho` is reported as an epsilon; 1e-10 if left out. It does not affect the noise."""
    neighbors: NotRequired[Literal["bounded", "unbounded"] | None]
    """`bounded` if neighbouring tables differ by a changed record, `unbounded` if by an added one."""
    sensitivity: NotRequired[Sensitivity | None]
    """In place of `neighbors`, where one person can touch several cells."""
    scale: NotRequired[float | None]
    """The noise's b or sigma, in place of the budget and of `neighbors` or `sensitivity`."""
    type: Literal["topdown"]
    """The kind of mechanism."""
    measurements: list[Measurement]
    """The noisy margins. Every level must measure the detailed histogram."""
    level_shares: NotRequired[dict[str, float | str] | None]
    """Each level's share of the budget, `root` included; equal if left out."""
    recodes: NotRequired[list[Recode]]
    """Grouped attributes, for use in measurements, constraints and queries."""
    invariants: NotRequired[list[Invariant]]
    """Margins that are exact. Their values are read from the release."""
    structural_zeros: NotRequired[list[dict[str, list[str]]]]
    """Cells that are always zero, each set given as a `where`."""
    bounds: NotRequired[list[Bound]]
    """Limits that come from counts of units, such as housing units."""
    passes: NotRequired[list[Passes]]
    """Levels that are solved in several passes."""
    rounder: NotRequired[Literal["2019", "2020"]]
    """`2019` keeps cells near the least-squares answer; `2020` keeps nested margins near it."""
    move_only_child_share: NotRequired[bool]
    """Whether an only child's level share goes to its parent."""
    failsafe: NotRequired[bool]
    """Where constraints cannot all be met: relax the parent's equation (true), or fail the job."""
    nonnegative: NotRequired[bool]
    """Whether least squares is constrained to non-negative counts."""
    integer: NotRequired[bool]
    """Whether the answer is rounded to whole counts."""
    expands: NotRequired[PresetSpec | None]
    """The 2020 preset that this spells out. Its levels and attributes are then the Census Bureau's own."""


class Webhook(TypedDict):
    """It is sent a signed message whenever one of your tenant's jobs ends."""

    id: str
    """Names it, to delete it."""
    url: str
    """Where the messages go."""
    created_at: str
    """When it was made."""
    waiting: int
    """The messages that it has yet to take."""
    tried_at: str | None
    """When one was last sent."""
    last_error: str | None
    """Why that failed, or null if it did not."""


class WebhookList(TypedDict):
    """Your tenant's webhooks."""

    webhooks: list[Webhook]
    """Oldest first."""


class WebhookSpec(TypedDict):
    """Where to say that a job has ended."""

    url: str
    """On a host that the operator has listed in DPVAR_WEBHOOK_HOSTS."""


class AnnotationSpec(TypedDict):
    """How to read a table of 2020 counts. `state` is for areas whose GEOID names none."""

    confidence: NotRequired[float]
    """The share of intervals that should hold the true value."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"]]
    """The kind of interval. Each row names the one that was used."""
    grading: NotRequired[Grading]
    """The thresholds behind `small_count` and `reliability`."""
    replicates: NotRequired[int]
    """How often to rerun the Bureau's mechanism."""
    seed: NotRequired[int]
    """Leave it, and your margins are everyone's."""
    test_data: NotRequired[bool]
    """Takes a state whose total is not the published one."""
    state: NotRequired[str | list[StateItem]]
    """One state or several, such as IL, or `all`."""
    level: NotRequired[str | None]
    """A kind of geography, such as county, tract, place or voting_district, or a summary level's number."""
    tables: NotRequired[list[Table]]
    """DHC tables in which to look for renamed columns, such as P12."""
    sheet: NotRequired[str | None]
    """Which worksheet, if it has several."""
    format: NotRequired[Literal["csv", "xlsx", "parquet"] | None]
    """That of the file that comes back. If left out: the file's own, or else csv."""


class Area(TypedDict):
    """A sum of geographies, such as a district."""

    name: str
    """The name that its rows have as their `geography`."""
    members: list[str | Member]
    """Its geographies. A bare id or geoid has weight 1."""


class AreasReply(TypedDict):
    """An assignment file, or shapes, as areas."""

    areas: list[Area]
    """Ready to be a query's `areas`."""
    left_out: int
    """How many more the file has, which are not wholly in the release. Give this to a plan too."""
    warnings: list[str]
    """What the file leaves out."""


class Base(TypedDict):
    """The count that a query's own is divided by, or reduced by, in the same geography."""

    where: NotRequired[dict[str, list[str]]]
    """The categories to count, by attribute or recode; all if left out."""
    where_not: NotRequired[dict[str, list[str]]]
    """Leaves out the people whom the same `where` would keep."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
        ]
    ]
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""
    any_of: NotRequired[list[Condition] | None]
    """A union: they must meet at least one of these, and count once however many they meet."""
    by: NotRequired[list[str] | None]
    """Those of the query's `by` that split this count too. Default: none for `share_of`, else all."""
    variable: NotRequired[str | None]
    """In place of all these: a line of any census table that the release has, such as H3_002N."""


class Census(TypedDict):
    """What can be asked about the 2020 census by name."""

    enabled: bool
    """False if the operator has turned fetching off. Questions and annotations are then a 403."""
    tables: list[CensusTable]
    """With their lines."""
    levels: list[str]
    """The kinds of geography that have a name."""
    states: list[CensusState]
    """In the order of their FIPS codes."""


class CensusQuestion(TypedDict):
    """One place's counts, by `name`; or a whole `level`, in a `state` or `within` a place."""

    confidence: NotRequired[float]
    """The share of intervals that should hold the true value."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"]]
    """The kind of interval. Each row names the one that was used."""
    grading: NotRequired[Grading]
    """The thresholds behind `small_count` and `reliability`."""
    replicates: NotRequired[int]
    """How often to rerun the Bureau's mechanism."""
    seed: NotRequired[int]
    """Leave it, and your margins are everyone's."""
    test_data: NotRequired[bool]
    """Takes a state whose total is not the published one."""
    state: NotRequired[str | list[StateItem]]
    """One state or several, such as IL, or `all`."""
    level: NotRequired[str | None]
    """A kind of geography, such as county, tract, place or voting_district, or a summary level's number."""
    name: NotRequired[str | None]
    """A place, such as "Oak Park, IL", or a GEOID."""
    within: NotRequired[str | None]
    """In place of `name`: a place, such as "Cook County, IL", in which to list all of `level`."""
    table: NotRequired[str | None]
    """Every line of one table, such as P2."""
    variables: NotRequired[list[Variable] | None]
    """In place of `table`: some lines, such as P2_002N. With neither, the total population."""
    above: NotRequired[float | None]
    """A threshold. Rows then end in `tested_threshold` and `above_threshold`, as a job's do."""


class ComparisonsReply(TypedDict):
    """An answer to each comparison."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    comparisons: list[ComparisonAnswer]
    """In the order they were asked. One with `each_row` has an answer for each of its rows."""


class CovarianceReply(TypedDict):
    """Some rows, and how their errors move together."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    estimates: list[Row]
    """The rows, in the order of the matrix."""
    covariance: list[list[float | None]]
    """The replicates' sample covariances. Null for a row that is undefined in any of them."""


class DistrictFiles(TypedDict):
    """What to summarise, for plans that come as files: assignments or shapes."""

    confidence: NotRequired[float | None]
    """The share of intervals that should hold the true value; the job's if left out."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"] | None]
    """The kind of interval; the job's if left out."""
    grading: NotRequired[Grading | None]
    """The thresholds behind `small_count` and `reliability`; the job's if left out."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
            | OwnGroup
        ]
        | None
    ]
    """Whose shares to give. Default: minority, Hispanic and the main races, where the release has them."""
    among: NotRequired[Literal["voting_age", "everyone"] | None]
    """Whom the shares are of. Default: `voting_age`, or `everyone` where the release does not show age."""
    threshold: NotRequired[float]
    """A group is a district's majority if its share is above this."""
    ideal_population: NotRequired[float | None]
    """For a release that holds only part of the plan. Default: the mean of the districts."""
    columns: NotRequired[AssignmentSpec]
    """Which of the files' columns hold what."""


class DistrictsReply(TypedDict):
    """The summary of a districting plan."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    estimates: list[Row]
    """By plan, query, district and group. Each `cell` has its `plan`, and a share's has its `group`."""
    majorities: list[Majority]
    """For each plan and group."""


class EstimatesReply(TypedDict):
    """Rows of estimates."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    estimates: list[Row]
    """By query, then geography, then cell."""
    next: str | None
    """The URL of the next page. Null on the last, and from a route that has no pages."""


class IndependentSpec(TypedDict):
    """Noise on each cell of each leaf, then clamping and rounding if asked for."""

    noise: Literal["laplace", "geometric", "gaussian", "discrete_gaussian"]
    """The distribution of the noise."""
    epsilon: NotRequired[float | None]
    """The budget for `laplace` and `geometric` noise."""
    rho: NotRequired[float | None]
    """The zCDP budget for `gaussian` and `discrete_gaussian` noise."""
    delta: NotRequired[float | None]
    """The delta at which `rho` is reported as an epsilon; 1e-10 if left out. It does not affect the noise."""
    neighbors: NotRequired[Literal["bounded", "unbounded"] | None]
    """`bounded` if neighbouring tables differ by a changed record, `unbounded` if by an added one."""
    sensitivity: NotRequired[Sensitivity | None]
    """In place of `neighbors`, where one person can touch several cells."""
    scale: NotRequired[float | dict[str, dict[str, float | dict[str, dict[str, float]]]] | None]
    """The noise's b or sigma, which may differ, as in `{"group": {"a": 8, "b": 4}}`."""
    type: Literal["independent"]
    """The kind of mechanism."""
    nonnegative: NotRequired[bool]
    """Whether negative counts were raised to zero."""
    integer: NotRequired[bool]
    """Whether counts were rounded to the nearest whole number."""
    threshold: NotRequired[float | dict[str, dict[str, float | dict[str, dict[str, float]]]] | None]
    """Noisy counts below this were withheld, so an absent cell is unknown. It may differ as `scale` may."""
    domain: NotRequired[Literal["all", "listed"]]
    """`all` if every cell got noise; `listed` if only the uploaded keys did."""


class Inspection(TypedDict):
    """What was recognised in an upload. Nothing is stored."""

    files: list[InspectedFile]
    """Each table that was read."""
    layout: str
    """How the counts are laid out, in words."""
    evidence: list[str]
    """Why a Census file was taken for its product, its tables and its kind of geography."""
    total: float
    """The sum of all counts."""
    levels: list[InspectedLevel]
    """The levels, from the top down."""
    attributes: list[InspectedAttribute]
    """The attributes."""
    geography_columns: list[str]
    """What is known of each leaf besides its codes, such as `name` and `housing_units`."""
    groups: list[
        Literal[
            "minority",
            "hispanic",
            "not_hispanic",
            "voting_age",
            "under_18",
            "two_or_more_races",
            "white_alone",
            "black_alone",
            "aian_alone",
            "asian_alone",
            "nhpi_alone",
            "other_alone",
            "white_alone_not_hispanic",
            "black_alone_not_hispanic",
            "aian_alone_not_hispanic",
            "asian_alone_not_hispanic",
            "nhpi_alone_not_hispanic",
            "other_alone_not_hispanic",
            "white_alone_or_in_combination",
            "black_alone_or_in_combination",
            "aian_alone_or_in_combination",
            "asian_alone_or_in_combination",
            "nhpi_alone_or_in_combination",
            "other_alone_or_in_combination",
        ]
    ]
    """The Census groups that its categories can give."""
    spec: dict[str, Any]
    """A draft of the release's spec, to check and edit. It lacks `mechanism` until that is known."""
    warnings: list[str]
    """What was guessed, restored or left out."""
    census: NotRequired[bool]
    """Whether the files are in one of the Census Bureau's own layouts."""
    doubts: NotRequired[list[RaisedDoubt]]
    """The warnings, each with a code. `no_mechanism` and `not_2020` say why the draft has no preset."""


class JobResult(TypedDict):
    """What a job made."""

    rows: int
    """The number of estimates."""
    replicates: int
    """The number of replicates behind them."""
    footnote: str
    """What to print beneath the numbers."""
    doubts: list[RaisedDoubt]
    """The warnings about its rows, each with its code."""
    precision: PrecisionOutcome | None
    """Null unless the job asked for a `precision`."""


class MatrixSpec(TypedDict):
    """At each leaf, noisy answers to a strategy's queries, and the least-squares histogram from them."""

    noise: Literal["laplace", "geometric", "gaussian", "discrete_gaussian"]
    """The distribution of the noise."""
    epsilon: NotRequired[float | None]
    """The budget for `laplace` and `geometric` noise."""
    rho: NotRequired[float | None]
    """The zCDP budget for `gaussian` and `discrete_gaussian` noise."""
    delta: NotRequired[float | None]
    """The delta at which `rho` is reported as an epsilon; 1e-10 if left out. It does not affect the noise."""
    neighbors: NotRequired[Literal["bounded", "unbounded"] | None]
    """`bounded` if neighbouring tables differ by a changed record, `unbounded` if by an added one."""
    sensitivity: NotRequired[Sensitivity | None]
    """In place of `neighbors`, where one person can touch several cells."""
    scale: NotRequired[float | None]
    """The noise's b or sigma, in place of the budget and of `neighbors` or `sensitivity`."""
    type: Literal["matrix"]
    """The kind of mechanism."""
    strategy: Literal["identity", "hierarchical", "wavelet"] | Strategy
    """The queries that were measured."""
    nonnegative: NotRequired[bool]
    """Whether least squares was constrained to non-negative counts."""
    integer: NotRequired[bool]
    """Whether counts were then rounded to the nearest whole number."""


class Plan(TypedDict):
    """Districts that do not overlap."""

    areas: NotRequired[list[Area] | Shapes | None]
    """The districts, as an assignment file gives them, or their shapes as GeoJSON."""
    areas_from: NotRequired[str | None]
    """In place of `areas`: a column of the geography list."""
    left_out: NotRequired[int]
    """How many more districts the plan has. With any, deviations need `ideal_population`."""


class Preset(TypedDict):
    """A named set of mechanism settings."""

    name: Literal[
        "census-1940",
        "census-2020-pl94",
        "census-2020-pl94-units",
        "census-2020-dhc",
        "census-2020-dhc-units",
    ]
    """The name to give as the mechanism's `name`."""
    description: str
    """What it stands for, and what it needs."""
    levels: list[str]
    """The levels of a complete upload."""
    attributes: list[AttributeSpec]
    """The attributes of a complete upload, with their categories where the preset fixes them."""
    mechanism: TopDownSpec
    """What it expands to for a complete upload."""


class PresetList(TypedDict):
    """The mechanisms that can be named in place of a description."""

    presets: list[Preset]
    """Use one as `{"type": "preset", "name": NAME}`."""


class Progress(TypedDict):
    """How far a job has come."""

    done: int
    """Replicates that have been run. It falls back a little if a worker is lost."""
    total: int
    """Replicates in all. It grows under `precision`, and is 0 for a method that runs none."""
    eta_seconds: float | None
    """Time until the replicates are done, if its workers keep their pace. Null unless they are under way."""
    step: Step | None
    """For the kinds `census` and `annotation`, whose `total` is 0, while a worker has something to say."""


class PublishedComparisonsReply(TypedDict):
    """An answer to each comparison."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    comparisons: list[ComparisonAnswer]
    """In the order they were asked. One with `each_row` has an answer for each of its rows."""
    job_id: str
    """The job that answered."""


class PublishedCovarianceReply(TypedDict):
    """Some rows, and how their errors move together."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    estimates: list[Row]
    """The rows, in the order of the matrix."""
    covariance: list[list[float | None]]
    """The replicates' sample covariances. Null for a row that is undefined in any of them."""
    job_id: str
    """The job that answered."""


class PublishedDistrictsReply(TypedDict):
    """The summary of a districting plan."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    estimates: list[Row]
    """By plan, query, district and group. Each `cell` has its `plan`, and a share's has its `group`."""
    majorities: list[Majority]
    """For each plan and group."""
    job_id: str
    """The job that answered."""


class PublishedEstimatesReply(TypedDict):
    """Rows of estimates."""

    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""
    estimates: list[Row]
    """By query, then geography, then cell."""
    next: str | None
    """The URL of the next page. Null on the last, and from a route that has no pages."""
    job_id: str
    """The job that answered."""


class Rate(TypedDict):
    """Your own events, divided by the count."""

    numerator: Numbers
    """The events, such as cases or deaths."""
    per: NotRequired[float]
    """What the rate is multiplied by, such as 100,000."""
    standard: NotRequired[Standard | None]
    """Gives the weighted mean of the strata's rates, in place of the crude rate."""
    events: NotRequired[Literal["exact", "poisson"]]
    """`poisson` joins their chance variation to the privacy noise, for the rate that underlies them."""


class Release(TypedDict):
    """A stored release. It never changes."""

    name: str | None
    """The label that it was given."""
    levels: list[str]
    """The geographic levels beneath `root`."""
    top_level: str
    """The highest level whose nodes are covered in full."""
    attributes: list[AttributeSpec]
    """The axes with all their categories, inferred and preset ones included."""
    mechanism: IndependentSpec | MatrixSpec | TopDownSpec | PresetSpec
    """The mechanism that jobs rerun. A preset is expanded, for 2020 over the Bureau's own levels and axes."""
    preset: str | None
    """The preset that `mechanism` was expanded from."""
    privacy: Privacy | None
    """Null where the noise was given as a `scale` alone."""
    total: int | float | None
    """The sum of all counts; null for a release that has none yet."""
    nodes: dict[str, int]
    """The number of geographies at each level."""
    cells: int
    """The number of cells in one geography's histogram."""
    sums: NotRequired[list[SumSpec]]
    """The amounts that are published beside the counts."""
    geography_columns: list[str]
    """The other columns that `geographies` had."""
    measurements: list[MeasurementSummary]
    """The noise of every measurement, before any only child's share moves up."""
    input_hash: str
    """SHA-256 of the counts, the geographies and the mechanism."""
    warnings: list[str]
    """What was inferred or approximated. Read these before printing any number."""
    id: str
    """Give this as a job's `release_id`."""
    created_at: str
    """When it was stored."""
    inline: bool
    """Whether it came inside a job. Such a release is deleted along with its last job."""
    stored_bytes: int
    """Its size on the server, which counts towards the quota."""
    groups: list[
        Literal[
            "minority",
            "hispanic",
            "not_hispanic",
            "voting_age",
            "under_18",
            "two_or_more_races",
            "white_alone",
            "black_alone",
            "aian_alone",
            "asian_alone",
            "nhpi_alone",
            "other_alone",
            "white_alone_not_hispanic",
            "black_alone_not_hispanic",
            "aian_alone_not_hispanic",
            "asian_alone_not_hispanic",
            "nhpi_alone_not_hispanic",
            "other_alone_not_hispanic",
            "white_alone_or_in_combination",
            "black_alone_or_in_combination",
            "aian_alone_or_in_combination",
            "asian_alone_or_in_combination",
            "nhpi_alone_or_in_combination",
            "other_alone_or_in_combination",
        ]
    ]
    """The Census groups that its categories can give."""


class ReleaseList(TypedDict):
    """A page of releases."""

    releases: list[Release]
    """Newest first."""
    next: str | None
    """The URL of the next page, or null on the last."""


class ReleaseSpec(TypedDict):
    """A privatized histogram and how it was made."""

    name: NotRequired[str | None]
    """A label for people."""
    levels: NotRequired[list[str]]
    """The geographic levels from top to bottom, beneath the implied `root`."""
    attributes: NotRequired[list[AttributeSpec]]
    """The axes of the histogram."""
    sums: NotRequired[list[SumSpec]]
    """Amounts that are published beside the counts, such as income."""
    top_level: NotRequired[str | None]
    """For part of a larger release: the highest level whose nodes are covered in full. Default `root`."""
    test_data: NotRequired[bool]
    """Whether the counts are made up or of another year, so that states need not have their 2020 totals."""
    duplicates: NotRequired[Literal["error", "add"]]
    """Whether two rows for one cell are refused or added up."""
    reading: NotRequired[Reading]
    """How to read the files, where they do not speak for themselves."""
    counts: NotRequired[list[dict[str, Any]] | None]
    """The rows, unless they come as a file: a code for each level, a category for each attribute, `count`."""
    geographies: NotRequired[list[dict[str, Any]] | None]
    """Every leaf, empty ones included, unless they come as a file. Other columns are kept."""
    mechanism: IndependentSpec | MatrixSpec | TopDownSpec | PresetSpec
    """The mechanism that made the counts."""


class RowOperand(TypedDict):
    """A query that has exactly one row, unless the comparison has `each_row`."""

    where: NotRequired[dict[str, list[str]]]
    """The categories to count, by attribute or recode; all if left out."""
    where_not: NotRequired[dict[str, list[str]]]
    """Leaves out the people whom the same `where` would keep."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
        ]
    ]
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""
    any_of: NotRequired[list[Condition] | None]
    """A union: they must meet at least one of these, and count once however many they meet."""
    name: NotRequired[str]
    """A label, which is not used."""
    level: NotRequired[str | None]
    """The level of its geographies; `root` if left out."""
    geographies: NotRequired[list[str] | None]
    """Ids or geoids at that level; all of them if left out."""
    within: NotRequired[list[str] | None]
    """In place of `geographies`: all of that level inside these larger ones."""
    areas: NotRequired[list[Area] | Shapes | None]
    """In place of `level`: sums of geographies, or their shapes as GeoJSON."""
    areas_from: NotRequired[str | None]
    """In place of `level`: a column of the geography list. Leaves with the same value make an area."""
    by: NotRequired[list[str]]
    """The attributes or recodes to break the count down by; none for the total."""
    variables: NotRequired[list[Variable] | None]
    """In place of `by`: lines of census tables, such as P2_002N. Each row's `cell` has its `variable`."""
    table: NotRequired[str | None]
    """In place of `variables`: every line of one table, such as P2."""
    recodes: NotRequired[list[Recode]]
    """Grouped attributes for this query, beside those of the mechanism."""
    sum: NotRequired[list[Term] | str | None]
    """In place of the count: a weighted sum of its cells, or the name of one of the release's `sums`."""
    mean: NotRequired[str | None]
    """In place of the count: one of the release's `sums`, divided by it."""
    minus: NotRequired[Base | Numbers | float | None]
    """In place of the count: the count less this one, a number, or your own numbers."""
    share_of: NotRequired[Base | None]
    """In place of the count: the share of these people who are in it, from 0 to 1."""
    ratio_to: NotRequired[Base | Numbers | float | None]
    """In place of the count: the count divided by this one, by a number, or by your own numbers."""
    quantile: NotRequired[Quantile | None]
    """In place of the count: a quantile among the people in it."""
    rate: NotRequired[Rate | None]
    """In place of the count: your own events divided by it, crude or directly standardised."""
    job_id: NotRequired[str | None]
    """A job with kept replicates of another release; this job if left out."""


class StudyQuery(TypedDict):
    """What was found for one query. A ratio's class is its numerator's, and a quantile's its population's."""

    name: str
    """The name of the query."""
    level: str
    """The level of its rows."""
    errors: list[StudyError]
    """How large its errors truly are."""
    ratios: list[StudyRatio]
    """How well each estimator finds them."""
    coverage: list[StudyCoverage]
    """How well each interval keeps its promise."""
    comparisons: list[StudyCoverage]
    """The same for each row less that of the next geography, in the class of the first."""


class Comparison(TypedDict):
    """Is the true `left` above the true `right`?"""

    name: str
    """A label that the answer carries."""
    left: float | RowOperand | PublishedOperand | Numbers
    """A query of one row, an exact number, or a published figure."""
    right: float | RowOperand | PublishedOperand | Numbers
    """The same, or your own numbers for the rows on the left."""
    each_row: NotRequired[bool]
    """Compares every row of the left with the right's row for that geography and cell, or its only one."""
    independent: NotRequired[bool]
    """Says that two releases' noise was drawn separately, as for two years. It narrows their interval."""


class ComparisonsRequest(TypedDict):
    """Questions to answer with yes, no or unclear."""

    confidence: NotRequired[float | None]
    """The share of intervals that should hold the true value; the job's if left out."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"] | None]
    """The kind of interval; the job's if left out."""
    grading: NotRequired[Grading | None]
    """The thresholds behind `small_count` and `reliability`; the job's if left out."""
    comparisons: list[Comparison]
    """The questions."""


class DistrictsRequest(TypedDict):
    """A plan to summarise, and perhaps another to set against it."""

    confidence: NotRequired[float | None]
    """The share of intervals that should hold the true value; the job's if left out."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"] | None]
    """The kind of interval; the job's if left out."""
    grading: NotRequired[Grading | None]
    """The thresholds behind `small_count` and `reliability`; the job's if left out."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
            | OwnGroup
        ]
        | None
    ]
    """Whose shares to give. Default: minority, Hispanic and the main races, where the release has them."""
    among: NotRequired[Literal["voting_age", "everyone"] | None]
    """Whom the shares are of. Default: `voting_age`, or `everyone` where the release does not show age."""
    threshold: NotRequired[float]
    """A group is a district's majority if its share is above this."""
    ideal_population: NotRequired[float | None]
    """For a release that holds only part of the plan. Default: the mean of the districts."""
    plan: Plan
    """The plan."""
    other_plan: NotRequired[Plan | None]
    """A second plan. The differences are `plan` less this one."""


class Job(TypedDict):
    """A job. Once it has succeeded, failed or been cancelled, only what keeps it stored can change."""

    id: str
    """Names the job in its routes."""
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    """A job is `queued`, then `running`, and ends in one of the other three."""
    progress: Progress
    """In replicates."""
    kind: Literal["estimate", "study", "import", "census", "annotation"]
    """
    A `study` has a report in place of estimates. An `import` holds replicates that were made elsewhere.
    A `census` is of the 2020 census by name, and an `annotation` gives back a file with its margins.
    """
    seed: int | None
    """As given, or as drawn. Null for an import."""
    warnings: list[str]
    """About the release and the job. Read these before printing any number."""
    error: JobError | None
    """Null unless the job failed."""
    result: JobResult | None
    """Null until the job succeeds."""
    release_id: str | None
    """The release that it runs on. Null for the kinds `census` and `annotation`."""
    extends: str | None
    """The job whose replicates this one started from."""
    cost: Cost
    """As estimated before it ran."""
    diagnostics: Diagnostics
    """The solvers' work so far."""
    provenance: Provenance
    """What the numbers came from."""
    retries: int
    """Attempts that were lost and made again. They do not affect the numbers."""
    work_seconds: float
    """The time that workers have spent on it, added up."""
    stored_bytes: int
    """Its size on the server, which counts towards the quota. An estimate until it ends."""
    pinned: bool
    """A pinned job neither expires nor can be deleted."""
    published: bool
    """Nor does one that a publication answers from."""
    created_at: str
    """When it was accepted."""
    started_at: str | None
    """When a worker first took it up."""
    finished_at: str | None
    """When it ended."""
    expires_at: str | None
    """When the server's retention will delete it, which waits for its tokens; null if it will not."""


class JobList(TypedDict):
    """A page of jobs."""

    tenant: str
    """Whose jobs these are. All of a tenant's keys share them."""
    jobs: list[Job]
    """Newest first."""
    next: str | None
    """The URL of the next page, or null on the last."""


class Query(TypedDict):
    """A row for each geography or area, and each combination of the `by` categories."""

    where: NotRequired[dict[str, list[str]]]
    """The categories to count, by attribute or recode; all if left out."""
    where_not: NotRequired[dict[str, list[str]]]
    """Leaves out the people whom the same `where` would keep."""
    groups: NotRequired[
        list[
            Literal[
                "minority",
                "hispanic",
                "not_hispanic",
                "voting_age",
                "under_18",
                "two_or_more_races",
                "white_alone",
                "black_alone",
                "aian_alone",
                "asian_alone",
                "nhpi_alone",
                "other_alone",
                "white_alone_not_hispanic",
                "black_alone_not_hispanic",
                "aian_alone_not_hispanic",
                "asian_alone_not_hispanic",
                "nhpi_alone_not_hispanic",
                "other_alone_not_hispanic",
                "white_alone_or_in_combination",
                "black_alone_or_in_combination",
                "aian_alone_or_in_combination",
                "asian_alone_or_in_combination",
                "nhpi_alone_or_in_combination",
                "other_alone_or_in_combination",
            ]
        ]
    ]
    """Census groups that they must all be in. `minority` is everyone but non-Hispanic white alone."""
    any_of: NotRequired[list[Condition] | None]
    """A union: they must meet at least one of these, and count once however many they meet."""
    name: str
    """A name, unique among the queries, that its rows carry."""
    level: NotRequired[str | None]
    """The level of its geographies; `root` if left out."""
    geographies: NotRequired[list[str] | None]
    """Ids or geoids at that level; all of them if left out."""
    within: NotRequired[list[str] | None]
    """In place of `geographies`: all of that level inside these larger ones."""
    areas: NotRequired[list[Area] | Shapes | None]
    """In place of `level`: sums of geographies, or their shapes as GeoJSON."""
    areas_from: NotRequired[str | None]
    """In place of `level`: a column of the geography list. Leaves with the same value make an area."""
    by: NotRequired[list[str]]
    """The attributes or recodes to break the count down by; none for the total."""
    variables: NotRequired[list[Variable] | None]
    """In place of `by`: lines of census tables, such as P2_002N. Each row's `cell` has its `variable`."""
    table: NotRequired[str | None]
    """In place of `variables`: every line of one table, such as P2."""
    recodes: NotRequired[list[Recode]]
    """Grouped attributes for this query, beside those of the mechanism."""
    sum: NotRequired[list[Term] | str | None]
    """In place of the count: a weighted sum of its cells, or the name of one of the release's `sums`."""
    mean: NotRequired[str | None]
    """In place of the count: one of the release's `sums`, divided by it."""
    minus: NotRequired[Base | Numbers | float | None]
    """In place of the count: the count less this one, a number, or your own numbers."""
    share_of: NotRequired[Base | None]
    """In place of the count: the share of these people who are in it, from 0 to 1."""
    ratio_to: NotRequired[Base | Numbers | float | None]
    """In place of the count: the count divided by this one, by a number, or by your own numbers."""
    quantile: NotRequired[Quantile | None]
    """In place of the count: a quantile among the people in it."""
    rate: NotRequired[Rate | None]
    """In place of the count: your own events divided by it, crude or directly standardised."""


class RowsRequest(TypedDict):
    """Some rows of a job's kept replicates, to look at more closely."""

    queries: list[Query]
    """The queries that give the rows, in order."""


class StudyBudget(TypedDict):
    """What was found at one budget. A group with no rows is left out."""

    budget: float | None
    """Epsilon or rho. Null for a mechanism that is given by its `scale`."""
    queries: NotRequired[list[StudyQuery]]
    """Each query by itself. Choose a budget from these."""
    errors: list[StudyError]
    """How large the errors truly are. This list and the next two pool all queries for counts."""
    ratios: list[StudyRatio]
    """How well each estimator finds them."""
    coverage: list[StudyCoverage]
    """How well each interval keeps its promise."""
    certain: list[StudyCertain]
    """The rows that are left out of all the rest."""
    points: list[StudyPoints]
    """A sample of rows."""


class StudyReport(TypedDict):
    """What a study found. It is computed from the true table, and is not private."""

    notice: str
    """Says that the report is not private."""
    truth: Literal["data", "release"]
    """Whether the truth was real or test data, or a release that stood in for it."""
    truth_label: str
    """The same, in words to print beside the numbers."""
    name: str | None
    """The table's name."""
    mechanism: dict[str, Any]
    """The mechanism as it was given."""
    budget_name: Literal["epsilon", "rho", "budget"]
    """What the budgets are."""
    levels: list[str]
    """The levels of the queries, from the top down."""
    rows: int
    """Rows in one release, certain ones included."""
    runs: int
    """Monte Carlo runs at each budget."""
    replicates: int
    """Replicates in each bootstrap. The `quarter` estimators use the first quarter of them."""
    releases: int
    """Simulated releases at each budget."""
    remeasurement_share: float
    """The further budget that `remeasurement` spent, as a share of the budget."""
    seed: int
    """Gives these numbers again, in this version."""
    version: str
    """The version of dpvar."""
    input_hash: str
    """SHA-256 of the true table and the mechanism."""
    warnings: list[str]
    """About the table and the study."""
    findings: list[StudyFinding]
    """Whether the bootstrap does better for larger counts, and for larger budgets."""
    budgets: list[StudyBudget]
    """From the smallest budget up."""


class StudySpec(TypedDict):
    """A test of the error estimates against a known truth. Only the release, as that truth, is required."""

    release_id: NotRequired[str | None]
    """The id of a stored release."""
    release: NotRequired[ReleaseSpec | None]
    """In place of `release_id`: the release itself."""
    seed: NotRequired[int | None]
    """Fixes the noise that is drawn. Drawn and reported if left out."""
    solver: NotRequired[Literal["auto", "highs"]]
    """`highs` sends every problem to HiGHS; `auto` tries the compiled kernel first."""
    truth: NotRequired[Literal["data", "release"]]
    """`data` for public or test data; `release` for a privatized table that stands in for its own truth."""
    budgets: NotRequired[list[Budget] | None]
    """Values for the mechanism's `epsilon` or `rho`, whichever it takes. Its own if left out."""
    queries: NotRequired[list[Query] | None]
    """What to study; a job's default queries if left out."""
    runs: NotRequired[int]
    """Runs of the mechanism on the truth at each budget, which give the true errors."""
    replicates: NotRequired[int]
    """Replicates in each release's bootstrap."""
    releases: NotRequired[int]
    """Simulated releases at each budget, over which coverage and width are measured."""
    confidences: NotRequired[list[Confidence]]
    """The confidences at which to measure each interval."""
    intervals: NotRequired[list[Literal["auto", "census", "calibrated", "normal", "percentile"]]]
    """The bootstrap's intervals to measure. `census` and the other two methods are always measured."""
    remeasurement_share: NotRequired[float]
    """The further budget that `remeasurement` spends on all queries together, as a share of the budget."""


class CensusJobSpec(TypedDict):
    """A job whose release is a state of the 2020 census."""

    confidence: NotRequired[float]
    """The share of intervals that should hold the true value."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"]]
    """The kind of interval. Each row names the one that was used."""
    grading: NotRequired[Grading]
    """The thresholds behind `small_count` and `reliability`."""
    replicates: NotRequired[int]
    """How often to rerun the Bureau's mechanism."""
    seed: NotRequired[int]
    """Leave it, and your margins are everyone's."""
    test_data: NotRequired[bool]
    """Takes a state whose total is not the published one."""
    release: CensusRelease
    """The state."""
    queries: NotRequired[list[Query] | None]
    """What to estimate. If left out, each county's total."""
    keep_replicates: NotRequired[bool]
    """Reruns every county, and stores the replicates, so that the job can be queried and published."""


class HistogramImport(TypedDict):
    """Replicates of a stored release that were made elsewhere, as leaf histograms or as microdata."""

    confidence: NotRequired[float]
    """The share of intervals that should hold the true value."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"]]
    """The kind of interval. Each row names the one that was used."""
    grading: NotRequired[Grading]
    """The thresholds behind `small_count` and `reliability`."""
    replicates: NotRequired[int | None]
    """How many there are; the highest number in the files if left out. An absent row is zero."""
    layout: NotRequired[Literal["auto", "persons"]]
    """`persons` for a row for each person or unit. The Census Bureau's microdata is recognised without it."""
    columns: NotRequired[dict[str, str]]
    """In microdata, the column for an attribute that has another name, as in `{"size": "HHSIZE"}`."""
    where: NotRequired[dict[str, list[str]] | None]
    """In microdata, the rows that the release counts, by attribute or column, as in `{"race": ["black"]}`."""
    queries: NotRequired[list[Query] | None]
    """What to estimate at once; a job's default queries if left out."""


class JobSpec(TypedDict):
    """A request for error estimates. Only the release is required."""

    release_id: NotRequired[str | None]
    """The id of a stored release."""
    release: NotRequired[ReleaseSpec | None]
    """In place of `release_id`: the release itself."""
    seed: NotRequired[int | None]
    """Fixes the noise that is drawn. Drawn and reported if left out."""
    solver: NotRequired[Literal["auto", "highs"]]
    """`highs` sends every problem to HiGHS; `auto` tries the compiled kernel first."""
    replicates: NotRequired[int | None]
    """The number of runs; 100 if this and `precision` are left out."""
    precision: NotRequired[float | None]
    """In place of `replicates`: the relative error that nine standard errors in ten must reach."""
    max_replicates: NotRequired[int | None]
    """Where `precision` gives up; 1,600 if left out."""
    confidence: NotRequired[float]
    """The share of intervals that should hold the true value."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"]]
    """The kind of interval. Each row names the one that was used."""
    grading: NotRequired[Grading]
    """The thresholds behind `small_count` and `reliability`."""
    queries: NotRequired[list[Query] | None]
    """What to estimate. If left out: totals, one-way margins and the table's cells, up to 100,000 rows."""
    method: NotRequired[Literal["bootstrap", "closed_form", "remeasurement"]]
    """`bootstrap` reruns the mechanism; `closed_form` uses its linear part; `remeasurement` fresh answers."""
    keep_replicates: NotRequired[bool]
    """Store every replicate in full, so that later queries need no solving."""
    remeasurement: NotRequired[Remeasurement | None]
    """The fresh answers for the `remeasurement` method."""
    above: NotRequired[dict[str, float]]
    """A threshold for some queries, by name. Their rows then say whether the true figure is above it."""


class QueriesRequest(TypedDict):
    """Queries on a job's kept replicates."""

    confidence: NotRequired[float | None]
    """The share of intervals that should hold the true value; the job's if left out."""
    interval: NotRequired[Literal["auto", "census", "calibrated", "normal", "percentile"] | None]
    """The kind of interval; the job's if left out."""
    grading: NotRequired[Grading | None]
    """The thresholds behind `small_count` and `reliability`; the job's if left out."""
    queries: list[Query]
    """What to estimate."""
