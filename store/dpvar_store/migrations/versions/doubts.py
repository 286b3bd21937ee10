"""Give each finished job's warnings their codes, and mark what version 0.1.0 did under the 2020 preset.

That preset shrank the Census Bureau's mechanism to fit the upload. It is known by the warnings that it wrote.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from alembic import op
from sqlalchemy import JSON, Text, cast, column, select, table

revision = "0004"
down_revision = "0003"

_FIRST_WARNING = "This is not the production run: the Bureau regrouped blocks"
_ITS_WARNINGS = re.compile(
    "^(This is not the production run|The upload (is taken|has no levels|stops at)|There is no \\w+ "
    "axis|`geographies` has no column|Leaves with people but no|race_ethnicity does not)|but gets one "
    "cell's noise"
)
_OUTDATED = (
    "This job ran in dpvar 0.1.0, whose 2020 preset left out part of the Census Bureau's mechanism. Its "
    "errors may be too small, ten times for block groups, and rows marked exact may not be. Run it again."
)


def upgrade() -> None:
    _rewrite("jobs", _job, ["warnings", "summary"], ["kind", "status", "engine_version"])
    _rewrite("releases", _release, ["summary"], [])


def _job(warnings: list[str], summary: Any, kind: str, status: str, engine_version: str) -> dict[str, Any]:
    codes = dict.fromkeys(warnings, "note")
    if _is_outdated(warnings):
        if kind != "import" and engine_version == "0.1.0" and status == "succeeded":
            codes = {_OUTDATED: "outdated"} | codes
        else:  # Its numbers were made elsewhere, or by a later version.
            codes = {text: code for text, code in codes.items() if not _ITS_WARNINGS.search(text)}
    if summary is None:
        return {"warnings": list(codes)}
    scopes, doubts = summary.pop("scopes", []), []
    for text, code in codes.items():
        for scope in [one for one in scopes if one["text"] == text] or [{"flag": None, "queries": None}]:
            flags = [scope["flag"]] if scope["flag"] else []
            if scope["queries"] != []:
                doubts.append({"code": code, "text": text, "flags": flags, "queries": scope["queries"]})
    return {"warnings": list(codes), "summary": summary | {"doubts": doubts}}


def _release(summary: Any) -> dict[str, Any]:
    """An outdated summary is made again from the release's arrays whenever it is shown."""
    return {"summary": summary | {"outdated": True}} if _is_outdated(summary["warnings"]) else {}


def _is_outdated(warnings: list[str]) -> bool:
    return any(text.startswith(_FIRST_WARNING) for text in warnings)


def _rewrite(
    name: str, change: Callable[..., dict[str, Any]], documents: list[str], plain: list[str]
) -> None:
    rows = table(
        name, column("id"), column("seal"), *(column(one, JSON) for one in documents), *map(column, plain)
    )
    connection, texts = op.get_bind(), [cast(rows.c[one], Text) for one in documents]
    for key in connection.scalars(select(rows.c.id)).all():
        found = connection.execute(
            select(*texts, *(rows.c[one] for one in plain)).where(rows.c.id == key)
        ).one()
        # A damaged record is left for `dpvar verify` to report.
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            parsed = [json.loads(text or "null") for text in found[: len(documents)]]
            if values := change(*parsed, *found[len(documents) :]):
                connection.execute(rows.update().where(rows.c.id == key).values(values | {"seal": None}))
