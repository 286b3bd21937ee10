"""Imports that would give wrong errors with no other sign, on the Bureau's real microdata and on tables."""

import csv
import gzip
from collections import Counter

import numpy as np
import pytest

from checks.jobs import rows_in
from checks.shared import shared
from dpvar.analysis.imported import import_histograms, import_tabulated
from dpvar.errors import InputError
from dpvar.mechanisms.simulate import simulate
from dpvar.spec.base import parse
from dpvar.spec.kept import HistogramImport, TabulatedImport
from tests.core.read.files import WHOLE, counts_of, delimited, saved
from tests.core.replicates.test_microdata import preset, release_of
from tests.speed import first_quick

SAMPLES = ("ppmf_perry_al", "ppmf2020_person_sample", "ppmf2020_unit_sample")


def imported(folder, release, files, **spec):
    """The row of the total."""
    sources = [saved(folder, name, content) for name, content in files.items()]
    spec = parse(HistogramImport, {"queries": [{"name": "q"}], "interval": "census", **spec})
    finished = import_histograms(sources, release, spec, folder)
    return rows_in(folder)[0] | {"replicates": finished.summary["replicates"]}


class Sample:
    """A real file, the release that it tabulates to, and copies of it with some records moved or dropped."""

    def __init__(self, name, mechanism=WHOLE):
        with gzip.open(shared(f"data/formats/{name}.csv.gz"), "rt") as file:
            self.header, *self.rows = csv.reader(file)
        records = [dict(zip(self.header, row, strict=True)) for row in self.rows]
        tract = "TABTRACTCE" if "TABTRACTCE" in self.header else "TABTRACT"
        widths = {"TABBLKST": 2, "TABBLKCOU": 3, tract: 6, "TABBLK": 4}
        kept = [record for record in records if record.get("RTYPE") != "4"]
        blocks = Counter(tuple(one[name].zfill(width) for name, width in widths.items()) for one in kept)
        self.release = release_of(blocks, {}, mechanism)
        self.counted = [
            row for row, record in zip(self.rows, records, strict=True) if record.get("RTYPE") != "4"
        ]

    def text(self, change=0, share=1.0):
        rng, rows = np.random.default_rng(change + 100), self.counted
        if change:
            dropped = set(rng.choice(len(rows), 60, replace=False))
            added = [rows[i] for i in rng.choice(len(rows), 60 + change)]
            rows = added + [row for i, row in enumerate(rows) if i not in dropped]
        return delimited([self.header, *rows[: round(share * len(rows))]])


@pytest.fixture(scope="module")
def perry():
    return Sample(SAMPLES[0])


@pytest.mark.parametrize("name", first_quick(SAMPLES))
def test_a_real_file_that_was_cut_at_a_lines_end_is_refused(tmp_path, name):
    sample = Sample(name)
    files = {f"run{change}": sample.text(change) for change in (3, -4, 5)}
    assert imported(tmp_path, sample.release, files)["mse"] == pytest.approx(50 / 3)
    with pytest.raises(InputError, match=r"run5: replicate 3 (counts|has no rows in)"):
        imported(tmp_path, sample.release, files | {"run5": sample.text(5, 0.9)})


@pytest.mark.parametrize("mechanism", [WHOLE | {"scale": 50}, preset("pl94")], ids=["stand-in", "preset"])
def test_files_that_were_all_cut_are_refused_whatever_mechanism_stands_in(tmp_path, mechanism):
    sample = Sample(SAMPLES[0], mechanism)
    with pytest.raises(InputError, match=r"run1: replicate 1 (counts|has no rows in)"):
        imported(tmp_path, sample.release, {f"run{i}": sample.text(i, 0.9) for i in (1, 2, 3)})


@pytest.mark.slow
def test_among_many_files_a_small_cut_stands_out(tmp_path, perry):
    files = {f"run{change}": perry.text(change) for change in (*range(-5, 0), *range(1, 6))}
    assert imported(tmp_path, perry.release, files)["replicates"] == 10
    with pytest.raises(InputError, match="run5: replicate 10 counts"):
        imported(tmp_path, perry.release, files | {"run5": perry.text(5, 0.97)})


