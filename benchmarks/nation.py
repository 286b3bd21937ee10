"""A whole nation of blocks under census-2020-pl94, through the HTTP API.

    python -m benchmarks.nation [--states N] [--replicates N]

The table is synthetic: each real county is filled, up to its 2010 population, with real tracts drawn from
Cook County, or from rural Guernsey County if it is among the smallest. That gives 5.8 million inhabitable
blocks by 28 cells. The job asks for every block's total, with one worker. The peer is NumPy drawing one
normal for each of the 2,016 cells of each block, scaled up from a sample.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.blocks import normal_seconds
from benchmarks.census import peak_bytes, processes, timed_job, upload
from checks.downloads import real
from checks.servers.stack import Stack
from checks.tables import CACHE, PRESET_2020
from dpvar.arrays import concatenated_ranges, offsets
from dpvar.census.vocabulary import LEVELS, SINGLE_RACES

BLOCKS = 5_800_000
ATTRIBUTES = ["race", "hispanic", "voting_age"]
SPEC = {
    "levels": LEVELS,
    "attributes": [{"name": name} for name in ATTRIBUTES],
    "mechanism": PRESET_2020,
    "test_data": True,
}


def models():
    """Both counties' inhabitable blocks, by tract, and their counts, by block."""
    counts, blocks = map(
        pd.concat, zip(real("cook_il_block_2010"), real("dp_guernsey_oh_ppmf_2010"), strict=True)
    )
    counts["race"] = counts["race"].where(counts["race"].isin(SINGLE_RACES), "two_or_more")
    counts = counts.groupby([*LEVELS, *ATTRIBUTES], as_index=False)["count"].sum()
    blocks = blocks.join(counts.groupby(list(LEVELS))["count"].agg(["sum", "size"]), on=list(LEVELS))
    blocks = blocks.fillna({"sum": 0, "size": 0})
    blocks = blocks[(blocks["sum"] > 0) | (blocks["housing_units"] != "0")].sort_values(list(LEVELS))
    return blocks, counts


def write_nation(folder, states):
    blocks, counts = models()
    tracts = blocks.groupby(["state", "tract"])["sum"].agg(["sum", "size"])
    is_rural = tracts.index.get_level_values("state") == "39"
    counties = real("us_county_2010")[0].groupby(["state", "county"])["count"].sum()
    urban, rural = (tracts[kind]["size"].sum() / tracts[kind]["sum"].sum() for kind in (~is_rural, is_rural))
    in_rural = counties.sort_values().cumsum() < (BLOCKS - urban * counties.sum()) / (rural - urban)
    counties = counties[sorted(set(counties.index.get_level_values("state")))[:states]]
    rng, drawn = np.random.default_rng(0), []
    for county, people in counties.items():
        pool = np.flatnonzero(is_rural == in_rural[county])
        drawn.append(rng.choice(pool, max(round(people / tracts["sum"].iloc[pool].mean()), 1)))
    codes = counties.index.to_frame().loc[counties.index.repeat(list(map(len, drawn)))]
    codes["tract"] = [f"{number + 1:04}00" for own in drawn for number in range(len(own))]

    def copies(sizes, chosen):
        """The members of the chosen runs, and which choice each is from."""
        starts = offsets(sizes.to_numpy(int))
        members = concatenated_ranges(starts[chosen], starts[chosen + 1])
        return members, np.repeat(np.arange(len(chosen)), np.diff(starts)[chosen])

    def taken(frame, rows):
        return {name: pa.array(frame[name].astype("category")).take(rows) for name in frame}

    members, owners = copies(tracts["size"], np.concatenate(drawn))
    listed = pa.table(taken(codes, owners) | taken(blocks[[*LEVELS[3:], "housing_units"]], members))
    rows, owners = copies(blocks["size"], members)
    table = dict(zip(LEVELS, listed.select(LEVELS).take(owners).columns, strict=True)) | taken(
        counts[ATTRIBUTES], rows
    )
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table | {"count": counts["count"].to_numpy()[rows]}), folder / "counts.parquet")
    pq.write_table(listed, folder / "geographies.parquet")


def nation(states=None):
    folder = CACHE / f"nation-{states or 'all'}"
    if not (folder / "geographies.parquet").exists():
        write_nation(folder, states)
    return {part: folder / f"{part}.parquet" for part in ("counts", "geographies")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int)
    parser.add_argument("--replicates", type=int, default=4)
    options = parser.parse_args()
    files = nation(options.states)
    rows, blocks = (pq.read_metadata(path).num_rows for path in files.values())
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:

        def disk():
            return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e9

        stack.serve(workers=1)
        stack.wait_for_slots(1)
        release, seconds = upload(stack, SPEC | {"top_level": "root"}, **files)
        server, stored = peak_bytes(processes(stack)[0]) / 1e9, disk()
        print(
            f"{blocks:,} blocks, {rows:,} rows: uploaded in {seconds:.0f} s; API {server:.1f} GB, disk "
            f"{stored:.2f} GB",
            flush=True,
        )
        job = {"release_id": release, "replicates": options.replicates, "seed": 1, "interval": "census"}
        job, wall, cpu = timed_job(stack, job | {"queries": [{"name": "total", "level": "block"}]})
        each, peak = cpu / options.replicates, max(map(peak_bytes, processes(stack)[1:]))
        print(f"job: {wall:.0f} s; estimated {job['cost']}; solved {job['diagnostics']}")
        print(
            f"a replicate, with all of the job's work: {each:.0f} CPU s (target 45), "
            f"{each / normal_seconds(blocks):.2f} of NumPy"
        )
        print(f"largest worker: {peak / 1e9:.1f} GB (target 3); results on disk: {disk() - stored:.2f} GB")


if __name__ == "__main__":
    main()
