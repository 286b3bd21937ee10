"""How long `dpvar census` takes on a large state, beside NumPy's noise for the same county's blocks.

    python -m benchmarks.by_name [read]

The state is Cook County's real blocks and small counties copied from them, read from a local folder. With
`read`, it is the size of Texas, and is only read.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from checks.bureau import cook_and_copies, publish
from dpvar.mechanisms import warm_up

REPLICATES, CELLS = 100, 2016


def command(folder, *words):
    """Seconds, and the peak memory of its largest process in GB."""
    settings = os.environ | {"DPVAR_CENSUS_URL": folder, "DPVAR_CACHE_DIR": folder}
    began = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("dpvar"), "census", *words, "--test-data"],
        env=settings,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return time.perf_counter() - began, usage.ru_maxrss / 2**20, process.returncode


def noise_seconds(blocks):
    began = time.perf_counter()
    np.random.default_rng(0).standard_normal(10_000 * CELLS)
    return (time.perf_counter() - began) * blocks / 10_000 * REPLICATES


def prepare(folder, total):
    """In a process of its own, whose memory is then not counted as the command's."""
    state = cook_and_copies(int(total))
    publish(Path(folder), "17", state.zip())
    towns = state.blocks[state.blocks["PLACE"] != "99999"].groupby("PLACE")["COUNTY"].unique()
    for wanted in ("031", "150"):
        own = [place for place, counties in towns.items() if list(counties) == [wanted]]
        print(f"17{own[0]} 17{own[-1]} {(state.blocks['COUNTY'] == wanted).sum()}")


def main(only_read):
    warm_up()
    total = 670_000 if only_read else 250_000
    with TemporaryDirectory() as folder:
        made = subprocess.check_output([sys.executable, "-m", __spec__.name, folder, str(total)], text=True)
        seconds, memory, _ = command(folder, "No such place, IL")
        print(f"reading {total:,} blocks: {seconds:.0f} s, {memory:.2f} GB")
        for label, line in zip(("Cook", "a small county"), made.splitlines() * (not only_read), strict=False):
            first, second, blocks = line.split()
            peer = noise_seconds(int(blocks))
            for step, words in (("cold", [first, "--table", "P2"]), ("warm", [second, "--table", "P4"])):
                seconds, memory, code = command(folder, *words, "--level", "place")
                assert code == 0
                print(f"{label}, {step}: {seconds:.1f} s, {memory:.2f} GB, {seconds / peer:.2f} of NumPy")


if __name__ == "__main__":
    prepare(*sys.argv[1:]) if len(sys.argv) == 3 else main("read" in sys.argv)
