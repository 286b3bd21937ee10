"""Load synthetic microdata in the Census Bureau's PPMF layout, against Arrow just reading the same file.

    python -m benchmarks.read_ppmf [--rows N] [--repeats N] [--shuffled]

Each side runs in a fresh process with one thread, and its best CPU time counts. Loading goes all the way
to a checked release under the census-2020-pl94 preset.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

TARGET_RATIO, TARGET_BYTES = 2.0, 2 * 10**9
PERSONS_PER_BLOCK = 57  # About the nation's average, among populated blocks.


def write_ppmf(path: Path, rows: int, shuffled: bool) -> None:
    rng = np.random.default_rng(94171)
    sizes = rng.lognormal(0, 1.2, max(1, rows // PERSONS_PER_BLOCK))
    block = np.repeat(np.arange(len(sizes)), rng.multinomial(rows, sizes / sizes.sum()))
    if shuffled:
        rng.shuffle(block)
    race_shares = 1 / np.arange(1, 64) ** 2.2
    quarters = rng.choice([0, 1, 5], len(sizes), p=[0.98, 0.01, 0.01])[block]

    def code(numbers: np.ndarray, width: int) -> pa.Array:
        return pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0")

    group = block // 25 % 3 + 1
    table = pa.table(
        {
            "VINTAGE": pa.repeat("synthetic_example_P", rows),
            "TABBLKST": code(block // 150_000 + 1, 2),
            "TABBLKCOU": code(block // 1500 % 100 * 2 + 1, 3),
            "TABTRACTCE": code((block // 75 % 2000 + 1) * 100, 6),
            "TABBLKGRPCE": group,
            "TABBLK": group * 1000 + block % 25,
            "RTYPE": np.where(quarters, 5, 3),
            "GQTYPE_PL": quarters,
            "VOTING_AGE": 1 + (rng.random(rows) < 0.78),
            "CENHISP": 1 + (rng.random(rows) < 0.19),
            "CENRACE": code(1 + rng.choice(63, rows, p=race_shares / race_shares.sum()), 2),
        }
    )
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def arrow_reader() -> Callable[[Path], float]:
    options = pyarrow.csv.ReadOptions(use_threads=False)
    return lambda path: len(pyarrow.csv.read_csv(path, options))


def dpvar_reader() -> Callable[[Path], float]:
    from dpvar.read import read_release
    from dpvar.read.formats.source import Source
    from dpvar.spec.release import ReleaseSpec

    spec = ReleaseSpec.model_validate({"mechanism": {"type": "preset", "name": "census-2020-pl94"}})
    return lambda path: read_release(spec, [Source("counts", path)]).counts[0].values.sum()


def measure(
    reader: Callable[[], Callable[[Path], float]], warm_up: Path, path: Path
) -> tuple[float, int, float]:
    """CPU seconds, the process's peak bytes, and the persons that were found."""
    read = reader()
    read(warm_up)
    start = time.process_time()
    persons = read(path)
    return time.process_time() - start, peak_bytes(), persons


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_fresh_process(function: Callable, *arguments: object):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shuffled", action="store_true", help="rows in no order; the Bureau's are by block")
    args = parser.parse_args()
    runs = {arrow_reader: [], dpvar_reader: []}
    with tempfile.TemporaryDirectory() as folder:
        warm_up, path = Path(folder, "small.csv"), Path(folder, "ppmf.csv")
        write_ppmf(warm_up, 10_000, args.shuffled)
        in_fresh_process(write_ppmf, path, args.rows, args.shuffled)
        print(f"{args.rows:,} rows, {path.stat().st_size / 1e6:,.0f} MB")
        for _ in range(args.repeats):
            for reader, results in runs.items():
                results.append(in_fresh_process(measure, reader, warm_up, path))
    if any(persons != args.rows for results in runs.values() for _, _, persons in results):
        sys.exit("A reader did not find every person.")
    peer, own = (min(seconds for seconds, _, _ in results) for results in runs.values())
    peak = max(peak for _, peak, _ in runs[dpvar_reader])
    print(f"pyarrow.csv.read_csv  {peer:6.2f} s of CPU")
    print(f"dpvar, to a release   {own:6.2f} s of CPU")
    for name, figure, target in [
        ("ratio", own / peer, TARGET_RATIO),
        ("peak GB", peak / 1e9, TARGET_BYTES / 1e9),
    ]:
        verdict = "met" if figure <= target else "NOT MET"
        print(f"{name:21} {figure:6.2f}   target: at most {target:g}, {verdict}")


if __name__ == "__main__":
    main()
