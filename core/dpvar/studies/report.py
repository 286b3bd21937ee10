"""A study's report, as the API describes it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dpvar.spec.job import Method
from dpvar.spec.reporting import IntervalName
from dpvar.spec.study import TruthKind

REPORT_FILE = "report.json"
PAGE_FILE = "report.html"

NOT_PRIVATE = (
    "This report is not private. It is computed from the true table with seeded noise, so share it only "
    "where that table may be shared."
)
TRUTH_LABELS: dict[TruthKind, str] = {
    "data": "The truth is the table as given, which should be public or test data.",
    "release": (
        "The truth is a release, which stands in for the confidential table. It is noisy already, so its "
        "zeros and small counts are not the real ones, and the estimators may look better than they are."
    ),
}
LARGE_CATEGORY_ROWS = 100

CountClass = Literal["0", "1-4", "5-10", "11-24", "25-99", "100-499", "500-999", "1000+", "100+", "all"]
Estimator = Literal[
    "bootstrap",
    "smoothed",
    "bootstrap_quarter",
    "smoothed_quarter",
    "closed_form",
    "bootstrap_rmse",
    "remeasurement",
]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class _Group(_Part):
    level: str | None
    """The level of the rows, or null for all levels together."""
    count_class: CountClass
    """The size of their true counts. `100+` and `all` join other classes."""


class StudyError(_Group):
    """The true error of a group of rows as they are published, with what a threshold withholds as zero."""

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


class StudyRatio(_Group):
    """An estimator's error bars on the first release, divided by the true ones."""

    estimator: Estimator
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


class StudyCategory(_Part):
    """One cell of one query, in all of the geographies where its true count is in a class."""

    query: str
    """The name of the query."""
    cell: dict[str, str]
    """The category of each of the query's `by`."""
    rows: float
    """Its rows in one release."""
    coverage: float
    """The share of its intervals that held the true count."""


class StudyCoverage(_Group):
    """How an interval did on a group of rows, over all of the releases. Certain rows are left out."""

    method: Method
    """The method of the job that gave the intervals."""
    interval: IntervalName | None
    """The bootstrap's `interval`. Null for the other methods, which are measured with their default."""
    confidence: float
    """The coverage that it promises."""
    rows: float
    """Rows in one release."""
    coverage: float
    """The share of rows whose interval held the true answer. A row with no interval is a miss."""
    coverage_std_error: float | None
    """The simulation error of `coverage`, from its spread between releases. Null for one release."""
    false_yes_share: float | None = None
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


class StudyCertain(_Part):
    """The rows of one level that the mechanism does not let vary."""

    level: str
    """Their level."""
    invariant: float
    """Invariant rows in one release."""
    structural_zero: float
    """Structural zeros in one release."""
    wrong: int
    """How many, in all releases together, differed from the truth. It should be zero."""


class StudyPoints(_Part):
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


class StudyQuery(_Part):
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


class StudyBudget(_Part):
    """What was found at one budget. A group with no rows is left out."""

    budget: float | None
    """Epsilon or rho. Null for a mechanism that is given by its `scale`."""
    queries: list[StudyQuery] = []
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


class StudyComparison(_Part):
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


class StudyFinding(_Part):
    """One of the findings of Ashmead's 2019 talk, tested on this table."""

    name: Literal["larger_counts", "larger_budgets"]
    """For which the bootstrap should do better."""
    verdict: Literal["holds", "holds_in_part", "does_not_hold", "untested"]
    """Whether all of the comparisons were `better`, or some, or none, or there were none to make."""
    comparisons: list[StudyComparison]
    """Counts under 100 against the rest at each budget, or each budget against the next."""


class StudyReport(_Part):
    """What a study found. It is computed from the true table, and is not private."""

    notice: str
    """Says that the report is not private."""
    truth: TruthKind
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


def leading_interval(report: StudyReport) -> IntervalName:
    """The one to show in a summary."""
    measured = {
        row.interval for budget in report.budgets for query in budget.queries for row in query.coverage
    }
    return "auto" if "auto" in measured else "calibrated" if "calibrated" in measured else "census"


def interval_label(row: StudyCoverage) -> str:
    return row.interval or row.method


def budget_label(name: str, budget: float | None) -> str:
    return (
        "the given noise"
        if name == "budget" and budget is None
        else "the given scale"
        if budget is None
        else f"{name} {budget:g}"
    )
