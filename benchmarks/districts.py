"""A districting summary and a search by name, on Cook County's 99,042 blocks, through an embedded server.

    python -m benchmarks.districts [--replicates N] [--cache FOLDER] [--workers N]

The release is one run of the census-2020-pl94 preset on the 2010 counts. A plan is an assignment file of 60
districts of equal population, each a run of blocks that were shuffled locally, so that its edges cut block
groups. Its peer adds up the exported replicates by district and group in Arrow, with no intervals. The names
are synthetic, one for each block, tract and block group, and their peer is a scan of them in pandas.
"""

import argparse
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.kept_queries import DATA, LEVELS, kept_job, milliseconds, report
from checks.servers.stack import Stack
from checks.tables import real_release
from dpvar.mechanisms.simulate import simulate
from dpvar.write.tables import write_release

DISTRICTS = 60
SYLLABLES = [
    "al",
    "ber",
    "co",
    "dén",
    "el",
    "for",
    "gran",
    "har",
    "lin",
    "mon",
    "nor",
    "ok",
    "ridge",
    "ton",
    "wood",
]


def named_blocks():
    blocks = pd.read_csv(DATA / "cook_il_block_2010.geo.csv.gz", dtype=str)
    rng, blocks["geoid"] = np.random.default_rng(0), blocks[["state", "county", "tract", "block"]].sum(axis=1)
    words = ["".join(parts).title() for parts in rng.choice(SYLLABLES, (len(blocks), 4))]
    blocks["name"] = [
        f"{word} {kind}"
        for word, kind in zip(words, rng.choice(["Park", "Heights", "Village"], len(words)), strict=True)
    ]
    blocks["tract_name"] = "Census Tract " + blocks["tract"]
    blocks["block_group_name"] = "Block Group " + blocks["block_group"]
    return blocks


def plan_of(blocks, seed):
    shuffled = blocks.iloc[
        np.argsort(np.arange(len(blocks)) + np.random.default_rng(seed).normal(0, 200, len(blocks)))
    ]
    people = shuffled["population"].astype(int).cumsum()
    district = 1 + np.minimum(people * DISTRICTS // people.iloc[-1], DISTRICTS - 1)
    return pd.DataFrame({"GEOID": shuffled["geoid"], "District": district}).to_csv(index=False)


def from_parquet(path, blocks, plan):
    owners = pd.read_csv(io.StringIO(plan), dtype=str).merge(blocks, left_on="GEOID", right_on="geoid")
    owners, sums = pa.table(owners[["tract", "block", "District"]].astype(object)), []
    for batch in pq.ParquetFile(path).iter_batches(2**20, use_threads=False):
        joined = pa.table(batch).join(owners, ["tract", "block"], use_threads=False)
        keys = ["replicate", "District", "race", "hispanic", "voting_age"]
        sums.append(joined.group_by(keys, use_threads=False).aggregate([("count", "sum")]))
    return pa.concat_tables(sums)


def bootstrap(api, folder, blocks, replicates):
    if not (folder / "job").exists():
        write_release(simulate(real_release("cook_il_block_2010", top_level="county"), seed=1), folder)
        blocks.to_csv(folder / "geographies.csv", index=False)
        job = kept_job(api, folder, replicates)
        with (
            api.stream("GET", f"/v1/jobs/{job['id']}/replicates?format=parquet") as reply,
            (folder / "exported.parquet").open("wb") as file,
        ):
            file.writelines(reply.iter_bytes())
        (folder / "job").write_text(job["id"])
    return api.expect(200, "GET", f"/v1/jobs/{(folder / 'job').read_text()}")


def measure(api, job, folder, blocks):
    def summarize(plan):
        reply = api.expect(200, "POST", f"/v1/jobs/{job['id']}/districts", files={"plan": plan})
        assert sum(row["query"] == "population" for row in reply["estimates"]) == DISTRICTS

    def search(text):
        path = f"/v1/releases/{job['release_id']}/geographies"
        assert api.expect(200, "GET", path, params={"search": text, "limit": 20})["total"]

    plans = [plan_of(blocks, seed) for seed in range(5)]
    ours = milliseconds(summarize, plans) / 1000
    [peer] = (
        milliseconds(lambda plan: from_parquet(folder / "exported.parquet", blocks, plan), plans[:1]) / 1000
    )
    note = f"first {ours[0]:.2f} s, {peer / np.median(ours):.1f} times as fast as Parquet"
    met = report(f"{DISTRICTS} districts, median", np.median(ours), "s", 3, note=note)
    # As they are typed: the first few letters of a name, up to all of it.
    texts = [name[: 2 + i % 20] for i, name in enumerate(blocks["name"].sample(100, random_state=0))]
    ours = milliseconds(search, texts)
    peer = np.median(
        milliseconds(lambda text: blocks["name"].str.contains(text, case=False, regex=False), texts)
    )
    note = f"first {ours[0]:.0f} ms, median {np.median(ours):.1f} ms, "
    note += f"{np.median(ours) / peer:.1f} times a scan in pandas"
    names = sum(len(blocks.drop_duplicates(LEVELS[:depth])) for depth in (3, 4, 5))
    return report(f"search of {names:,} names, p95", np.percentile(ours, 95), "ms", 50, note=note) and met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if not DATA.exists():
        print(f"skipped: needs the table of blocks in {DATA}")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder, blocks = (options.cache or Path(scratch)) / f"districts-{options.replicates}", named_blocks()
        folder.mkdir(parents=True, exist_ok=True)
        workers = 0 if (folder / "job").exists() else options.workers
        with Stack(Path(scratch), data_dir=folder / "data", requests_per_second=100_000) as stack:
            stack.serve(workers)
            stack.wait_for_slots(workers)
            return int(
                not measure(
                    stack.api, bootstrap(stack.api, folder, blocks, options.replicates), folder, blocks
                )
            )


if __name__ == "__main__":
    sys.exit(main())
