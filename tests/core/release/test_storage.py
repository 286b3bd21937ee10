import json

import numpy as np
import pytest

from checks.releases import make_release, replicates_of
from dpvar.assembly import open_release
from dpvar.errors import InputError
from dpvar.release.storage import load_release, save_release
from dpvar.summary import summarize


def release(homes=(3, 9, 0)):
    mechanism = {"type": "preset", "name": "census-2020-pl94"}
    counts, attributes = [[4, 0], [9, 1], [0, 0]], {"hispanic": ["not_hispanic", "hispanic"]}
    return make_release(
        mechanism, counts, ["01/1", "01/2", "02/1"], None, attributes, {"housing_units": homes}
    )


def test_a_stored_release_gives_the_same_summary_and_replicates(tmp_path):
    save_release(release(), tmp_path)
    assert summarize(open_release(tmp_path)) == summarize(release())
    assert np.array_equal(replicates_of(open_release(tmp_path), 9)[2], replicates_of(release(), 9)[2])


def test_a_newer_format_is_refused(tmp_path):
    save_release(release(), tmp_path)
    head = tmp_path / "release.json"
    head.write_text(json.dumps(json.loads(head.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format 99.*Upgrade dpvar"):
        load_release(tmp_path)


def test_the_input_hash_covers_the_unit_counts():
    assert summarize(release()).input_hash != summarize(release((3, 9, 1))).input_hash
