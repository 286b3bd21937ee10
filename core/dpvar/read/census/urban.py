"""Urban and rural, which are areas made of whole blocks and not attributes of people."""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.census.vocabulary import LEVELS, URBAN_RURAL
from dpvar.errors import InputError
from dpvar.read.census.details import added_up
from dpvar.read.tables.column import Column
from dpvar.read.tables.places import Places

_PARTS = ("urban", "rural")


def split_by_urban(
    places: Places, details: dict[str, Column], counts: Floats
) -> tuple[Places, dict[str, Column], Ints]:
    """The leaves, their details, and the row of each count. `counts` has a row for urban and for rural."""
    level = places.levels[-1] if places.levels else "nation"
    part, rows = np.divmod(np.arange(counts.size), counts.shape[1])
    if level == "block":
        # The table does not say which an empty block is.
        kinds = np.select(list(counts[:, places.firsts] > 0), _PARTS, "")
        return places, details | {URBAN_RURAL: Column.of(kinds.tolist())}, rows
    if level not in LEVELS:
        message = (
            "urban and rural parts are modelled only within states, counties, tracts and block groups, and "
            f"these rows are of the level {level}. Send blocks, or give `levels` to read the totals alone."
        )
        raise InputError.at(places.sheet.name, message)
    each, parents = np.arange(counts.size), places.of_row[rows]
    levels, columns = (*places.levels, URBAN_RURAL), (*places.columns, places.columns[-1])
    parts = Places(places.sheet.take(rows), levels, columns, (), each, each).recoded(
        [*(code.take(parents) for code in places.codes), Column.of(_PARTS).take(part)]
    )
    inherited = {key: column for key, column in details.items() if key.endswith(("_name", "_total"))}
    inherited[f"{level}_total"] = added_up(places, counts.sum(axis=0))
    if "name" in details:
        inherited[f"{level}_name"] = details["name"]
    return parts, {key: column.take(parents[parts.firsts]) for key, column in inherited.items()}, each
