"""The console's form, for a publisher's own table, and when things go wrong."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from playwright.sync_api import expect

from checks import node
from checks.console import button, check_screen, download, drop, field, job_shown, run, saved, table
from checks.servers.stack import ROOT
from checks.shared import binary, shared

pytestmark = pytest.mark.slow

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


def describe_laplace(page):
    page.get_by_label("Independent noise").check()
    page.get_by_label("Adds or removes one record").check()
    field(page, "Noise").select_option("laplace")
    field(page, "Budget, epsilon").fill("0.5")


def release_shown(page, server):
    job = server.api.get(f"/v1/jobs/{job_shown(page)}").json()
    return server.api.get(f"/v1/releases/{job['release_id']}").json()


def test_a_publisher_picks_the_count_column_and_gives_a_sensitivity(page, open_server, tmp_path):
    page.goto(open_server.url)
    counties = pd.read_csv(shared("data/us_county_2010.geo.csv.gz"), dtype=str)
    counties.drop(columns="name").to_csv(tmp_path / "counties.csv", index=False)
    drop(page, tmp_path / "counties.csv")
    field(page, "Count column").select_option("housing_units")
    expect(page.locator(".recognised")).to_contain_text(f"{counties['housing_units'].astype(int).sum():,}")
    describe_laplace(page)
    expect(page.get_by_role("group", name="Sensitivity")).to_contain_text("the more noise there is")
    page.get_by_label("Has several records").check()
    field(page, "L1 sensitivity").fill("3")
    check_screen(page, "publisher")
    run(page)
    assert table(page)[0]["Published"] == "22,135"
    assert release_shown(page, open_server)["measurements"][0]["variance"] == 2 * (3 / 0.5) ** 2


def test_choices_outlast_a_corrected_file_and_other_choices(page, open_server, tmp_path):
    text = "town,age,count\neast,adlt,12\neast,child,5\nwest,adlt,{}\nwest,adlt,1\n"
    page.goto(open_server.url)
    drop(page, saved(tmp_path, "counts.csv", text.format("<b>many</b>")))
    expect(page.get_by_role("alert")).to_contain_text('row 4, column "count"')
    expect(page.get_by_role("alert")).to_contain_text("<b>many</b>")
    check_screen(page, "bad-file")
    field(page, "Two rows for one count").select_option("add")
    page.get_by_label("Add a geography list").set_input_files(
        saved(tmp_path, "towns.csv", "town\neast\nwest\nnil\n")
    )
    drop(page, saved(tmp_path, "second.csv", text.format(30)))
    expect(page.get_by_text("48 counted in 3 towns")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    describe_laplace(page)
    page.get_by_label("Counts were kept non-negative").check()
    page.get_by_label("TopDown").check()
    page.get_by_label("Independent noise").check()
    expect(page.get_by_label("Counts were kept non-negative")).to_be_checked()
    field(page, "Noise").select_option("gaussian")
    expect(field(page, "Budget, rho")).to_have_value("")
    field(page, "Budget, rho").fill("2")
    page.get_by_label("Something else").check()
    assert json.loads(field(page, "The mechanism, as JSON").input_value())["rho"] == 2
    page.get_by_label("Independent noise").check()
    field(page, "Noise").select_option("laplace")
    page.get_by_label("Something else").check()
    shown = json.loads(field(page, "The mechanism, as JSON").input_value())
    assert (shown["epsilon"], shown["nonnegative"], "rho" in shown) == (0.5, True, False)

    page.get_by_text("Count only some categories").click()
    field(page, "Adlt").check()
    drop(page, saved(tmp_path, "third.csv", text.format(40).replace("adlt", "adult")))
    expect(page.get_by_text("58 counted in 3 towns")).to_be_visible()
    field(page, "adlt (not in this file)").click()
    field(page, "Adult").check()
    run(page)
    assert {row["Town"]: row["Published"] for row in table(page)} == {"east": "12", "nil": "0", "west": "41"}


def test_an_empty_folder_and_a_file_that_has_moved_are_not_outages(page, open_server, tmp_path):
    page.goto(open_server.url)
    drop(page, tmp_path)
    expect(page.get_by_role("alert")).to_contain_text("It holds no file")
    drop(page, file := saved(tmp_path, "counts.csv", "town,count\neast,12\nwest,30\n"))
    describe_laplace(page)
    file.unlink()
    run(page)
    expect(page.get_by_role("alert")).to_contain_text('"counts.csv" has been moved')
    expect(page.get_by_text("not answering")).to_have_count(0)


def test_a_refusal_marks_its_field_until_it_is_mended(page, open_server):
    page.goto(open_server.url)
    button(page, "Try synthetic data").click()
    within = field(page, "Only in").first
    for wrong, message in (("Nowhere", "No place in this table"), ("Vale/Nowhere", "Vale/Nowhere")):
        within.fill(wrong)
        run(page)
        expect(page.get_by_role("alert")).to_contain_text("Question 1, “Only in”")
        expect(page.get_by_role("alert")).to_contain_text(message)
        expect(page.locator("main")).not_to_contain_text("queries[")
        expect(within).to_have_attribute("aria-invalid", "true")
        expect(within).to_be_focused()
    check_screen(page, "refusal")
    within.fill("vale")
    expect(page.get_by_role("alert")).to_have_count(0)
    field(page, "Budget, epsilon").fill("-1")
    run(page)
    expect(field(page, "Budget, epsilon")).to_have_attribute("aria-invalid", "true")
    field(page, "Budget, epsilon").fill("1")
    run(page)
    assert [row["Town"] for row in table(page)] == ["Vale/Millbrook", "Vale/Oakley", "Vale/Wrenfield"]


def test_labels_stay_text_on_the_page_and_in_the_code_that_it_shows(page, open_server, tmp_path):
    binary("jq", "apt-get install jq curl")
    name, odd = """it's "$(touch ran)"; a,b.csv""", "'; touch ran; ' $& \\"
    rows = pd.DataFrame(
        {"town": ["<i>", "<i>", "b", "b"], "kind": [MARKUP, odd] * 2, "count": [40, 50, 60, 70]}
    )
    rows.to_csv(tmp_path / name, index=False)
    page.goto(open_server.url)
    drop(page, tmp_path / name)
    describe_laplace(page)
    page.get_by_role("group", name="Split by").get_by_label("Kind").check()
    field(page, "Name").fill(MARKUP)
    run(page, seed=903)
    assert {(row["Town"], row["Kind"]) for row in table(page)} == set(
        zip(rows["town"], rows["kind"], strict=True)
    )
    expect(page.get_by_role("heading", level=1, name=name)).to_be_visible()
    expect(page.get_by_role("img", name="Histogram")).to_be_visible()
    assert page.locator("main script, main img, main i").count() == 0
    assert release_shown(page, open_server)["measurements"][0]["variance"] == 2 / 0.5**2

    page.get_by_text("Do this from code").click()
    code = page.get_by_role("region", name="Code")
    expect(code).not_to_contain_text("a,b.csv")
    page.get_by_label("Upload my files again").check()
    check_screen(page, "code")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "sdk/python")}
    python = code.text_content() + "print(list(frame['variance']))"
    variances = [row["variance"] for row in open_server.api.rows({"id": job_shown(page)})]
    assert json.loads(node.run(sys.executable, "-c", python, cwd=tmp_path, env=environment)) == variances
    button(page, "curl").click()
    node.run("sh", "-c", code.text_content(), cwd=tmp_path)
    assert (tmp_path / "estimates.csv").read_bytes() == download(page, "CSV").read_bytes()
    assert not (tmp_path / "ran").exists()

    def failure():
        done = subprocess.run(
            ["sh", "-c", code.text_content()], cwd=tmp_path, capture_output=True, timeout=60
        )
        assert done.returncode != 0
        assert not (tmp_path / "estimates.csv").exists()
        return done.stderr

    (tmp_path / "estimates.csv").unlink()
    open_server.fault(903, "raise", [0])
    assert b"The job did not succeed" in failure()
    open_server.mend(903)
    (tmp_path / name).write_text("town,kind,count\nb,c,many\n")
    assert b"many" in failure()
