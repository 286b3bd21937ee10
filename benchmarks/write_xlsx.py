"""Write a job's rows as xlsx, against CSV and against XlsxWriter's own calls for each cell.

    python -m benchmarks.write_xlsx [--rows N]

The best CPU time of three counts. The slow peer runs once.
"""

import argparse
import io
import sys
import time
from collections.abc import Callable

import pyarrow as pa
import xlsxwriter

import dpvar
from dpvar.write.tables import write_table

TARGET_SHARE = 0.5
CATEGORIES = [f"group_{i}" for i in range(7)]


def job_rows(rows: int) -> pa.Table:
    blocks = [f"{440010301000000 + i}" for i in range(-(-rows // len(CATEGORIES)))]
    counts = [
        {"block": block, "group": group, "count": (i * 37 + j * 11) % (200 >> j)}
        for i, block in enumerate(blocks)
        for j, group in enumerate(CATEGORIES)
    ]
    mechanism = {"type": "independent", "noise": "laplace", "scale": 2, "nonnegative": True, "integer": True}
    release = {
        "levels": ["block"],
        "attributes": [{"name": "group"}],
        "mechanism": mechanism,
        "counts": counts,
    }
    query = {"name": "groups", "level": "block", "by": ["group"]}
    return dpvar.estimate({"release": release, "queries": [query], "replicates": 30, "seed": 1}).table[:rows]


def cell_by_cell(table: pa.Table) -> int:
    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for row, values in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True)):
            for i, value in enumerate(values):
                if isinstance(value, int | float):
                    sheet.write_number(row, i, value)
                elif value:
                    sheet.write_string(row, i, value if isinstance(value, str) else ";".join(value))
    return file.tell()


def timed(name: str, write: Callable[[], int], repeats: int = 3) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        size = write()
        seconds.append(time.process_time() - start)
    print(f"{name:24} {min(seconds):6.2f} s of CPU, {size / 1e6:5.1f} MB")
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=88_004)
    table = job_rows(parser.parse_args().rows)
    print(f"{table.num_rows:,} rows of {table.num_columns} columns")
    csv = timed("CSV", lambda: sum(map(len, write_table(table.to_reader(), "csv"))))
    xlsx = timed("xlsx", lambda: sum(map(len, write_table(table.to_reader(), "xlsx"))))
    peer = timed("XlsxWriter, cell by cell", lambda: cell_by_cell(table), repeats=1)
    print(f"xlsx over CSV            {xlsx / csv:6.1f}")
    print(f"xlsx over XlsxWriter     {xlsx / peer:6.2f}   target: at most {TARGET_SHARE}")
    if xlsx / peer > TARGET_SHARE:
        sys.exit("The target was not met.")


if __name__ == "__main__":
    main()
