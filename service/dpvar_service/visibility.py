"""What a token may see of a release.

A geography list may hold anything, such as counts of a disease. A token is answered from a view that lacks
those columns altogether, so no query, message or suggestion can give them away.
"""

import re
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace

from dpvar.analysis.job import KeptJob
from dpvar.census.geography import AREA_KINDS
from dpvar.errors import InputError, suggestion
from dpvar.keys import column_key

_LOCATING = re.compile(r"(intptlat|intptlon|aland|awater)\d*")
"""The Bureau's own, which shapes need. A column such as `latitude` may be anyone's."""


def token_view(job: KeptJob, named: Collection[str]) -> KeptJob:
    """With the geographies' codes and names, the Bureau's kinds of area and points, and the `named` columns.

    It shares the job's mechanism, which was built from the whole list, and so gives the same numbers.
    """
    table, places = job.release.geographies, (*map(column_key, job.release.tree.levels), *AREA_KINDS)
    public = {"geoid", "name", *AREA_KINDS, *(f"{place}_name" for place in places), *named}
    view = copy(job)
    shown = table.select([name for name in table.column_names if name in public or _LOCATING.fullmatch(name)])
    view.release = replace(job.release, geographies=shown)
    return view


def stored_columns(asked: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The geography list's own names for the columns that a new token is to see."""
    names = [name if name in columns else column_key(name) for name in asked]
    for i, name in enumerate(names):
        if name not in columns:
            message = f'"{asked[i]}" is not a column of the geography list. {suggestion(name, columns)}'
            raise InputError.at(f"columns[{i}]", message)
    return sorted(set(names))
