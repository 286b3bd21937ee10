import numpy as np
import pytest

from checks.releases import make_release, replicates_of
from dpvar.errors import InputError, MechanismError
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.interface import Certainty, Diagnostics

DETAIL = {"name": "detail", "by": ["a", "b"], "share": 0.5}
BASE = {
    "type": "topdown",
    "noise": "geometric",
    "epsilon": 1,
    "neighbors": "bounded",
    "measurements": [DETAIL],
}
CROSSING = {"invariants": [{"level": "place", "by": ["a"]}, {"level": "place", "by": ["b"]}]}
# Each child's two margins leave it a single table, so a parent with anyone off the diagonal cannot be split.
DIAGONAL = [[[6, 0], [0, 0]], [[0, 0], [0, 5]]]


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_the_failsafe_keeps_the_childrens_constraints_and_is_counted(solver):
    release, tally = make_release(BASE | CROSSING, DIAGONAL), Diagnostics()
    tables = replicates_of(release, 12, solver=solver, tally=tally)
    assert (tables[1] == np.reshape(DIAGONAL, (2, 4))).all()
    assert (tables[0] == [6, 0, 0, 5]).all()
    assert 0 < tally.failsafe < 12


def test_a_job_for_the_root_alone_still_sees_the_failsafe_beneath_it():
    tables = replicates_of(make_release(BASE | CROSSING, DIAGONAL), 12, needed={0: np.array([0])})
    assert (tables[0] == [6, 0, 0, 5]).all()


@pytest.mark.slow
def test_the_failsafe_keeps_an_invariant_of_the_levels_above():
    invariants = [*CROSSING["invariants"], {"level": "root", "by": ["c"]}]
    spec = BASE | {"measurements": [DETAIL | {"by": ["a", "b", "c"]}], "invariants": invariants}
    release = make_release(spec, np.multiply.outer(DIAGONAL, [1, 2]))
    tables = replicates_of(release, 25, tally=(tally := Diagnostics()))
    assert tally.failsafe > 5
    assert (tables[0].reshape(25, 4, 2).sum(axis=1) == [11, 22]).all()


def test_without_the_failsafe_the_mechanism_stops_and_names_the_place():
    with pytest.raises(MechanismError, match=r"place 000 and its siblings.*set `failsafe`"):
        replicates_of(make_release(BASE | CROSSING | {"failsafe": False}, DIAGONAL), 12)


def bounded(counts, homes, prisons, **fields):
    bounds = [
        {"column": "homes", "where": {"a": ["a0"]}, "lower": 1, "upper": 99},
        {"column": "prisons", "where": {"a": ["a1"]}, "lower": 1, "upper": 99_999},
    ]
    return make_release(
        BASE | {"bounds": bounds} | fields, counts, columns={"homes": homes, "prisons": prisons}
    )


def test_a_states_total_tightens_the_nations_bounds_so_that_no_failsafe_is_needed():
    counts = [[[5, 5], [0, 0]], [[0, 0], [2, 1]], [[1, 1], [1, 0]]]
    release = bounded(counts, [2, 0, 1], [0, 1, 1], invariants=[{"level": "place"}], epsilon=0.1)
    tables = replicates_of(release, 300, tally=(tally := Diagnostics()))
    assert tally.failsafe == 0
    assert set(tables[0][:, 0, :2].sum(axis=1)) == {11, 12}


def test_cells_with_no_units_are_structural_zeros():
    release = bounded([[[5, 5], [0, 0]], [[1, 1], [2, 1]]], [2, 1], [0, 1])
    kinds = build_mechanism(release).certainty(1, np.arange(2), release.schema.margin(["a"]).matrix())
    assert kinds.tolist() == [[Certainty.NOISY, Certainty.STRUCTURAL_ZERO], [Certainty.NOISY] * 2]


def test_a_release_that_breaks_a_bound_is_refused_with_its_geography_and_cell():
    with pytest.raises(InputError, match=r"geography 001, a=a1: the count is 3, but 0 prisons allow 0 to 0"):
        bounded([[[5, 5], [0, 0]], [[1, 1], [2, 1]]], [2, 1], [0, 0])


def test_a_count_in_a_structural_zero_is_refused_with_its_geography_and_cell():
    with pytest.raises(InputError, match=r"geography 001, a=a1, b=b1: the count is 5"):
        make_release(BASE | {"structural_zeros": [{"a": ["a1"]}]}, DIAGONAL)


@pytest.mark.parametrize("units", ["", "many", "-1", "nan"])
def test_a_unit_count_must_be_a_number(units):
    with pytest.raises(InputError, match=r'geography 001, column "homes"'):
        bounded(DIAGONAL, [1, units], [0, 1])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"measurements": [DETAIL, {"name": "t", "share": 0.6}]}, r"measurements: .* add up to 1\.1"),
        ({"measurements": [DETAIL | {"share": "3/2"}]}, r"measurements\[0\]\.share: a share is"),
        ({"measurements": [DETAIL, {"name": "t"}]}, r"measurements\[1\]\.share: this field is required"),
        ({"measurements": [DETAIL, DETAIL]}, r'measurements\[1\]\.name: "detail" is used twice'),
        ({"measurements": [DETAIL | {"by": ["a"]}]}, "level root does not measure the detailed"),
        ({"measurements": [DETAIL | {"share": {"root": 1}}]}, "level place does not measure the detailed"),
        ({"measurements": [DETAIL | {"share": {"plaec": 1}}]}, 'Did you mean "place"'),
        ({"level_shares": {"root": 0.6, "place": 0.6}}, r"level_shares: the shares add up to 1\.2"),
        ({"level_shares": {"place": 1}}, 'level "root" has no share'),
        (
            {"invariants": [{"level": "root", "by": ["c"]}]},
            r'invariants\[0\]\.by\[0\]: "c" is not an attribute',
        ),
        ({"passes": [{"least_squares": [["detial"]]}]}, 'Did you mean "detail"'),
        ({"passes": [{"rounding": [[[]]]}]}, "the 2019 rounder has no passes"),
        ({"bounds": [{"column": "homes"}]}, 'no column "homes"'),
        ({"structural_zeros": [{"a": ["a0", "a1"]}]}, "they cover every cell"),
        ({"recodes": [{"name": "r", "attribute": "a", "groups": {"g": ["a0"]}}]}, '"a1" is in 0 groups'),
        ({"type": "topdwn"}, r'^mechanism\.type: .* Did you mean "topdown"'),
        ({"measurements": [DETAIL | {"share": {"root": 2}}]}, r"^[^\n]*share\.root: a share is [^\n]*$"),
        ({"epsilon": 1e-200}, "Check the budget"),
    ],
)
def test_a_spec_that_cannot_run_is_refused_with_its_place(fields, message):
    with pytest.raises(InputError, match=message):
        make_release(BASE | fields, DIAGONAL)


def test_an_only_state_earns_a_warning_unless_the_top_level_is_given():
    assert "top_level" in make_release(BASE, DIAGONAL, ["1/1", "1/2"]).warnings[0]
    assert not make_release(BASE, DIAGONAL, ["1/1", "1/2"], top_level="state").warnings
