import pytest

import dpvar
from checks.jobs import GAUSSIAN


@pytest.mark.parametrize("name", ["x.html", "x.csv"])
def test_a_file_that_cannot_be_written_is_named(tmp_path, name):
    release = {"levels": ["town"], "mechanism": GAUSSIAN, "counts": [{"town": "a", "count": 5}]}
    rows = dpvar.estimate({"release": release, "method": "closed_form"})
    with pytest.raises(FileNotFoundError, match=r"There is no folder .*absent\. Make it") as failure:
        rows.write(tmp_path / "absent" / name)
    assert failure.value.filename == str(tmp_path / "absent" / name)
    (tmp_path / name).mkdir()
    with pytest.raises(IsADirectoryError) as failure:
        rows.write(tmp_path / name)
    assert failure.value.filename == str(tmp_path / name)
