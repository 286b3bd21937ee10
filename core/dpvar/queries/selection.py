"""The cells of the people whom a query, or a part of one, selects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dpvar.arrays import Bools
from dpvar.queries.groups import group_cells
from dpvar.release.schema import Margin, Schema
from dpvar.spec.recode import Recode
from dpvar.spec.selection import Condition, Selection


def selected_margin(
    schema: Schema, by: Sequence[str], chosen: Condition, recodes: Sequence[Recode], place: str
) -> Margin:
    margin = schema.margin(by, chosen.where, recodes, place)
    if not chosen.conditions:
        return margin
    kept: Bools = margin.rows >= 0
    if chosen.where_not:
        kept &= schema.margin((), chosen.where_not, recodes, place, "where_not").rows < 0
    if chosen.groups:
        kept &= schema.over_cells(group_cells(schema, chosen.groups, f"{place}.groups"))
    if isinstance(chosen, Selection) and chosen.any_of:
        union = np.zeros_like(kept)
        for i, one in enumerate(chosen.any_of):
            union |= selected_margin(schema, (), one, recodes, f"{place}.any_of[{i}]").rows >= 0
        kept &= union
    return replace(margin, rows=np.where(kept, margin.rows, -1))
