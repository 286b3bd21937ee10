"""A wrong value is refused in the user's terms."""

import re

import pytest

from dpvar.errors import InputError
from dpvar.spec.base import Spec, parse
from dpvar.spec.job import JobSpec
from dpvar.spec.query import Query
from dpvar.spec.release import ReleaseSpec


def specs(base=Spec):
    return {own for child in base.__subclasses__() for own in (child, *specs(child))}


def test_a_number_in_place_of_an_object_is_told_the_fields():
    with pytest.raises(InputError, match=r"rate: this should be an object, with fields such as `numerator`"):
        parse(Query, {"name": "q", "rate": 5})


@pytest.mark.parametrize("wrong", ["text", ["text"], {"text": True}])
def test_no_refusal_of_a_field_names_a_class(wrong):
    models, messages = specs(), []
    assert {JobSpec, Query, ReleaseSpec} < models
    for model in models:
        for field in model.model_fields:
            try:
                parse(model, {field: wrong})
            except InputError as error:
                messages += [problem.message for problem in error.problems]
    names = re.compile("|".join(rf"\b{re.escape(model.__name__)}\b" for model in models) + "|instance of")
    assert len(messages) > 100
    assert {message for message in messages if names.search(message)} == set()
