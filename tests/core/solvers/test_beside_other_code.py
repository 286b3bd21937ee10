"""In a process, or on a disk, that others use too."""

import os
import subprocess
import sys

import pytest

BESIDE_A_USERS_HIGHS = """
import highspy, numpy as np
from dpvar.solvers.highs import Programme

def theirs():
    highs = highspy.Highs()
    highs.setOptionValue("threads", 2)
    highs.minimize(highs.addVariable(lb=3))
    assert highs.getObjectiveValue() == 3

def ours():
    programme = Programme()
    programme.require([(1.0, programme.variables(1))], 2, 5)
    assert programme.linear(np.ones(1)) == [2]

ours(), theirs(), ours(), theirs()
"""

ON_A_PROCESSOR = """
import sys
from llvmlite import binding
binding.get_host_cpu_name = lambda: sys.argv[1]
from dpvar.kernels.jit import compiled
from dpvar.arrays import offsets
print(compiled(offsets).stats.cache_path)
"""


def python(*arguments, **variables):
    done = subprocess.run([sys.executable, "-c", *arguments], env=os.environ | variables, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def test_highs_works_before_and_after_a_users_own_solve_on_two_threads():
    python(BESIDE_A_USERS_HIGHS)


@pytest.mark.slow
def test_processors_that_share_a_cache_folder_share_no_file(tmp_path):
    one, other = (
        python(ON_A_PROCESSOR, name, NUMBA_CACHE_DIR=str(tmp_path)) for name in ("skylake", "znver3")
    )
    assert one != other
