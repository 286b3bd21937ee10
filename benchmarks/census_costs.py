"""The plan of a job under each preset, beside the CPU time and the memory that it takes.

    python -m benchmarks.census_costs [--fitted] [--nation] [WORD ...]

The constants of `mechanisms/census/cost.py` were fitted to the cases that `--fitted` runs. The others check
them. Each case runs in a process of its own, as a worker would. WORD chooses cases by their names.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.read_ppmf import in_fresh_process
from dpvar.census.vocabulary import LEVELS

TARGET_FACTOR = 3
PL94, DHC = ({"type": "preset", "name": f"census-2020-{name}"} for name in ("pl94", "dhc"))
H1, H4 = ({"type": "preset", "name": f"census-2020-{name}-units"} for name in ("pl94", "dhc"))
RACES = ("race", "hispanic", "voting_age")
CLOSED, KEPT = {"method": "closed_form"}, {"replicates": 4, "keep_replicates": True}


def real(name, attributes=RACES, depth=5, share=1.0, mechanism=PL94, **fields):
    """A real table, or a random share of its leaves."""
    from checks.downloads import download, real

    counts, leaves = real(name)
    leaves = leaves.drop_duplicates(list(LEVELS[:depth])).sample(frac=share, random_state=1)
    return download(counts, leaves, attributes, LEVELS[:depth], mechanism=mechanism, **fields)


def made_up(*arguments, **fields):
    """Imported late, like the others: threads are limited before the numerical libraries load."""
    from checks.made_up import made_up

    return made_up(*arguments, **fields)


def of_1940(states):
    from checks.tables import SPEC_1940, file_1940

    return _read(SPEC_1940 | {"top_level": "state"}, file_1940(states))


def nation():
    from benchmarks import nation

    return _read(nation.SPEC | {"top_level": "root"}, *nation.nation().values())


def _read(spec, counts, geographies=None):
    from dpvar.read import read_release
    from dpvar.read.formats.source import Source
    from dpvar.spec.release import ReleaseSpec

    listed = geographies and Source("geographies", geographies)
    return read_release(ReleaseSpec.model_validate(spec), [Source("counts", counts)], listed)


def case(maker, *arguments, job=None, **fields):
    return partial(maker, *arguments, **fields), job or {"replicates": 2}


SOME = {"replicates": 6}
FITTED = {
    "Rhode Island's blocks": case(real, "ri_block_2010", ("race_ethnicity",), top_level="state", job=SOME),
    "Cook County's blocks, closed form": case(real, "cook_il_block_2010", top_level="county", job=CLOSED),
    "a tenth of Cook County's blocks": case(real, "cook_il_block_2010", share=0.1),
    "Illinois's tracts": case(real, "dp_il_tract_2020", depth=3, top_level="state", job=SOME),
    "the nation's counties": case(real, "us_county_2010", depth=2, top_level="root", job=SOME),
    "300,000 blocks": case(made_up, "block", 300_000, 50, top_level="county"),
    "5,000 block groups": case(made_up, "block_group", 5000, 1400, top_level="county"),
    "1,000 counties with a block each": case(made_up, "block", 1000, 50, apart=True),
    "1,000 counties with a block each, closed form": case(made_up, "block", 1000, 50, apart=True, job=CLOSED),
    "a place of a million": case(made_up, "place", 1, 1e6),
    "a place of 8 million, closed form": case(made_up, "place", 1, 8e6, job=CLOSED),
    "500 places": case(made_up, "place", 500, 10_000),
    "300 school districts, closed form": case(made_up, "unified_school_district", 300, 20_000, job=CLOSED),
    "a place of 20 million, closed form": case(made_up, "place", 1, 2e7, job=CLOSED),
    "a block group of a million": case(made_up, "block_group", 1, 1e6),
    "120 tribal areas": case(made_up, "aian_area", 120, 8000),
    "DHC: 20,000 blocks": case(made_up, "block", 20_000, 50, DHC, top_level="county"),
    "DHC: 1,000 tracts": case(made_up, "tract", 1000, 4000, DHC, top_level="county"),
    "DHC: 30 counties": case(made_up, "county", 30, 100_000, DHC),
    "DHC: a place of 500,000": case(made_up, "place", 1, 5e5, DHC),
    "DHC: 300 block groups": case(made_up, "block_group", 300, 1400, DHC, top_level="tract"),
    "DHC: 50 places": case(made_up, "place", 50, 10_000, DHC),
    "DHC: 500 block groups, closed form": case(made_up, "block_group", 500, 1400, DHC, job=CLOSED),
    "H1: 200,000 blocks": case(made_up, "block", 200_000, 25, H1, top_level="county", job=SOME),
    "H4: 1,000 places": case(made_up, "place", 1000, 4000, H4),
    "H4: 1,000 counties with a block each": case(made_up, "block", 1000, 25, H4, apart=True, job=CLOSED),
    "linear: 60 block groups": case(made_up, "block_group", 60, 1400, PL94 | {"nonnegative": False}),
}
CHECKS = {
    "a place of 3.9 million": case(made_up, "place", 1, 3.9e6),
    "3,000 counties with a block each": case(made_up, "block", 3000, 50, apart=True),
    "a place of 15 million, closed form": case(made_up, "place", 1, 1.5e7, job=CLOSED),
    "three block groups of 200,000": case(made_up, "block_group", 3, 2e5, job=SOME),
    "Cook County's blocks, kept": case(real, "cook_il_block_2010", top_level="county", job=KEPT),
    "Cook County's block groups": case(real, "cook_il_block_2010", depth=4, top_level="county"),
    "Perry County's blocks": case(real, "dp_perry_al_ppmf_2010", top_level="county", job={"replicates": 100}),
    "half of Illinois's tracts": case(real, "dp_il_tract_2020", ("race",), 3, 0.5, job=SOME),
    "50 states": case(made_up, "state", 50, 3e6, job={"replicates": 20}),
    "2,000 voting districts": case(made_up, "voting_district", 2000, 1500),
    "200 county subdivisions": case(made_up, "county_subdivision", 200, 5000, apart=True),
    "10 congressional districts": case(made_up, "congressional_district", 10, 760_000),
    "300 ZIP Code Tabulation Areas, closed form": case(made_up, "zcta", 300, 10_000, job=CLOSED),
    "30 tribal areas": case(made_up, "aian_area", 30, 20_000, job=SOME),
    "DHC: three places of 60,000": case(made_up, "place", 3, 6e4, DHC),
    "DHC: 100 counties with a block each": case(made_up, "block", 100, 50, DHC, apart=True),
    "DHC: 120 block groups": case(made_up, "block_group", 120, 1800, DHC, top_level="county"),
    "DHC: 5 states": case(made_up, "state", 5, 3e6, DHC),
    "DHC: 2,000 tracts, closed form": case(made_up, "tract", 2000, 4000, DHC, job=CLOSED),
    "H1: a place of 1.5 million": case(made_up, "place", 1, 1.5e6, H1, job=SOME),
    "H1: 20,000 tracts": case(made_up, "tract", 20_000, 1600, H1, job={"replicates": 20}),
    "H4: 10,000 block groups": case(made_up, "block_group", 10_000, 600, H4, top_level="county"),
    "1940: two states": case(of_1940, 2, job={"replicates": 20}),
    "H4: 300 counties": case(made_up, "county", 300, 40_000, H4, job={"replicates": 100}),
}
NATION = {"the nation's blocks": case(nation, job={"replicates": 2, "interval": "census"})}


def store(make, folder):
    from dpvar.release.storage import save_release

    save_release(make(), folder)


def measure(folder, fields):
    """The plan, the CPU seconds that making it took and that the job took, and the peak bytes."""
    from dpvar.allocator import prepare_for_numerics

    prepare_for_numerics()
    from dpvar.assembly import open_release
    from dpvar.jobs.plan import plan_job
    from dpvar.jobs.runner import run_locally
    from dpvar.mechanisms import warm_up
    from dpvar.spec.job import JobSpec

    warm_up()
    release = open_release(folder / "release")
    queries = [
        {"name": "q", "level": release.tree.levels[-1], "by": [*{"occupancy"} & {*release.schema.names}]}
    ]
    spec = JobSpec.model_validate({"release_id": "stored", "queries": queries, "seed": 1} | fields)
    began = time.process_time()
    computation = plan_job(spec, release)
    cost, planned = computation.cost, time.process_time()
    run_locally(lambda _: computation, release, folder)
    seconds = time.process_time() - planned
    # Unlike `ru_maxrss`, this does not start from the parent's.
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return cost, planned - began, seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fitted", action="store_true", help="the cases that the constants were fitted to")
    parser.add_argument("--nation", action="store_true", help="add the nation, which needs 12 GB to upload")
    parser.add_argument("words", nargs="*", metavar="WORD")
    options, missed = parser.parse_args(), []
    cases = (FITTED if options.fitted else CHECKS) | (NATION if options.nation else {})
    print(f"{'':48}{'planning':>9}{'CPU s':>8}{'/ plan':>8}{'MiB':>8}{'/ plan':>8}")
    for name, (make, fields) in cases.items():
        if options.words and not any(word in name for word in options.words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            store(make, Path(folder) / "release")
            cost, planning, seconds, peak = in_fresh_process(measure, Path(folder), fields)
        slower, larger = seconds / cost.cpu_seconds, peak / cost.memory_bytes
        print(
            f"{name:48}{planning:9.2f}{seconds:8.1f}{slower:8.2f}{peak / 2**20:8.0f}{larger:8.2f}", flush=True
        )
        missed += [name] * (not 1 / TARGET_FACTOR <= slower <= TARGET_FACTOR or larger > 1)
    if missed:
        sys.exit(f"Beyond {TARGET_FACTOR} times in time, or over the plan in memory: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
