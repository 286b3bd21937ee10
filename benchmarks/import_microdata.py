"""Import replicates as Census microdata of 78 columns, and again with ten times the rows.

    python -m benchmarks.import_microdata [--rows N]

The release is one county's tracts, and the added rows lie outside it, as a nation's do. Each import runs in a
fresh process. The peer is Arrow, streaming the same files.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.read_ppmf import in_fresh_process, peak_bytes, write_ppmf
from dpvar.limits import DEFAULT_LIMITS

TARGET_GROWTH = 1.1
COLUMNS, NATION = 78, 334_735_155  # With Puerto Rico.


def write_files(folder: Path, rows: int) -> None:
    """The county alone, a file of `rows`, and one of ten times as many that holds the same county."""
    write_ppmf(folder / "narrow.csv", rows, shuffled=False)
    names = pyarrow.csv.open_csv(folder / "narrow.csv").schema.names
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    table = pyarrow.csv.read_csv(folder / "narrow.csv", convert_options=as_text)
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(table.filter(pc.equal(table["TABBLKCOU"], "001")), folder / "county.csv", plain)
    # Codes of areas and of household relationships have from one to five digits.
    for i in range(COLUMNS - table.num_columns):
        table = table.append_column(f"CODE{i}", pa.array(np.full(rows, 10 ** (i % 5))))
    pyarrow.csv.write_csv(table, folder / "small.csv", plain)
    with pyarrow.csv.CSVWriter(folder / "large.csv", table.schema, write_options=plain) as large:
        large.write(table)
        for state in range(41, 50):
            large.write(table.set_column(1, "TABBLKST", pa.repeat(str(state), rows)))


def measure(folder: Path, name: str) -> tuple[float, float, int]:
    """CPU seconds of the import and of its peer, and the peak bytes up to the end of the import."""
    from dpvar.analysis.imported import import_histograms
    from dpvar.read import read_release
    from dpvar.read.formats.source import Source
    from dpvar.spec.kept import HistogramImport
    from dpvar.spec.release import ReleaseSpec

    preset = {"type": "preset", "name": "census-2020-pl94"}
    spec = ReleaseSpec.model_validate({"mechanism": preset, "levels": ["state", "county", "tract"]})
    release = read_release(spec, [Source("counts", folder / "county.csv")])
    sources, start = [Source(name, folder / name)] * 2, time.process_time()
    import_histograms(sources, release, HistogramImport(), folder / f"{name}.job")
    seconds, peak = time.process_time() - start, peak_bytes()
    start = time.process_time()
    for source in sources:
        sum(map(len, pyarrow.csv.open_csv(source.path, pyarrow.csv.ReadOptions(use_threads=False))))
    return seconds, time.process_time() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=600_000)
    rows, peaks = parser.parse_args().rows, []
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(write_files, folder := Path(name), rows)
        for file, count in (("small.csv", rows), ("large.csv", 10 * rows)):
            seconds, peer, peak = in_fresh_process(measure, folder, file)
            cost = f"{seconds:.1f} s of CPU, {seconds / peer:.2f} of Arrow's"
            print(f"2 x {count:,} rows: {cost}, {peak / 1e6:.0f} MB")
            peaks.append(peak)
        nation = (folder / "small.csv").stat().st_size / rows * NATION
    print(f"A national file would be {nation / 2**30:.0f} GiB, with {NATION:,} rows.")
    print(f"By default, max_decompressed_bytes is {DEFAULT_LIMITS.max_decompressed_bytes / 2**30:.0f} GiB.")
    print(f"Memory grew by a factor of {peaks[1] / peaks[0]:.2f}   target: at most {TARGET_GROWTH}")
    if peaks[1] / peaks[0] > TARGET_GROWTH:
        sys.exit("The target was not met.")


if __name__ == "__main__":
    main()
