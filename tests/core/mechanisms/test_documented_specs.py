import json
import re
from pathlib import Path

import numpy as np
import pytest

from checks.releases import make_release, replicates_of

PAGE = (Path(__file__).parents[3] / "docs" / "mechanisms.md").read_text()
SPECS = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)]


@pytest.mark.parametrize("kind", ["independent", "matrix", "topdown"])
def test_the_manuals_spec_runs(kind):
    (spec,) = [spec for spec in SPECS if spec["type"] == kind]
    attributes = {"housing": ["household", "nursing"], "age": ["0-17", "18-64", "65+"]}
    counts = np.tile([[300, 900, 200], [0, 95, 120]], (4, 1, 1))
    release = make_release(
        spec, counts, ["1/1", "1/2", "2/1", "2/2"], None, attributes, {"housing_units": [500] * 4}
    )
    assert replicates_of(release, 200)[2][..., 0].mean() == pytest.approx(300, abs=5)
