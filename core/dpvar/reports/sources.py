"""What a report calls its data. A census table is known by its number, whatever its file was called."""

from collections.abc import Collection

from dpvar.census.products import PERSONS_PRESET, TABLES, CensusTable
from dpvar.census.vocabulary import COMBINED
from dpvar.summary import ReleaseSummary


def census_tables(release: ReleaseSummary, variables: Collection[str] = ()) -> str | None:
    """Such as "table P2 of the 2020 Census's redistricting file (P.L. 94-171)". None for any other data."""
    known = {key: table for key, table in TABLES.items() if table.preset and table.preset == release.preset}
    if not known:
        return None
    product = next(iter(known))[0]
    names = list(dict.fromkeys(variable.split("_")[0] for variable in variables))
    if names:
        product = next((own for own, name in known if name == names[0]), product)
    elif release.preset == PERSONS_PRESET and "hhgq" not in _categories(release):
        names = _by_race(release)
    elif matching := [key for key, table in known.items() if _is_table(release, table)]:
        product, names = matching[0][0], [matching[0][1]]
    source = f"the 2020 Census's {product.name.removeprefix('the ')}"
    if not names:
        return f"a table of {source}"
    listed = f"tables {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"table {names[0]}"
    return f"{listed} of {source}"


def _categories(release: ReleaseSummary) -> dict[str, set[str]]:
    return {attribute.name: set(attribute.categories or ()) for attribute in release.attributes}


def _is_table(release: ReleaseSummary, table: CensusTable) -> bool:
    return any(
        _categories(release) == {name: {line[name] for line in lines.values()} for name in first}
        for lines in table.partitions
        for first in [next(iter(lines.values()))]
    )


def _by_race(release: ReleaseSummary) -> list[str]:
    """P1 is by race and P2 by origin. P3 and P4 are the same for adults."""
    axes, preset = _categories(release), release.mechanism.preset
    by_origin = bool({"hispanic", COMBINED} & set(axes))
    numbers = [1] * ("race" in axes or not by_origin) + [2] * by_origin
    adults = [number + 2 for number in numbers]
    if preset and preset.universe == {"voting_age": ["18_plus"]}:
        numbers = adults
    elif "voting_age" in axes:
        numbers += adults
    return [f"P{number}" for number in numbers]
