"""How far to trust the error bars: studies of census tables, with each figure beside its target.

    python -m benchmarks.accuracy [case ...] [--workers N] [--plot docs/accuracy.png]

Each case's JSON and HTML reports are saved in build/accuracy/, and a case is run again only when the core or
these benchmarks have changed. The exit code is 1 if a target is missed.
"""

import argparse
import hashlib
import time
from dataclasses import replace
from pathlib import Path

from checks.accuracy import CASES, ROOT, UNPLOTTED, study_of
from dpvar.studies.report import StudyReport


def saved_folder():
    sources = [
        *sorted((ROOT / "core" / "dpvar").rglob("*.py")),
        Path(__file__),
        *sorted((ROOT / "checks").glob("*.py")),
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return ROOT / "build" / "accuracy" / digest[:12]


def report_of(name, workers, folder):
    path, chosen = folder / f"{name}.json", CASES[name]
    if not path.exists():
        began, truth = time.monotonic(), chosen.table()
        named = replace(truth, spec=truth.spec.model_copy(update={"name": chosen.title}))
        found = study_of(named, workers=workers, confidences=[0.9, 0.95], **chosen.fields)
        folder.mkdir(parents=True, exist_ok=True)
        found.write(path.with_suffix(".html"))
        found.write(path)
        print(f"\n[{name} took {time.monotonic() - began:.0f} s with {workers} worker(s)]")
    return StudyReport.model_validate_json(path.read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--plot", type=Path, help="a PNG file for the cases' coverage and width by class")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case is called {unknown[0]}; use any of {', '.join(CASES)}")
    reports, missed, folder = {}, [], saved_folder()
    for name in arguments.cases or CASES:
        report = reports[name] = report_of(name, arguments.workers, folder)
        sizes = f"{report.runs} runs, {report.releases} release(s) of {report.replicates} replicates"
        print(f"\n## {name}: {report.name} ({report.rows:,} rows, {sizes}, seed {report.seed})")
        for check in CASES[name].checks:
            print()
            for figure in check(report):
                print(figure, flush=True)
                missed += [f"{name}: {figure}"] * figure.missed
    print(f"\n## {len(missed)} missed", *missed, sep="\n")
    if arguments.plot:
        from benchmarks.accuracy_plot import plot

        plot([r for name, r in reports.items() if name not in UNPLOTTED], arguments.plot)
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
