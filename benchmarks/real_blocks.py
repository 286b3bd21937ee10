"""How often 90% intervals hold on real blocks under the 2020 preset, by true count and by published count.

    python -m benchmarks.real_blocks [place ...] [--workers N]

A place's table is taken as the truth, published several times, and each release is given to an ordinary job
of 25 replicates, with and without its housing. Hawaii's file has no housing, so each inhabited block is given
some, and so is a random 15% of the others. Districts are runs of blocks that were shuffled locally, so that
their edges are ragged. The exit code is 1 if a target is missed.
"""

import argparse

from checks.real_blocks import PLACES, figures, outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("places", nargs="*", metavar="place", help=f"any of {', '.join(PLACES)}, or all")
    parser.add_argument("--workers", type=int, default=1)
    arguments, missed = parser.parse_args(), False
    for place in arguments.places or PLACES:
        table, releases = PLACES[place]
        for housing in (True, False):
            print(f"\n## {place}, {'with' if housing else 'without'} housing")
            for figure in figures(outcomes(table(), releases, housing, arguments.workers)):
                print(figure, flush=True)
                missed |= figure.missed
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
