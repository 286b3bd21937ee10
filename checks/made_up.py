"""Made-up totals for any kind of census geography."""

import numpy as np
import pandas as pd

from checks.downloads import download
from dpvar.census.geography import AREA_KINDS
from dpvar.census.states import POPULATIONS
from dpvar.census.vocabulary import LEVELS

PL94, DHC = ({"type": "preset", "name": f"census-2020-{name}"} for name in ("pl94", "dhc"))
H1, H4 = ({"type": "preset", "name": f"census-2020-{name}-units"} for name in ("pl94", "dhc"))


def made_up(level, count, people, mechanism=PL94, *, apart=False, **fields):
    """Totals of log-normal sizes. With `apart`, each lies in a county of its own."""
    rng, i = np.random.default_rng(0), np.arange(count)
    states, each = np.array(sorted(POPULATIONS)[:50]), 60 if apart else 10**9
    levels = AREA_KINDS[level].levels if level in AREA_KINDS else LEVELS[: LEVELS.index(level) + 1]
    numbers = {"county": 1 + 2 * (i % each if apart or level == "county" else i // 1000)}
    numbers |= {"tract": 100 + i // {"block": 40, "block_group": 3}.get(level, 1)}
    numbers |= {"block_group": 1 + i % 3 * (level != "block"), "block": 1000 + i % 40}
    widths = {"county": 3, "tract": 6, "block_group": 1, "block": 4}
    leaves = pd.DataFrame({"state": states[i] if level == "state" else states[(4 + i // each) % 50]})
    for own in (own for own in levels if own != "state"):
        width = widths.get(own) or AREA_KINDS[own].width
        leaves[own] = [f"{number:0{width}}" for number in numbers.get(own, 1 + i + 10000 * (own == "zcta"))]
    sizes = np.rint(people * rng.lognormal(-0.32, 0.8, count)) if count > 1 else people
    counts, attributes = leaves.assign(count=sizes), ()
    if mechanism["name"].endswith("units"):  # Whose totals have no noise.
        shares, attributes = {"occupied": 0.9, "vacant": 0.1}, ("occupancy",)
        counts = pd.concat(leaves.assign(occupancy=k, count=np.rint(sizes * v)) for k, v in shares.items())
    return download(counts, leaves, attributes, levels, mechanism=mechanism, **fields)
