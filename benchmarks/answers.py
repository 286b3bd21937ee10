"""How often 90% intervals hold for every kind of answer, and for comparisons of them.

    python -m benchmarks.answers [case ...] [--kind KIND] [--workers N]

A district is a random half of the blocks in a run of consecutive ones, so its edge cuts every block group
that it touches, which is the hardest case. Districts of one size do not overlap. The exit code is 1 if a
target is missed. `benchmarks.analysts` has districting summaries and statistics that are given as functions.
"""

import argparse

from checks.answers import CASES, figures, study_of


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--kind", action="append", help="only this kind of answer, such as rate; may repeat")
    arguments, missed = parser.parse_args(), False
    for case in arguments.cases or CASES:
        table, releases = CASES[case]
        print(f"\n## {case}")
        for figure in figures(study_of(table(), releases, workers=arguments.workers, only=arguments.kind)):
            print(figure, flush=True)
            missed |= figure.missed
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
