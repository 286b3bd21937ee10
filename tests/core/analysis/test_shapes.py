"""Areas and plans from shapes, and many plans at once."""

import json
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import dpvar
from checks.shared import shared
from tests.dense import assert_rows_are
from tests.speed import first_quick

SIDE, STEP, WEST, SOUTH = 6, 0.01, -81.6, 40.0
X, Y = np.divmod(np.arange(SIDE**2), SIDE)
BLOCKS = pd.DataFrame(
    {
        "block": [f"b{i:02}" for i in range(SIDE**2)],
        "INTPTLON20": [f"{WEST + (x + 0.5) * STEP:012.7f}" for x in X],
        "INTPTLAT20": [f"{SOUTH + (y + 0.5) * STEP:+.7f}" for y in Y],
    }
)
PEOPLE = 100 + np.arange(SIDE**2)
RELEASE = {"levels": ["block"], "mechanism": {"type": "independent", "noise": "gaussian", "scale": 2}}
JOB, COUNTS = {"release": RELEASE, "replicates": 30, "seed": 1}, BLOCKS[["block"]].assign(count=PEOPLE)


def box(left, bottom, right, top):
    return shapely.box(WEST + left * STEP, SOUTH + bottom * STEP, WEST + right * STEP, SOUTH + top * STEP)


def drawn(*shapes, crs=4326):
    return gpd.GeoDataFrame(
        {"District": range(1, len(shapes) + 1), "Acres": 1.5}, geometry=list(shapes), crs=crs
    )


HALVES, OWNERS = drawn(box(0, 0, 3, 6), box(3, 0, 6, 6)), 1 + (X >= 3)
OUTLINES = gpd.GeoDataFrame({"GEOID": BLOCKS["block"]}, geometry=list(map(box, X, Y, X + 1, Y + 1)), crs=4269)


@pytest.fixture(scope="module")
def town():
    return dpvar.bootstrap(JOB, COUNTS, BLOCKS)


def texts(found):
    return {doubt.code: doubt.text for doubt in found.doubts}


