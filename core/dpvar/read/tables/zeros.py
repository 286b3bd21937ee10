"""Leading zeros, which spreadsheets and data frames drop from codes."""

import itertools
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.read.tables.column import as_mask, matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.places import Places
from dpvar.read.tables.sheet import quoted

_LONG = 5


def restore_zeros(
    tables: list[Places], usual_widths: Mapping[str, int], is_census: bool, findings: Findings
) -> list[Places]:
    """Pad the codes of each level whose width is known, and warn where they only look short.

    A width is known from the codes that kept their zeros, in any of the tables, or from the
    `usual_widths` if the release `is_census`.
    """
    codes = [list(places.codes) for places in tables]
    for i, level in enumerate(tables[0].levels):
        as_floats = [matches(own[i].values, r"^(\d+\.0)?$").all() for own in codes]
        if is_census or not all(as_floats):
            # A data frame turns a column of codes with one blank into 1.0, 3.0 and so on.
            for own in itertools.compress(codes, as_floats):
                own[i] = own[i].replaced(pc.replace_substring(own[i].values, ".0", ""))
        values = pa.concat_arrays([own[i].values for own in codes])
        if not (numeric := values.filter(matches(values, r"^\d+$"))):
            continue
        lengths = pc.utf8_length(numeric)
        shortest, longest = pc.min(lengths).as_py(), pc.max(lengths).as_py()
        padded = set(lengths.filter(matches(numeric, "^0.")).to_pylist())
        usual = usual_widths.get(level, 0)
        width = usual if is_census and longest <= usual else longest if padded == {longest} else 0
        for places, own in zip(tables, codes, strict=True):
            place = f"{places.sheet.name}, column {quoted(places.columns[i])}"
            short = matches(own[i].values, r"^\d+$") & as_mask(pc.less(pc.utf8_length(own[i].values), width))
            if short.any():
                example = own[i].values.filter(short)[0].as_py()
                restored = f'as in "{example.zfill(width)}" for "{example}"'
                findings.warn(f"{place}: lost leading zeros were restored, {restored}.")
                own[i] = own[i].replaced(
                    pc.if_else(short, pc.utf8_lpad(own[i].values, width, "0"), own[i].values)
                )
        # Long codes that are all but equal in length are of a fixed width, as postal codes are.
        looks_short = longest <= usual or (longest >= _LONG and longest - shortest <= 2)
        if not width and not padded and shortest < longest and looks_short:
            example = numeric.filter(pc.equal(lengths, shortest))[0].as_py()
            findings.warn(
                f"The codes of {level} have from {shortest} to {longest} digits; {quoted(example)} is short. "
                "If leading zeros were lost, the ids in the results lack them too."
            )
    return [
        places if all(a is b for a, b in zip(own, places.codes, strict=True)) else places.recoded(own)
        for places, own in zip(tables, codes, strict=True)
    ]
