"""The thresholds that a job's rows are tested against: its own, or those of a request."""

import math
from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from dpvar.errors import InputError
from dpvar.jobs import results
from dpvar_service.context import Context
from dpvar_store.records import JobRecord

Above = Annotated[
    list[str],
    Query(
        description="`QUERY:NUMBER` tests that query's rows against a threshold, and `QUERY:` against none."
    ),
]


def thresholds_of(context: Context, job: JobRecord, given: Sequence[str]) -> dict[str, float]:
    found: dict[str, float] = dict(context.store.jobs.spec(job.tenant, job.id).get("above") or {})
    for text in given:
        name, colon, number = text.rpartition(":")
        if not colon or (number and not _is_number(number)):
            raise InputError.at("above", f'"{text}" is not a query and a number. Write it as in totals:5000.')
        results.read_page(context.store.jobs.result(job), queries=[name], limit=0)  # Refuses an unknown one.
        if number:
            found[name] = float(number)
        else:
            found.pop(name, None)
    return found


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