def saved(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_file(path, **{"driver": "ESRI Shapefile"} if path.suffix == ".zip" else {})
    return path


@pytest.mark.parametrize("crs", first_quick([4326, 3735, 3857]))
@pytest.mark.parametrize("name", ["p.geojson", "p.shp", "p.shp.zip", "p.gpkg", "p.parquet", None])
def test_every_format_and_projection_gives_the_assignments_summary(town, tmp_path, name, crs):
    plan = saved(HALVES.to_crs(crs), tmp_path / name) if name else HALVES.to_crs(crs)
    assert (
        town.districts(plan).rows() == town.districts(dict(zip(BLOCKS["block"], OWNERS, strict=True))).rows()
    )
    dense = town.values({"name": "blocks", "level": "block"}).T
    assert_rows_are(town.query({"name": "q", "areas": plan}).rows(), dense @ np.eye(3)[OWNERS][:, 1:])


def test_polygons_and_geojson_work_wherever_areas_do(town, tmp_path):
    west, people = box(0, 0, 3, 6), PEOPLE[X < 3].sum()
    for areas in (west, [west], {"west": west}, shapely.geometry.mapping(west), gpd.GeoSeries([west])):
        assert [row["value"] for row in town.query({"name": "q", "areas": areas}).rows()] == [people]
    assert (
        town.compare({"name": "c", "left": {"areas": west}, "right": 5})["comparisons"][0]["left"] == people
    )
    saved(HALVES.to_crs(3735), tmp_path / "wards.gpkg")
    (tmp_path / "job.json").write_text(json.dumps(JOB | {"queries": [{"name": "q", "areas": "wards.gpkg"}]}))
    assert dpvar.estimate(tmp_path / "job.json", COUNTS, BLOCKS).rows()[0]["value"] == people
    assert town.read_areas(HALVES)["areas"][0] == {"name": "1", "members": BLOCKS["block"][X < 3].tolist()}


def test_people_in_no_shape_in_two_and_in_cut_blocks_are_counted(town):
    overlapping = drawn(box(0, 0, 3, 6), box(2, 0, 5, 6))
    found = town.query({"name": "q", "areas": overlapping})
    assert [row["value"] for row in found.rows()] == [PEOPLE[X < 3].sum(), PEOPLE[(X >= 2) & (X < 5)].sum()]
    assert (
        f"{PEOPLE[X == 2].sum()} people, in 6 of the 36 blocks, are in two" in texts(found)["in_two_shapes"]
    )
    assert f"{PEOPLE[X == 5].sum()} people, in 6 of the 36 blocks, are in no" in texts(found)["in_no_shape"]
    with pytest.raises(dpvar.InputError, match=r'plan: 687 people.*"b12" is in "1" and "2". Redraw'):
        town.districts(overlapping)
    cut = town.districts(drawn(box(0, 0, 2.7, 6), box(2.7, 0, 6, 6)), blocks=OUTLINES)
    assert (
        f"{PEOPLE[X == 2].sum()} people, in 6 of the 36 blocks, are in one that a" in texts(cut)["cut_blocks"]
    )
    assert cut.rows()[0]["flags"] == ["apportioned"]
    assert not {"cut_blocks", "cuts_unknown"} & texts(town.districts(HALVES, blocks=OUTLINES)).keys()


def test_a_point_on_a_boundary_counts_once(town):
    edge = float(BLOCKS["INTPTLON20"][2 * SIDE])
    halves = [shapely.box(WEST, 40, edge, 40.06), shapely.box(edge, 40, WEST + 0.06, 40.06)]
    assert town.values({"name": "q", "areas": halves})[:, 0].tolist() == [
        PEOPLE[X < 3].sum(),
        PEOPLE[X >= 3].sum(),
    ]


def test_a_shape_over_a_hole_in_the_release_is_incomplete():
    kept = ~((X > 0) & (X < 5) & (Y > 0) & (Y < 5))
    sizes = BLOCKS.assign(ALAND20=OUTLINES.to_crs(6933).area.round().astype(int), AWATER20=0)
    shapes = {"over": box(0.5, 0.5, 5, 5), "beside": box(0.5, 0.5, 1, 5)}
    for rows, expected in ((kept, [["incomplete_geography"], []]), (X >= 0, [[], []])):
        found = dpvar.estimate(JOB | {"queries": [{"name": "q", "areas": shapes}]}, COUNTS[rows], sizes[rows])
        flags = {row["geography"]: row["flags"] for row in found.rows()}
        assert [flags["over"], flags["beside"]] == expected


@pytest.mark.parametrize("blocks", [None, OUTLINES], ids=["points", "outlines"])
def test_a_plan_that_is_larger_than_the_release_has_no_deviations(town, blocks):
    larger = drawn(box(0, 0, 3, 6), box(3, 0, 9, 6), box(9, 0, 12, 6))
    rows = town.districts(larger, blocks=blocks).table.to_pandas().set_index("query")
    assert [list(flags) for flags in rows["flags"]["population"]] == [[], ["incomplete_geography"]]
    assert rows["value"][["deviation", "overall_deviation"]].isna().all()
    read = town.read_areas(larger, blocks=blocks)
    assert ([area["name"] for area in read["areas"]], read["left_out"]) == (["1"], 2)


def test_a_map_of_blocks_with_a_column_of_districts_is_an_assignment():
    pointless = dpvar.bootstrap(JOB, COUNTS)
    assert pointless.districts(OUTLINES.assign(district=OWNERS)).rows()[0]["value"] == PEOPLE[X < 3].sum()
    with pytest.raises(dpvar.InputError, match=r"plan: the release does not say where each block is.*TIGER"):
        pointless.districts(HALVES)
    with pytest.raises(dpvar.InputError, match=r'blocks: there is no interior point for 1 .*"b00"'):
        pointless.districts(HALVES, blocks=OUTLINES[1:])


BOW_TIE = shapely.Polygon([(-81.6, 40), (-81.5, 40.1), (-81.5, 40), (-81.6, 40.1)])
UNSTATED = HALVES.to_crs(3735).set_crs(None, allow_override=True)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (
            drawn(box(0, 0, 1, 1), BOW_TIE),
            r'plan, shape 2 \("2"\): its outline crosses itself.*-81.55 40.05.*Mend',
        ),
        (drawn(shapely.Point(-81.6, 40)), r"shape 1 .* it is a Point.*Use a polygon"),
        (drawn(box(0, 0, 1, 1), None), r"shape 2 .* it has no outline"),
        (UNSTATED, r"plan: .* nothing says what projection it is in. Give the projection as `crs`"),
        (
            HALVES.set_geometry(shapely.transform(HALVES.geometry, lambda p: p[:, ::-1])),
            "longitude comes first",
        ),
        (HALVES.rename(columns={"District": "a"}), 'names, among "a", "Acres". Name it as `area`'),
        (HALVES.assign(District=["1", None]), "shape 2: its name is blank"),
        ({"type": "Feature", "geometry": {}}, "shape 1 .* it has no outline"),
        (
            shapely.Polygon(np.random.default_rng(0).random((50_000, 2))),
            "plan: its outlines run across each other too often",
        ),
        ({"type": "Polygon", "coordinates": [[1, 2]]}, "plan, shape 1: this is not a GeoJSON feature"),
        ({"type": "Polygon", "coordinates": [], "crs": "Ohio"}, 'the projection "Ohio" is not known'),
        ({"type": "Polygon", "coordinates": [], "crs": "+init=file:1"}, "is not known"),
    ],
)
def test_bad_shapes_are_refused_with_the_place_and_the_remedy(town, plan, message):
    with pytest.raises(dpvar.InputError, match=message):
        town.districts(plan)


