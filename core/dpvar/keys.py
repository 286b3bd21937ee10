"""Names of columns, as they are compared."""

import re
import unicodedata

_GAPS = re.compile(r"[\s!-/:-@\[-`{-~]+")


def column_key(name: str) -> str:
    """A column's name without its case, spacing and punctuation: "Voting Age " gives "voting_age"."""
    if name.isascii() and name.isalnum():
        return name.lower()
    folded = unicodedata.normalize("NFKC", name).casefold()
    return _GAPS.sub("_", folded).strip("_") or folded.strip().replace("_", "-")


def loose_key(name: str) -> str:
    """What two spellings of a column's name have in common, "VotingAge" and "voting_age" too."""
    return column_key(name).replace("_", "")
