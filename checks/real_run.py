"""Our error bars against the Census Bureau's real run for Guernsey County, whose truth is known."""

import pandas as pd

from checks.downloads import TABLES, download, ids, pooled, read, real, rows_of
from dpvar.census.vocabulary import LEVELS

AREAS = ("place", "county_subdivision")


def judged(rows, truth):
    """`truth` is by geography. Rows that cannot vary are left out."""
    rows = rows[[not {"structural_zero", "invariant"} & set(flags) for flags in rows["flags"]]]
    true = truth.reindex(rows["geography"]).to_numpy()
    return {
        "rows": len(rows),
        "coverage": ((rows["lower"] <= true) & (true <= rows["upper"])).mean(),
        "rmse": pooled(rows["rmse"]),
        "real": pooled(rows["value"] - true),
    }


def guernsey_truth():
    return read("reference/guernsey_truth.csv.gz").merge(real("dp_guernsey_oh_ppmf_2010")[1], on=list(LEVELS))


def guernsey(tables, leaves="block", replicates=100, top_level="county"):
    """Coverage and pooled RMSE for each kind of geography and count that such a download can answer."""
    counts, listed = real("dp_guernsey_oh_ppmf_2010")
    truth, blocks = guernsey_truth(), leaves == "block"
    levels, columns = LEVELS[: LEVELS.index(leaves) + 1], ("housing_units", *AREAS) * blocks
    release = download(counts, listed, TABLES[tables], levels, columns, top_level=top_level)
    kinds = {level: {"level": level} for level in levels[3:]} | {a: {"areas_from": a} for a in AREAS * blocks}
    counted = {"total": {}} | (
        {"adults": {"where": {"voting_age": ["18_plus"]}}} if "voting_age" in TABLES[tables] else {}
    )
    asked = {(kind, count): kinds[kind] | counted[count] for kind in kinds for count in counted}
    rows = rows_of(release, [{"name": " ".join(key), **query} for key, query in asked.items()], replicates)
    found = {
        (kind, count): judged(
            rows[rows["query"] == f"{kind} {count}"],
            truth[count].groupby(truth[kind] if kind in AREAS else ids(truth, kind)).sum(),
        )
        for kind, count in asked
    }
    return pd.DataFrame(found).T


def guernsey_misses(found, tables):
    """Coverage must be 0.85, with one miss more for under 20 rows, and the RMSE near the real one."""
    for (kind, count), row in found.iterrows():
        if row["coverage"] < 0.85 - (row["rows"] < 20) / row["rows"]:
            yield f"{kind} {count} from {tables}: coverage {row['coverage']:.2f}"
        factor = 2 if kind == "place" else 1.35
        held = kind not in AREAS or tables == "microdata"
        if held and not 1 / factor <= row["rmse"] / row["real"] <= factor:
            yield f"{kind} {count} from {tables}: RMSE {row['rmse']:.1f} against {row['real']:.1f}"
