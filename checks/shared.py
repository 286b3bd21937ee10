"""Outside data and server binaries, which a test may have to do without."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("DPVAR_TEST_SHARED", Path(__file__).resolve().parents[2] / "shared"))


def shared(relative):
    """A file of the outside data. Skips the test where it is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs {relative}; put the outside data in ../shared or set DPVAR_TEST_SHARED")
    return path


def binary(name, install):
    """A program on the PATH. Skips the test, with the command that installs it, where it is missing."""
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"needs {name}; install it with: {install}")
    return path
