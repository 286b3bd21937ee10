"""What plan editors write for no district must not lower the ideal population."""

from pathlib import Path

import pytest

import dpvar

CASE = Path(__file__).parent / "cases" / "district-zero-is-unassigned"
PLAN = (CASE / "plan.csv").read_text()


@pytest.fixture(scope="module")
def kept():
    return dpvar.bootstrap(CASE / "job.json", CASE / "blocks.csv")


def summary(kept, folder, *plans):
    for i, plan in enumerate(plans):
        (folder / f"{i}.csv").write_text(plan)
    return kept.districts(*(folder / f"{i}.csv" for i in range(len(plans))))


def ideal(found):
    return next(row["value"] for row in found.rows() if row["query"] == "ideal_population")


@pytest.mark.parametrize("none", ["0", "00", "ZZ", "ZZZ"])
def test_the_unassigned_are_no_district(kept, tmp_path, none):
    found = summary(kept, tmp_path, PLAN.replace(",0\n", f",{none}\n"))
    assert ideal(found) == (400 + 395) / 2
    assert any("in no area" in warning for warning in found.warnings)


def test_districts_may_be_numbered_from_zero(kept, tmp_path):
    assert ideal(summary(kept, tmp_path, PLAN.replace(",2\n", ",0\n"))) == 807 / 2


def test_districts_1_and_01_of_two_plans_match(kept, tmp_path):
    found = summary(kept, tmp_path, PLAN, PLAN.replace(",1\n", ",01\n").replace(",2\n", ",02\n"))
    assert not any("namesake" in warning for warning in found.warnings)
