"""Labels in a user's file that were probably meant to be one."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

DISTRICT_COLUMN = re.compile(
    r"area|assignment|district(_?(id|name|number|no))?|dist|cdfp|cd\d*(fp)?|sld[ul](st)?|ward"
)


def lookalikes(labels: Iterable[Sequence[str]]) -> Iterator[tuple[int, int]]:
    """Pairs of positions whose labels differ only in case, spacing, a full stop or a number's form."""
    firsts: dict[tuple[str | float, ...], int] = {}
    for position, parts in enumerate(labels):
        first = firsts.setdefault(tuple(map(plain_form, parts)), position)
        if first != position:
            yield first, position


def plain_form(label: str) -> str | float:
    """A short number as its value, and any other label without its case, spaces or last full stop."""
    text = "".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
    try:
        return float(text) if len(text) <= 15 and text[:1].isdigit() else text
    except ValueError:
        return text
