"""An invariant may declare its total, which the counts must then meet."""

import pytest

from checks.jobs import topdown
from checks.releases import make_release
from dpvar.errors import InputError


def release(invariant):
    return make_release(topdown(by=["a"], invariants=[invariant]), [[40], [57]])


def test_counts_that_meet_their_declared_totals_are_taken():
    for invariant in ({"level": "root", "value": 97}, {"level": "place", "value": {"001": 57}}):
        assert release(invariant).mechanism.invariants[0].value == invariant["value"]


@pytest.mark.parametrize(
    ("invariant", "words"),
    [
        ({"level": "root", "value": 100}, "add up to 97, but its total is declared to be 100"),
        ({"level": "place", "value": {"000": 40, "001": 60}}, '"001" add up to 57'),
        ({"level": "place", "value": {"01": 57}}, 'Did you mean "001"'),
        ({"level": "place", "value": 97}, "Give totals by id"),
        ({"level": "root", "by": ["a"], "value": 97}, "only a total"),
    ],
)
def test_others_are_refused(invariant, words):
    with pytest.raises(InputError, match=words):
        release(invariant)
