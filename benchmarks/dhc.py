"""The DHC's presets: beside the Census Bureau's measured errors, their coverage, and their speed.

    python -m benchmarks.dhc [bureau] [quick] [coverage] [speed]

`bureau` takes about 11 minutes of one core, `quick` 5, `coverage` 4, and `speed` 10 of two.
"""

import argparse
import resource
import sys
import time

import numpy as np

from benchmarks.read_ppmf import in_fresh_process

SAMPLE = ["01", "08", "15", "20", "25", "30", "35", "40", "46", "51"]
REFUSED = ["relationship", "tenure by age"]
MOST_BYTES = 4e9


def bureau():
    """Ages 15 to 17 are left out of the verdict, since the Bureau's baseline is offset there."""
    from checks.dhc_errors import beside_the_bureau

    met = True
    for homes, level, replicates in (
        (False, "county", 1),
        (True, "county", 1),
        (False, "state", 3),
        (True, "state", 2),
    ):
        rows = beside_the_bureau(homes, level, SAMPLE if level == "county" else None, replicates)
        print(f"{level} RMSE\n{rows.round(2).to_string(index=False)}")
        held = rows[~rows["kind"].isin(REFUSED) & ~rows["line"].isin(["15", "16", "17"])]
        for _, ratios in held["ratio"].groupby(held["kind"]):
            is_near = len(ratios) == 1 or ratios.between(1 / 1.35, 1.35).mean() >= 0.8
            met &= is_near and ratios.between(1 / 2, 2).all()
    return met


def quick():
    from checks.dhc_checks import illinois_p12
    from checks.dhc_errors import quick_over_detailed

    ratios = quick_over_detailed(illinois_p12(), ["county", "tract"], 6)
    print(f"The quick run's RMSE over the detailed run's, in Illinois\n{ratios.round(2).to_string()}")
    return bool((abs(ratios - 1) <= 0.1).all(axis=None))


def coverage():
    from checks.dhc_errors import age_by_race_rows, coverage_by_size

    found = {level: coverage_by_size(age_by_race_rows(level, 25, 2)) for level in ("tract", "block_group")}
    for level, table in found.items():
        print(f"Guernsey's P12A to P12I, by {level} and true count\n{table.round(3).to_string()}")
    return all((table["mean"] >= 0.87).all() for table in found.values())


def _timed(name, replicates):
    """Seconds on two cores, the plan's CPU seconds, those taken, and a worker's peak bytes."""
    from checks import dhc_errors
    from checks.downloads import rows_of
    from dpvar.jobs.plan import plan_job
    from dpvar.spec.job import JobSpec

    release, level = {
        "Guernsey's tracts by age and race": (dhc_errors.guernsey_tracts, "tract"),
        "Illinois's counties by age and race": (dhc_errors.illinois_counties, "county"),
        "Illinois's tracts, P12 alone": (dhc_errors.illinois_p12, "tract"),
    }[name]
    release = release()
    queries = [{"name": "q", "level": level, "by": list(release.schema.names)}]
    spec = JobSpec.model_validate(
        {"release_id": "rel_0", "queries": queries, "replicates": replicates, "seed": 1}
    )
    planned, start = plan_job(spec, release).cost, time.perf_counter()
    rows_of(release, queries, replicates, workers=2)
    own, workers = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = 1024 * max(own.ru_maxrss, workers.ru_maxrss)
    return (
        time.perf_counter() - start,
        planned.cpu_seconds,
        workers.ru_utime + workers.ru_stime,
        planned.memory_bytes,
        peak,
    )


def speed():
    met, start = True, time.process_time()
    np.random.default_rng(0).normal(size=10**8)
    peer = time.process_time() - start
    print(f"NumPy draws 100 million normal numbers in {peer:.2f} s")
    for name, replicates, most in (
        ("Guernsey's tracts by age and race", 25, 120),
        ("Illinois's counties by age and race", 25, 1200),
        ("Illinois's tracts, P12 alone", 100, 300),
    ):
        seconds, planned, taken, memory, peak = in_fresh_process(_timed, name, replicates)
        print(
            f"{name}, {replicates} replicates: {seconds:.0f} s (target {most}), {seconds / peer:.0f} times "
            f"NumPy's. {taken:.0f} CPU s (plan {planned:.0f}), {peak / 1e9:.1f} GB (plan {memory / 1e9:.1f})."
        )
        met &= seconds < most and peak < MOST_BYTES
    return met


if __name__ == "__main__":
    sections = {one.__name__: one for one in (bureau, quick, coverage, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=sections)
    verdicts = [sections[name]() for name in parser.parse_args().sections]
    sys.exit(not all(verdicts))