def test_a_shapefile_with_no_projection_takes_the_one_that_is_given(town, tmp_path):
    saved(HALVES.to_crs(3735), tmp_path / "p.shp")
    with zipfile.ZipFile(path := tmp_path / "p.zip", "w") as archive:
        for suffix in ("shp", "dbf"):
            archive.write(tmp_path / f"p.{suffix}", f"plan/p.{suffix}")
    with pytest.raises(dpvar.InputError, match=r"p.zip: .* nothing says what projection"):
        town.districts(path)
    assert town.districts(path, columns={"crs": "EPSG:3735"}).rows() == town.districts(HALVES).rows()


def test_many_plans_give_each_ones_own_summary(town, tmp_path):
    rng = np.random.default_rng(0)
    plans = pd.DataFrame({f"Plan {i}": rng.permutation(36) % 3 for i in range(12)}, BLOCKS["block"].tolist())
    groups = {"groups": [{"name": "all"}]}
    found = town.districts(plans, **groups)
    for name in plans:
        own = [
            row | {"cell": row["cell"] | {"plan": name}}
            for row in town.districts(plans[name], **groups).rows()
        ]
        assert [row for row in found.rows() if row["cell"]["plan"] == name] == own
    assert [one["plan"] for one in found.majorities] == list(plans)
    plans.assign(people=PEOPLE).to_csv(tmp_path / "plans.csv", index_label="geoid")
    with pytest.raises(dpvar.InputError, match="If it has a column for each plan, give a list of those"):
        town.districts(tmp_path / "plans.csv")
    assert (
        town.districts(tmp_path / "plans.csv", columns={"area": list(plans)}, **groups).rows() == found.rows()
    )


def test_inspect_drafts_a_release():
    found = dpvar.inspect(COUNTS)
    assert (found.total, found.spec["levels"]) == (PEOPLE.sum(), ["block"])


@pytest.mark.slow
def test_guernseys_blocks_give_the_same_districts_from_shapes_as_from_an_assignment(tmp_path):
    tiger = shared("data/boundaries/tl_2020_39059_tabblock10.zip")
    blocks = gpd.read_file(tiger)
    east, north = (blocks[name].astype(float) for name in ("INTPTLON10", "INTPTLAT10"))
    blocks["District"] = pd.qcut(east + 0.02 * np.sin(90 * north), 5, labels=False) + 1
    blocks[["GEOID10", "District"]].to_csv(tmp_path / "plan.csv", index=False)
    shapes = saved(
        blocks[["District", "geometry"]].dissolve("District").to_crs(3735), tmp_path / "plan.shp.zip"
    )
    release = {
        "levels": ["state", "county", "tract", "block_group", "block"],
        "attributes": [{"name": name} for name in ("hhgq", "voting_age", "hispanic", "race")],
        "mechanism": {"type": "independent", "noise": "geometric", "scale": 1, "domain": "listed"},
    }
    counts = shared("data/dp_guernsey_oh_ppmf_2010.csv.gz")
    county = dpvar.bootstrap({"release": release, "replicates": 25}, counts, tiger)
    expected = county.districts(tmp_path / "plan.csv").rows()
    assert county.districts(shapes).rows() == county.districts(shapes, blocks=tiger).rows() == expected
    tracts = county.query({"name": "q", "areas": shared("data/boundaries/guernsey_tract10.geojson")}).rows()
    own = county.query({"name": "q", "level": "tract"}).rows()
    assert [(row["value"], row["rmse"], row["flags"]) for row in tracts] == [
        (row["value"], row["rmse"], []) for row in own
    ]


@pytest.mark.slow
def test_the_bureaus_header_gives_the_interior_points():
    folder = shared("data/formats/pl_legacy_ri2018")
    release = dpvar.inspect(folder).spec | {"mechanism": RELEASE["mechanism"] | {"domain": "listed"}}
    circle = shapely.Point(-71.41, 41.8).buffer(0.004)
    job = {"release": release, "method": "closed_form", "queries": [{"name": "q", "areas": circle}]}
    header = pd.read_csv(next(folder.glob("*geo*")), sep="|", header=None, encoding="latin-1")
    blocks = header[header[2] == 750]
    inside = shapely.contains_xy(circle, blocks[93], blocks[92])
    assert dpvar.estimate(job, folder).rows()[0]["value"] == blocks[90][inside].sum() > 0
