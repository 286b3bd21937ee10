"""A user's own table, checked against the census and given back with margins."""

import csv
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dpvar
from checks.bureau import small_state
from dpvar.errors import InputError
from dpvar_service.cli import main
from tests.by_name import REPLICATES, asked
from tests.speed import first_quick

pytestmark = pytest.mark.usefixtures("warm")
ENDS = ["moe", "lower", "upper"]


def annotated(table, **options):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return dpvar.annotate(table, replicates=REPLICATES, **options), " ".join(str(w.message) for w in said)


def tracts(*variables):
    table = small_state().table("140")
    return pd.DataFrame({"GEOID": table["GEO_ID"].str[9:], "NAME": table["NAME"]}).join(
        table[list(variables)]
    )


def holds(table, name, variable, level="tract"):
    """Whether a column's margins are those of the same counts by name."""
    expected = asked(None, [variable], states=["WY"], level=level)[ENDS]
    return np.array_equal(table[[f"{name}_{end}" for end in ENDS]].to_numpy(float), expected)


def command(monkeypatch, capsys, *words):
    monkeypatch.setattr(sys, "argv", ["dpvar", "annotate", *map(str, words), "--replicates", str(REPLICATES)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code, capsys.readouterr().err


@pytest.mark.parametrize("kind", first_quick(["csv", "xlsx", "parquet"]))
def test_a_download_from_the_bureaus_site(tmp_path, monkeypatch, capsys, kind):
    table = small_state().table("140").filter(regex="GEO_ID|NAME|P2_00")
    labels = ["Geography", "Geographic Area Name", *(f" !!Total:!!{name}" for name in table.columns[2:])]
    with (tmp_path / "DECENNIALPL2020.P2-Data.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [*row, ""] for row in [table.columns, labels, *table.to_numpy()]
        )
    code, said = command(
        monkeypatch, capsys, tmp_path / "DECENNIALPL2020.P2-Data.csv", "-o", tmp_path / f"out.{kind}"
    )
    assert (code, "108 values are the Bureau's" in said) == (0, True)
    read = {
        "csv": lambda path: pd.read_csv(path, skiprows=[1]),
        "xlsx": pd.read_excel,
        "parquet": pd.read_parquet,
    }
    out = read[kind](tmp_path / f"out.{kind}")
    assert list(out.columns[2:7]) == ["P2_001N", "P2_001N_moe", "P2_001N_lower", "P2_001N_upper", "P2_002N"]
    assert (out[table.columns] == table).all(axis=None)
    assert holds(out, "P2_006N", "P2_006N")


@pytest.mark.parametrize(
    "names", first_quick([["P2_002N", "H1_003N", "P5_001N"], ["latino", "empty", "dorms"]])
)
def test_tidycensus_frames_wide_and_long(names):
    lines = dict(zip(("P2_002N", "H1_003N", "P5_001N"), names, strict=True))
    wide = tracts(*lines).rename(columns=lines).set_index(np.arange(12) * 7)
    # Everyone in group quarters here is in college housing, so values alone cannot tell those lines apart.
    known = {line: name for line, name in lines.items() if name != "dorms"}
    out, said = annotated(wide)
    assert out[wide.columns].equals(wide)
    assert all(holds(out, name, line) for line, name in known.items())
    assert ("dorms" in said) == ("dorms" in names)
    out, _ = annotated(wide.melt(["GEOID", "NAME"]))
    assert all(holds(out[out["variable"] == name], "value", line) for line, name in known.items())
    assert out["value_moe"].isna().sum() == 12 * ("dorms" in names)


def test_a_sheet_of_ones_own(tmp_path, monkeypatch, capsys):
    table = tracts("P1_001N", "P4_005N").set_axis(["Tract FIPS", "Name", "Residents", "White adults"], axis=1)
    table = table.rename(columns={"Tract FIPS": "FIPS"}).assign(
        Clinics=np.arange(12) % 3, Code="007", Note="=1+1", Rate=0.25
    )
    table.loc[4, "Residents"] += 1
    table.loc[12] = ["56999000100", "Gone", 5, 4, 0, "001", "", 0.5]
    table.to_csv(tmp_path / "mine.csv", index=False)
    code, said = command(monkeypatch, capsys, tmp_path / "mine.csv", "-o", tmp_path / "out.parquet")
    out = pd.read_parquet(tmp_path / "out.parquet")
    assert code == 0
    assert (out[table.columns] == table).all(axis=None)
    assert list(np.flatnonzero(out["Residents_moe"].isna())) == [4, 12]
    assert holds(out[:12], "White adults", "P4_005N")
    assert "Clinics_moe" not in out
    true = table["Residents"][4] - 1
    assert f"""row 6, column "Residents": {true + 1:,} is not the Bureau's {true:,}""" in said
    assert "White adults is P4_005N: White alone, not Hispanic, 18 and over" in said
    assert '1 rows are of no 2020 geography within one state: "56999000100"' in said


@pytest.mark.slow
def test_levels_and_states_may_be_mixed():
    table = pd.concat(
        [small_state(code).table(level) for code in ("56", "16") for level in ("050", "155", "700")]
    )
    out, _ = annotated(pl.from_pandas(table[["GEO_ID", "P2_002N"]]))
    assert out["P2_002N_moe"].null_count == 0
    assert holds(out.to_pandas()[3:7], "P2_002N", "P2_002N", "155")


def test_a_name_that_misleads_gives_way_to_the_values():
    """The DHC's P3_002N is the redistricting file's P1_003N."""
    assert holds(annotated(tracts("P1_003N").rename(columns={"P1_003N": "P3_002N"}))[0], "P3_002N", "P1_003N")


def test_one_small_number_is_no_evidence():
    row = tracts("P1_001N", "P2_007N")[:1].rename(columns={"P2_007N": "clinics"})
    assert [name for name in annotated(row)[0] if name.endswith("_moe")] == ["P1_001N_moe"]


@pytest.mark.parametrize("name", ["P001001", "P1_001N", "B01003_001E", "population"])
def test_another_year_or_a_survey_is_refused(tmp_path, monkeypatch, capsys, name):
    table = tracts("P1_001N", "P1_071N").set_axis(["GEOID", "NAME", name, "P1_071N"], axis=1)
    table[name] += np.arange(12) * 3
    table.assign(P1_071N=0).to_csv(tmp_path / "other.csv", index=False)
    code, said = command(monkeypatch, capsys, tmp_path / "other.csv", "-o", tmp_path / "out.csv")
    assert (code, (tmp_path / "out.csv").exists()) == (2, False)
    assert "a survey, an estimate or another year" in said


def test_a_table_is_not_annotated_twice():
    with pytest.raises(InputError, match='"P1_001N_moe" already'):
        annotated(annotated(tracts("P1_001N"))[0])


def test_a_csv_file_keeps_every_cell_of_its_own(tmp_path, monkeypatch, capsys):
    odd = [
        "-",
        "+1 555 0100",
        "'=1+1",
        "0.0000001",
        "  two  ",
        "a;\nb",
        "Doña",
        "41.885031234567891234",
        "007",
    ]
    rows = [[*row, odd[i % 9]] for i, row in enumerate(tracts("P2_002N").astype(str).to_numpy().tolist())]
    rows = [["Hispanic residents"], [], ["GEOID", "NAME", "P2_002N", "note"], *rows]
    with (tmp_path / "in.csv").open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert command(monkeypatch, capsys, tmp_path / "in.csv", "-o", tmp_path / "out.csv")[0] == 0
    with (tmp_path / "out.csv").open(encoding="cp1252", newline="") as file:
        out = list(csv.reader(file, delimiter=";"))
    assert [row[:3] + row[6:] for row in out] == rows
    assert holds(pd.DataFrame(out[3:], columns=out[2]), "P2_002N", "P2_002N")


def test_a_workbook_keeps_its_types_and_other_worksheets(tmp_path, monkeypatch, capsys):
    table = tracts("P2_002N").assign(day=pd.Timestamp("2021-08-12"), urban=True, budget=1500000000.5)
    with pd.ExcelWriter(tmp_path / "in.xlsx") as book:
        table.to_excel(book, sheet_name="Interviews", index=False)
        table.to_excel(book, sheet_name="Tracts", index=False)
    words = tmp_path / "in.xlsx", "-o", tmp_path / "out.xlsx"
    assert "`--sheet`" in command(monkeypatch, capsys, *words)[1]
    assert command(monkeypatch, capsys, *words, "--sheet", "Tracts")[0] == 0
    before, after = (pd.read_excel(path, sheet_name=None) for path in words[::2])
    assert after["Interviews"].equals(before["Interviews"])
    assert after["Tracts"][table.columns].equals(before["Tracts"])
    assert holds(after["Tracts"], "P2_002N", "P2_002N")


def test_columns_of_one_name_are_refused(tmp_path):
    tracts("P2_005N", "P2_002N").to_csv(tmp_path / "in.csv", index=False, header=["GEOID", "NAME", "n", "n"])
    with pytest.raises(InputError, match='several columns are named "n"'):
        annotated(tmp_path / "in.csv")


def test_a_sum_of_lines_is_not_taken_for_the_largest():
    table = tracts("P1_001N", "P1_004N").assign(mixed=[1, "a"] * 6)
    table["any_black"] = table.pop("P1_004N") + (np.arange(12) < 2)
    out, said = annotated(table)
    assert ("any_black_moe" in out, "any_black" in said, list(out["mixed"])) == (False, True, [1, "a"] * 6)


def test_a_states_part_of_an_area_is_not_the_area():
    part, tribe = (small_state().table(level)["P1_001N"][0] for level in ("320", "280"))
    table = pd.DataFrame({"GEO_ID": ["310M600US25700", "2500000US4610"], "P1_001N": [part, tribe]})
    out, said = annotated(table, state="WY")
    assert list(out["P1_001N_moe"].isna()) == [True, False]
    assert "crosses a state line" in said


@pytest.mark.parametrize("written", ["{:.6E}".format, lambda n: f"{n:,}".replace(",", "\u00a0")])
def test_counts_as_a_spreadsheet_writes_them(tmp_path, monkeypatch, capsys, written):
    table = tracts("P1_001N", "P2_002N")
    table.assign(P1_001N=table["P1_001N"].map(written)).to_csv(tmp_path / "mine.csv", sep=";", index=False)
    assert command(monkeypatch, capsys, tmp_path / "mine.csv", "-o", tmp_path / "out.csv")[0] == 0
    assert holds(pd.read_csv(tmp_path / "out.csv", sep=";"), "P1_001N", "P1_001N")