def test_the_bureaus_file_number_0_is_the_release(tmp_path, perry):
    files = {f"PPMF20_{n}_PER.csv": perry.text(change) for n, change in ((7, 3), (0, 0), (12, -4))}
    row = imported(tmp_path, perry.release, files)
    assert (row["replicates"], row["mse"]) == (2, 12.5)
    with pytest.raises(InputError, match="replicate 0 stands for the release, but differs"):
        imported(tmp_path, perry.release, files | {"PPMF20_0_PER.csv": perry.text(1)})
    with pytest.raises(InputError, match="an earlier file is number 7 too"):
        imported(tmp_path, perry.release, files | {"PPMF20_7_PER (1).csv": perry.text(3)})
    with pytest.raises(InputError, match="run1: replicate 2 equals the release in every cell"):
        imported(tmp_path, perry.release, {f"run{i}": text for i, text in enumerate(files.values())})


def test_a_replicate_that_was_left_out_is_refused(tmp_path, perry):
    with pytest.raises(InputError, match="replicate 4 has no rows in the release, which counts 10,588"):
        imported(tmp_path, perry.release, {f"run{i}": perry.text(i) for i in (1, 2, 3)}, replicates=50)
    numbered = [[*perry.header, "replicate"], *([*row, i] for i in (1, 2, 4) for row in perry.rows)]
    with pytest.raises(InputError, match="replicate 3 has no rows"):
        imported(tmp_path, perry.release, {"all": delimited(numbered)})


@pytest.mark.parametrize("scale", [1, 300])
def test_histograms_are_held_to_their_own_mechanisms_noise(tmp_path, scale):
    """Half of the counts are zero, so that every replicate's total is far too high, and rightly."""
    counts = {(f"{i:03}",): 5000 * scale * (i % 2) for i in range(400)}
    release = release_of(counts, {}, WHOLE | {"scale": scale}, levels=["town"])
    rows = [
        [seed, town, int(count)]
        for seed in (1, 2, 3)
        for (town,), count in counts_of(simulate(release, seed)).items()
    ]
    header = ["replicate", "town", "count"]
    assert imported(tmp_path, release, {"all": delimited([header, *rows])})["bias"] > 50 * scale
    with pytest.raises(InputError, match="all: replicate 3 counts"):
        imported(tmp_path, release, {"all": delimited([header, *rows[:-10]])})


def reruns(release, count):
    return [
        [seed, *key, int(value)]
        for seed in range(1, count + 1)
        for key, value in counts_of(simulate(release, seed)).items()
    ]


@pytest.mark.parametrize(
    ("towns", "cells", "size", "cut", "words"),
    [
        (2, 2, 100, 1, "counts 3"),
        (50, 2, 100, 6, "counts 9,4"),
        (50, 2, 100, 1, 'has nothing in a cell of "49", where the release has 100'),
        (50, 25, 9, 25, 'has nothing in "49", where the release has 225'),
    ],
)
def test_histograms_that_lack_their_last_lines_are_refused(tmp_path, towns, cells, size, cut, words):
    groups = [f"g{i:02}" for i in range(cells)]
    counts = {(f"{town:02}", group): size for town in range(towns) for group in groups}
    noise = {"type": "independent", "noise": "geometric", "epsilon": 1, "neighbors": "unbounded"}
    release = release_of(counts, {"group": groups}, noise, levels=["town"])
    rows = [["replicate", "town", "group", "count"], *reruns(release, 3)]
    assert imported(tmp_path, release, {"all": delimited(rows)})["replicates"] == 3
    with pytest.raises(InputError, match=f"all: replicate 3 {words}"):
        imported(tmp_path, release, {"all": delimited(rows[:-cut])})


def test_cells_that_heavy_noise_empties_are_believed(tmp_path):
    noise = WHOLE | {"noise": "laplace", "scale": 100}
    release = release_of({(f"{town:03}",): 150 for town in range(500)}, {}, noise, levels=["town"])
    rows = [row for row in reruns(release, 2) if row[-1]]
    assert len(rows) < 950
    assert imported(tmp_path, release, {"all": delimited([["replicate", "town", "count"], *rows])})["rmse"]


def test_a_large_answer_that_a_replicate_lacks_is_refused(tmp_path):
    text = "query,iteration,count\nfew,0,2\nfew,1,3\nall,0,900\nall,1,903\nall,2,898\n"
    assert (
        import_tabulated(saved(tmp_path, "t", text), TabulatedImport())["estimates"]["mse"][1].as_py() == 6.5
    )
    for more, spec in (("all,4,901\nfew,4,1\n", {}), ("", {"replicates": 50}), ("few,3,1\n", {})):
        with pytest.raises(InputError, match="row 4: this is 900, but has no row in replicate 3"):
            import_tabulated(saved(tmp_path, "t", text + more), TabulatedImport(**spec))
