"""Which of a job's rows a request wants, and the thresholds that they are tested against."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
import pyarrow as pa
from fastapi import Query

from dpvar.errors import InputError
from dpvar.jobs import results
from dpvar_service.context import Context
from dpvar_store.records import JobRecord

Above = Annotated[
    list[str],
    Query(description="`QUERY:NUMBER` tests a query's rows against a threshold, and `QUERY:` against none."),
]
Rows = Annotated[
    str,
    Query(
        description="Only these rows, in this order, as in `3.0.17`: from 0, after the other filters.",
        pattern=r"^([0-9]{1,9}(\.[0-9]{1,9})*)?$",
    ),
]


def chosen(batches: Iterable[pa.RecordBatch], rows: str) -> Iterable[pa.RecordBatch]:
    if not rows:
        return batches
    numbers, order = np.unique(np.array(rows.split("."), np.int64), return_inverse=True)
    found, start = [], 0
    for batch in batches:
        found.append(batch.take(numbers[(numbers >= start) & (numbers < start + len(batch))] - start))
        if (start := start + len(batch)) > numbers[-1]:
            return list(pa.Table.from_batches(found).take(order).to_batches())
    raise InputError.at("rows", f"there is no row {numbers[-1]}: there are {start:,}, counted from 0.")


def thresholds_of(context: Context, job: JobRecord, given: Sequence[str]) -> dict[str, float]:
    own = context.store.jobs.spec(job.tenant, job.id).get("above")
    # A question about a place has one query, and so one number.
    found: dict[str, float] = {"census": own} if isinstance(own, int | float) else dict(own or {})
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
