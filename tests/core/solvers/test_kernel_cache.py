"""Where the package's folder cannot be written, an upgrade must still not run the old kernels."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from checks.servers.stack import ROOT
from dpvar.kernels import jit

OUTER = """
from kernels.inner import inner
from kernels.jit import compiled

@compiled
def outer():
    return inner()
"""
INNER = "from kernels.jit import step\n\n@step\ndef inner():\n    return {}\n"


@pytest.mark.slow
@pytest.mark.parametrize("has_home", [True, False])
def test_a_change_to_a_kernel_that_another_calls_takes_effect(tmp_path, has_home):
    (package := tmp_path / "kernels").mkdir()
    shutil.copy(jit.__file__, package)
    (package / "outer.py").write_text(OUTER)
    # A file in a folder's place stops even root.
    for blocked in (package / "__pycache__", *[tmp_path / "home"] * (not has_home)):
        blocked.touch()
    env = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    for version in (1, 2):
        (package / "inner.py").write_text(INNER.format(version))
        command = [sys.executable, "-c", "from kernels.outer import outer; print(outer())"]
        done = subprocess.run(
            command, cwd=tmp_path, env=env | {"HOME": str(tmp_path / "home")}, capture_output=True, text=True
        )
        assert done.stdout == f"{version}\n", done.stderr
    assert len(list(tmp_path.rglob("*.nbi"))) == 2 * has_home


WARM_UP = """
import json
from dpvar.kernels import parts, walk
from dpvar.mechanisms import warm_up
warm_up()
kernels = [parts.POSE.kernel, parts.LEAST_SQUARES.kernel, parts.ROUNDING.kernel, walk.walk]
print(json.dumps([kernel.__name__ for kernel in kernels for _ in kernel.stats.cache_misses]))
"""


@pytest.mark.slow
def test_processes_that_start_together_compile_each_step_once_between_them(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    started = [
        subprocess.Popen([sys.executable, "-c", WARM_UP], env=env, stdout=subprocess.PIPE) for _ in range(2)
    ]
    one, other = (json.loads(process.communicate()[0]) for process in started)
    assert one
    assert other
    assert sorted(one + other) == ["controlled_rounding", "least_squares", "pose", "walk"]


@pytest.mark.slow
def test_the_kernels_stay_within_their_arrays(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    code = """
from checks.nodes import solve_case
from tests.core.solvers.test_kernel_against_highs import random_case
cases = [random_case(seed, size) for seed in range(40) for size in (0.1, 3, 300)]
print(sum(not solve_case(case)["used_highs"] for case in cases))
"""
    done = subprocess.run([sys.executable, "-c", code], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 100
