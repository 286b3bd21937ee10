"""The HTML report."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

from checks.jobs import CLAMPED, topdown
from checks.releases import make_release
from dpvar.studies.page import render_page
from tests.studies import SMALL, one, study

HOSTILE = '<script>$\\frac{"人口"&$</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)
        self.plots = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in self.links]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data}|"


def test_the_page_stands_alone_and_shows_users_text_as_text():
    mechanism = {**CLAMPED, "scale": None, "epsilon": 1, "neighbors": "bounded"}
    counts, attributes = np.arange(60).reshape(30, 2) ** 2, {"a": [f"{HOSTILE}1", f"{HOSTILE}2"]}
    truth = make_release(mechanism, counts, levels=[HOSTILE[:20]], attributes=attributes, name=HOSTILE)
    report = study(truth, {"name": HOSTILE, "level": HOSTILE[:20], "by": ["a"]}, budgets=[0.5, 2], **SMALL)
    page = Page(render_page(report))
    assert not page.tags & {"script", "link", "iframe", "object"}
    assert len(page.links) == 5
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    assert all(HOSTILE[:20] in "".join(plot.itertext()) for plot in page.plots)
    assert f"Accuracy study: {HOSTILE}|" in page.text
    assert "not private" in page.text
    assert "stands in for" not in page.text
    for budget in report.budgets:
        assert (
            f"epsilon {budget.budget:g}|auto, 90%|{one(budget.coverage, interval='auto').coverage:.3f}|"
            in page.text
        )


@pytest.mark.slow
def test_a_release_as_its_own_truth_is_labelled_even_where_no_row_varies():
    truth = make_release(topdown(["a"], invariants=[{"level": "place", "by": []}]), np.full((3, 2), 5))
    report = study(truth, {"level": "place"}, truth="release", **SMALL)
    assert report.truth == "release"
    assert report.budgets[0].coverage == []
    text = Page(render_page(report)).text
    assert re.search("not private.*The truth is a release, which stands in for", text)
    assert "the given scale|place|3|0|0|" in text
