"""Both solvers against the answers of the Census Bureau's own optimisers."""

import json
import subprocess
import sys

import numpy as np
import pytest

from checks.servers.stack import ROOT
from checks.shared import shared
from tests.core.solvers.judge import assert_feasible, rounding_objectives


@pytest.fixture(scope="module")
def cases():
    return [json.loads(line) for line in shared("reference/node_cases.jsonl").read_text().splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_all_cases_match_through_the_script_from_the_problems_alone(cases, solver, tmp_path):
    problems = [{k: v for k, v in case.items() if k not in ("least_squares", "rounded")} for case in cases]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, problems)))
    command = [
        sys.executable,
        ROOT / "benchmarks/solve_nodes.py",
        tmp_path / "cases.jsonl",
        "--solver",
        solver,
    ]
    answers = [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]

    assert len(answers) == len(cases) == 77
    # The kernel hands over where bounds on a margin rule out the totals that it fitted first.
    assert sum(answer["used_highs"] for answer in answers) in ({77} if solver == "highs" else {0, 1})
    for case, answer in zip(cases, answers, strict=True):
        theirs, ours = np.array(case["least_squares"]), np.array(answer["least_squares"])
        assert answer["name"] == case["name"]
        assert np.abs(ours - theirs).max() <= 0.01, case["name"]
        assert_feasible(case, answer["rounded"])
        *earlier, last = rounding_objectives(case, theirs, case["rounded"])
        assert rounding_objectives(case, theirs, answer["rounded"]) <= (*earlier, last + 0.002), case["name"]
