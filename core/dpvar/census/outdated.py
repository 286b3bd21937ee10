"""Work that version 0.1.0 did under the 2020 preset, which it shrank to fit the upload."""

import re
from collections.abc import Sequence

_FIRST_WARNING = "This is not the production run: the Bureau regrouped blocks"
_OTHERS = re.compile(
    "^(This is not the production run|The upload (is taken|has no levels|stops at)|There is no \\w+ "
    "axis|`geographies` has no column|Leaves with people but no|race_ethnicity does not)|but gets one "
    "cell's noise"
)

RUN_AGAIN = (
    "This job ran in dpvar 0.1.0, whose 2020 preset left out part of the Census Bureau's mechanism. Its "
    "errors may be too small, ten times for block groups, and rows marked exact may not be. Run it again."
)


def with_notice(warnings: Sequence[str], version: str) -> list[str]:
    """A job's stored warnings, as they are to be shown. `version` is the one that made its numbers."""
    if (first := first_outdated(warnings)) is None:
        return list(warnings)
    if version == "0.1.0":
        return list(dict.fromkeys([RUN_AGAIN, *warnings]))
    return [warning for i, warning in enumerate(warnings) if i < first or not _OTHERS.search(warning)]


def first_outdated(warnings: Sequence[str]) -> int | None:
    """Where that preset's warnings start, if it wrote these. They came after those about the files."""
    return next((i for i, warning in enumerate(warnings) if warning.startswith(_FIRST_WARNING)), None)
