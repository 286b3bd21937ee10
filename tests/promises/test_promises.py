import json

import pytest

from tests.promises.surface import ROOT, SURFACES, _object_lines, breaks, http_lines, recorded


@pytest.mark.parametrize("name", SURFACES)
def test_every_promise_is_kept_and_every_addition_is_recorded(name):
    promised, present = recorded(name), set(SURFACES[name]())
    assert breaks(promised, present) == []
    assert sorted(present - promised) == [], "these are public from now on: record them with `make promises`"


def rename_a_route(document, schemas):
    document["paths"]["/v1/runs"] = document["paths"].pop("/v1/jobs")


CHANGES = {
    "a route is renamed": (rename_a_route, True),
    "a reply loses a field": (lambda d, s: s["Row"]["properties"].pop("bias"), True),
    "a reply's field may be null": (lambda d, s: s["Row"]["properties"]["query"].update(type="null"), True),
    "a request needs a field": (lambda d, s: s["JobSpec"].update(required=["seed"]), True),
    "a request loses a value": (lambda d, s: s["JobSpec"]["properties"]["solver"]["enum"].pop(), True),
    "a default changes": (lambda d, s: s["JobSpec"]["properties"]["confidence"].update(default=0.95), True),
    "a limit tightens": (lambda d, s: s["JobSpec"]["properties"]["confidence"].update(minimum=0.8), True),
    "a limit loosens": (lambda d, s: s["JobSpec"]["properties"]["confidence"].update(minimum=0.1), False),
    "a request gains a field": (
        lambda d, s: s["JobSpec"]["properties"].update(new={"type": "string"}),
        False,
    ),
    "a reply gains a field": (lambda d, s: s["Row"]["properties"].update(new={"type": "string"}), False),
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_guard_tells_a_break_of_the_api_from_an_addition(name):
    (change, is_break), document = CHANGES[name], json.loads((ROOT / "openapi/openapi.json").read_text())
    before = set(http_lines(document))
    change(document, document["components"]["schemas"])
    assert bool(breaks(before, set(http_lines(document)))) == is_break


@pytest.mark.parametrize(
    ("later", "is_break"),
    [
        (lambda a, b=1, c=2: None, False),
        (lambda a, c=2, b=1: None, True),
        (lambda a, b=2: None, True),
        (lambda a, b=1, *, c: None, True),
    ],
)
def test_the_guard_tells_a_break_of_a_function_from_an_addition(later, is_break):
    before = set(_object_lines("f", lambda a, b=1: None))
    assert bool(breaks(before, set(_object_lines("f", later)))) == is_break
