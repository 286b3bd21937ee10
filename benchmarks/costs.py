"""A job's CPU seconds as a ratio to its estimate, for shapes of job that cost in different ways.

    python -m benchmarks.costs

The constants of the estimate were fitted to the cases marked so. The others check it.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from checks.jobs import job_spec, run_into
from checks.tables import real_release
from dpvar.jobs.plan import plan_job
from dpvar.mechanisms import warm_up
from dpvar.release.model import Release

ALL = ["race", "hispanic", "voting_age"]
INDEPENDENT = {"type": "independent", "noise": "geometric", "scale": 2, "nonnegative": True}
CLOSED, FEW = {"method": "closed_form"}, {"replicates": 4}


def areas(release: Release, count: int) -> dict:
    ids = np.random.default_rng(0).choice(release.tree.ids[-1].to_pylist(), count)
    return {"areas": [{"name": str(i), "members": [str(one)]} for i, one in enumerate(ids)]}


def lopsided(share: float, by: str) -> Release:
    margin, detail = (
        {"name": "margin", "by": [by], "share": 1 - share},
        {"name": "all", "by": ALL, "share": share},
    )
    noise = {"noise": "geometric", "epsilon": 1, "neighbors": "bounded"}
    return real_release("dp_il_tract_2020", {"type": "topdown", **noise, "measurements": [margin, detail]})


def main() -> None:
    warm_up()
    tracts = real_release("dp_il_tract_2020", top_level="state")
    counties = real_release("us_county_2010", top_level="root")
    blocks = real_release("ri_block_2010", INDEPENDENT)
    shares = {"by": ALL, "share_of": {}}
    one_row = [{"level": "tract", "geographies": [one]} for one in tracts.tree.ids[-1].to_pylist()[:300]]
    cases = {
        "fitted: 2,000 areas, closed form": (tracts, [areas(tracts, 2000)], CLOSED),
        "fitted: detailed shares in 200 areas, closed form": (tracts, [areas(tracts, 200) | shares], CLOSED),
        "fitted: tracts by all attributes, closed form": (tracts, [{"level": "tract", "by": ALL}], CLOSED),
        "fitted: 300 one-row queries": (tracts, one_row, FEW),
        "fitted: 1,000 areas of blocks, independent noise": (blocks, [areas(blocks, 1000)], CLOSED),
        "10,000 areas of counties": (counties, [areas(counties, 10_000)], FEW),
        "shares by race in 2,000 areas": (counties, [areas(counties, 2000) | shares | {"by": ["race"]}], FEW),
        "counties by all attributes": (counties, [{"level": "county", "by": ALL}], FEW),
        **{
            f"a detailed share of 0.01, beside {by}": (lopsided(0.01, by), [{"level": "county"}], FEW)
            for by in ("race", "hispanic")
        },
    }
    for name, (release, queries, fields) in cases.items():
        spec = job_spec([{"name": str(i), **query} for i, query in enumerate(queries)], **fields)
        estimate, began = plan_job(spec, release).cost.cpu_seconds, time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            run_into(Path(folder), spec, release)
        seconds = time.process_time() - began
        print(f"{name}: {seconds:.2f} s, {seconds / estimate:.1f} times its estimate", flush=True)


if __name__ == "__main__":
    main()
