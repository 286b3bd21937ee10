"""Long numeric codes, and what spreadsheets do to them."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.read.tables.column import matches

SCIENTIFIC = r"^\d([.,]\d+)?[eE]\+\d+$"
ROUNDED = (
    "is a code that a spreadsheet turned into a number, losing digits. "
    "Open the original with this column as text, or send the original."
)


def plain_digits(texts: pa.StringArray) -> pa.StringArray:
    """Long whole numbers, such as GEOIDs, without the formats that numbers get, if those lost no digit."""
    formatted = r"^(\d{9,}[.,]0+|\d{1,3}(,\d{3}){3,}|\d{1,3}([. ]\d{3}){4,}|\d[.,]\d{9,}[eE]\+\d\d)$"
    if not (chosen := matches(texts, formatted)).any():
        return texts

    def plain(text: str) -> str:
        mantissa, _, exponent = text.upper().partition("E+")
        digits = re.sub(r"\D", "", re.sub(r"^(\d{9,})[.,]0+$", r"\1", mantissa))
        return digits if not exponent or len(digits) == int(exponent) + 1 else text

    return pc.replace_with_mask(
        texts, pa.array(chosen), pa.array(map(plain, texts.filter(chosen).to_pylist()))
    )
