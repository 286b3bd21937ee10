"""The README's two commands on real and made-up 2020 downloads, with two workers and the kernels compiled.

    python -m benchmarks.downloads [NAME ...]

The peer is NumPy drawing 100 million normals. The downloads are `sample`, 200 scattered block groups from
data.census.gov; and `block_groups`, table P1 for Illinois with each tract cut into three.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from checks.downloads import real
from checks.shared import SHARED
from dpvar.census.vocabulary import RACES
from dpvar.mechanisms import warm_up

TARGETS = {"sample": 30, "block_groups": 120}
# The lines of P1 that are one race, or one combination.
RACE_LINES = (*range(3, 9), *range(11, 26), *range(27, 47), *range(48, 63), *range(64, 70), 71)


def sample(folder):
    return SHARED / "data" / "formats" / "DECENNIALPL2020.P1-Data.csv"


def block_groups(folder):
    counts = real("dp_il_tract_2020")[0]
    geoids = "1500000US" + counts["state"] + counts["county"] + counts["tract"]
    wide = counts.pivot_table("count", geoids, "race", "sum").reindex(columns=RACES).fillna(0).astype(int)
    thirds = np.random.default_rng(0).multinomial(wide.to_numpy(), [0.25, 0.35, 0.4]).transpose(0, 2, 1)
    names = pd.Index([f"{tract}{group}" for tract in wide.index for group in (1, 2, 3)], name="GEO_ID")
    table = pd.DataFrame(thirds.reshape(len(names), -1), names, [f"P1_{line:03}N" for line in RACE_LINES])
    table.assign(P1_001N=table.sum(axis=1)).to_csv(path := folder / "DECENNIALPL2020.P1-Data.csv")
    return path


def run(path, folder):
    """The wall time of both commands, and the most memory that any process held."""
    dpvar, started, peak = [sys.executable, "-m", "dpvar_service"], time.perf_counter(), 0
    draft = subprocess.run(
        [*dpvar, "inspect", path, "--year", "2020"], capture_output=True, check=True
    ).stdout
    (job := folder / "job.json").write_bytes(draft)
    arguments = ["estimate", job, "--counts", path, "-o", folder / "errors.csv", "--workers", "2"]
    process = psutil.Popen([*dpvar, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, *(one.memory_info().rss for one in [process, *process.children()]))
        time.sleep(0.2)
    assert process.returncode == 0
    return time.perf_counter() - started, peak


def main(names):
    warm_up()
    started = time.perf_counter()
    for _ in range(100):
        np.random.default_rng(0).standard_normal(10**6)
    peer = time.perf_counter() - started
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            seconds, peak = run(globals()[name](Path(scratch)), Path(scratch))
        print(
            f"{name}: {seconds:.0f} s (target {TARGETS[name]}), {seconds / peer:.0f} times NumPy's, "
            f"{peak / 1e9:.2f} GB"
        )


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
