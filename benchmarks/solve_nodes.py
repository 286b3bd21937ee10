"""Solves single-parent problems through the product's own solver path, and prints a JSON line for each.

    python benchmarks/solve_nodes.py FILE [--solver auto|highs]

Each line of FILE has `name`, `shape`, `children`, `parent` (null at a root), `measurements` (`axes`,
`variance`, `noisy[child][answer]`), `constraints` (`axes`, `lower`, `upper`), `passes` and `rounding_passes`.
"""

import argparse
import json
import sys
from pathlib import Path


def main():
    sys.path.append(str(Path(__file__).parents[1]))  # It is run by its path.
    from checks.nodes import solve_case

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--solver", choices=["auto", "highs"], default="auto")
    arguments = parser.parse_args()
    cases = [json.loads(line) for line in arguments.file.read_text().splitlines() if line.strip()]
    for case in cases[:1]:
        solve_case(case, arguments.solver)
    for case in cases:
        print(json.dumps(solve_case(case, arguments.solver)))


if __name__ == "__main__":
    main()
