"""The large tables that the benchmarks share, read once and cached under build/."""

import subprocess
import sys
from pathlib import Path

from checks.shared import SHARED
from dpvar.assembly import open_release
from dpvar.census.vocabulary import LEVELS
from dpvar.read import read_release
from dpvar.read.formats.source import Source
from dpvar.release.storage import save_release
from dpvar.spec.release import ReleaseSpec
from dpvar.version import __version__

CACHE = Path(__file__).parents[1] / "build" / "benchmarks" / __version__
SIZES_1940 = {"hhgq": 8, "voting_age": 2, "hispanic": 5, "citizen": 5, "race": 6}
SPEC_1940 = {
    "levels": ["state", "county", "district"],
    "attributes": [
        {"name": name, "categories": list("01234567"[:size])} for name, size in SIZES_1940.items()
    ],
    "mechanism": {"type": "preset", "name": "census-1940", "epsilon": 1},
}
PRESET_2020 = {"type": "preset", "name": "census-2020-pl94"}
_ATTRIBUTES = ["race", "hispanic", "voting_age"]
_REAL = {
    "us_county_2010": (LEVELS[:2], _ATTRIBUTES),
    "dp_il_tract_2020": (LEVELS[:3], _ATTRIBUTES),
    "cook_il_block_2010": (LEVELS, _ATTRIBUTES),
    "ri_block_2010": (LEVELS, ["race_ethnicity", "voting_age"]),
    "dp_perry_al_ppmf_2010": (LEVELS, ["hhgq", *_ATTRIBUTES]),
}


def file_1940(states=49):
    """A synthetic table of the size and sparsity of the 1940 census, or its first few states."""
    path = CACHE / f"shaped-1940-{states}.csv.gz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_name("draft.csv.gz")
        tool = SHARED / "tools" / "make_1940_shaped.py"
        subprocess.run([sys.executable, tool, draft, "--states", str(states)], check=True)
        draft.rename(path)
    return path


def release_1940():
    folder = CACHE / "release-1940"
    if not (folder / "release.json").exists():
        save_release(
            read_release(ReleaseSpec.model_validate(SPEC_1940), [Source("counts", file_1940())]), folder
        )
    return open_release(folder)


def real_release(name, mechanism=PRESET_2020, **fields):
    levels, attributes = _REAL[name]
    spec = {
        "levels": levels,
        "attributes": [{"name": a} for a in attributes],
        "mechanism": mechanism,
        "test_data": True,
        **fields,
    }
    counts, geographies = (SHARED / "data" / f"{name}{kind}.csv.gz" for kind in ("", ".geo"))
    return read_release(
        ReleaseSpec.model_validate(spec), [Source("counts", counts)], Source("geo", geographies)
    )
