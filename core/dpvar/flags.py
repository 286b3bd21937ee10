"""What a reader must know about a row, and the words for it in every report, page and console.

`python -m dpvar.flags` prints the words for the console's build.
"""

import json
from enum import IntFlag, auto
from typing import Annotated, NamedTuple

from pydantic import Field


class Flag(IntFlag):
    INVARIANT = auto()
    STRUCTURAL_ZERO = auto()
    NEVER_VARIED = auto()
    SMALL_COUNT = auto()
    SMALL_DENOMINATOR = auto()
    ZERO_DENOMINATOR = auto()
    UNDEFINED_REPLICATES = auto()
    APPORTIONED = auto()
    INCOMPLETE_GEOGRAPHY = auto()
    SUPPRESSED = auto()
    PARTLY_SUPPRESSED = auto()
    APPROXIMATE = auto()
    NO_COUNTS = auto()
    REMEASURED = auto()
    NOT_REMEASURED = auto()
    NEGATIVE_MSE = auto()
    MODELLED = auto()
    OPEN_CATEGORY = auto()
    BIAS_DOMINATES = auto()
    WIDENED = auto()
    OVERSTATED = auto()
    ERROR_UNKNOWN = auto()
    OUTSIDE_INTERVAL = auto()
    BIAS_UNKNOWN = auto()

    @property
    def names(self) -> list[str]:
        """As a row lists them."""
        return [str(flag.name).lower() for flag in self]


NO_FLAGS = Flag(0)
CERTAIN = Flag.INVARIANT | Flag.STRUCTURAL_ZERO
UNGRADED = (
    Flag.NEVER_VARIED | Flag.PARTLY_SUPPRESSED | Flag.OPEN_CATEGORY | Flag.BIAS_DOMINATES | Flag.OVERSTATED
)
"""A row with any of these has no `reliability`."""
FLAG_NAMES = (~NO_FLAGS).names
FlagName = Annotated[str, Field(json_schema_extra={"enum": [*FLAG_NAMES]})]


class Wording(NamedTuple):
    label: str
    meaning: str


_WORDS = {
    Flag.INVARIANT: ("exact", "It was published without privacy noise."),
    Flag.STRUCTURAL_ZERO: ("always zero", "It is zero by definition, so it has no noise."),
    Flag.NEVER_VARIED: ("did not vary", "It was the same in every replicate, but it is not certain."),
    Flag.SMALL_COUNT: ("small count", "The count is small, so its interval is less dependable."),
    Flag.SMALL_DENOMINATOR: ("small base", "It is based on few people, so its interval is less dependable."),
    Flag.ZERO_DENOMINATOR: ("no base", "There is nobody to divide by, so there is no figure."),
    Flag.UNDEFINED_REPLICATES: ("partly undefined", "Replicates with nobody to divide by were left out."),
    Flag.APPORTIONED: ("apportioned", "It holds part of a geography. The error of that split is left out."),
    Flag.INCOMPLETE_GEOGRAPHY: (
        "incomplete",
        "It covers only a part of this geography.",
    ),
    Flag.SUPPRESSED: ("withheld", "The count was withheld by the publisher."),
    Flag.PARTLY_SUPPRESSED: ("partly withheld", "Some of the counts in it were withheld by the publisher."),
    Flag.APPROXIMATE: ("approximate", "Its error comes from a simplified form of the publisher's mechanism."),
    Flag.NO_COUNTS: ("preview", "The table has no counts yet, so there is an error but no figure."),
    Flag.REMEASURED: ("remeasured", "Its error is an average over like rows, from fresh noisy answers."),
    Flag.NOT_REMEASURED: ("not remeasured", "No fresh answer covers it, so its error is unknown."),
    Flag.NEGATIVE_MSE: ("error unclear", "The fresh answers were too noisy to show its error."),
    Flag.MODELLED: ("modelled", "Its error rests on a model of detail that the table does not show."),
    Flag.OPEN_CATEGORY: ("open-ended", "It may lie in the top category, which has no upper end."),
    Flag.BIAS_DOMINATES: (
        "biased",
        "The noise pushes it one way more than it scatters it, so its interval is rough.",
    ),
    Flag.WIDENED: (
        "widened",
        "Its error may be larger than shown, so its interval was widened to allow for that.",
    ),
    Flag.OVERSTATED: (
        "may be too wide",
        "The table does not tell which of two errors it has, so it was given the larger. The interval holds, "
        "but may be several times too wide.",
    ),
    Flag.ERROR_UNKNOWN: ("error unknown", "No error could be given that is known to be right."),
    Flag.OUTSIDE_INTERVAL: (
        "outside its interval",
        "The true figure probably lies to one side of the published one. The publisher's adjustments push "
        "such figures steadily one way, or noise has taken this one beyond what it can be.",
    ),
    Flag.BIAS_UNKNOWN: (
        "bias unknown",
        "Raising negative counts to zero may have pushed it one way, which this method cannot show. So it "
        "has no interval.",
    ),
}
WORDING = {flag.names[0]: Wording(*_WORDS[flag]) for flag in Flag}

if __name__ == "__main__":
    print(json.dumps({name: words._asdict() for name, words in WORDING.items()}, indent=2))
