"""What comes back from the requests in `dpvar.spec.kept`."""

from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from dpvar.doubts import RaisedDoubt, warnings_of
from dpvar.estimates.rows import Row, footnote_for
from dpvar.flags import FlagName


class _Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class _Answer(_Reply):
    footnote: str
    """What to print beneath the numbers."""
    warnings: list[str]
    """What to know before printing them."""
    doubts: list[RaisedDoubt]
    """Each warning, with its code and the rows that it concerns."""


class EstimatesReply(_Answer):
    """Rows of estimates."""

    estimates: list[Row]
    """By query, then geography, then cell."""
    next: str | None
    """The URL of the next page. Null on the last, and from a route that has no pages."""


def rows_reply(table: pa.Table, doubts: Sequence[RaisedDoubt], **more: Any) -> dict[str, Any]:
    """In the shape of a reply, but with the rows still a table, to be encoded a few at a time."""
    return {"estimates": table, **said_of(doubts), **more}


def said_of(doubts: Sequence[RaisedDoubt]) -> dict[str, Any]:
    return {"footnote": footnote_for(doubts), "warnings": warnings_of(doubts), "doubts": doubts}


class ComparisonAnswer(_Reply):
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
    flags: list[FlagName]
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
    privacy_share: float | None = None
    """Where a side holds chance variation too: the share of the variance that is privacy noise."""


class ComparisonsReply(_Answer):
    """An answer to each comparison."""

    comparisons: list[ComparisonAnswer]
    """In the order they were asked. One with `each_row` has an answer for each of its rows."""


class Majority(_Reply):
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


class DistrictsReply(_Answer):
    """The summary of a districting plan."""

    estimates: list[Row]
    """By plan, query, district and group. Each `cell` has its `plan`, and a share's has its `group`."""
    majorities: list[Majority]
    """For each plan and group."""


class CovarianceReply(_Answer):
    """Some rows, and how their errors move together."""

    estimates: list[Row]
    """The rows, in the order of the matrix."""
    covariance: list[list[float | None]]
    """The replicates' sample covariances. Null for a row that is undefined in any of them."""
