import pytest

from checks.servers.infrastructure import eventually
from checks.servers.stack import Stack
from dpvar_service import examples


@pytest.mark.slow
def test_the_cap_on_queries_and_retention_follow_their_settings(tmp_path):
    with Stack(tmp_path, max_query_work=100_000, retention_days=3 / 86_400) as stack:
        stack.serve(workers=1)
        api, pinned = stack.api, stack.api.submit(examples.JOB)
        path = f"/v1/jobs/{pinned['id']}"
        api.expect(200, "PUT", f"{path}/pin")
        stack.wait_for_slots(1)
        assert api.ended(pinned)["expires_at"] is None
        passing = api.ended(api.submit(examples.JOB))
        assert passing["expires_at"] > passing["finished_at"]

        many = {"queries": [{"name": f"q{i}", "level": "town"} for i in range(20)]}
        assert "submit a job" in api.expect(422, "POST", f"{path}/queries", json=many)["detail"]

        eventually(
            lambda: not (stack.data / "arrays/releases" / passing["release_id"]).exists(), 30, "retention"
        )
        api.expect(404, "GET", f"/v1/jobs/{passing['id']}")
        assert not (stack.data / "arrays/jobs" / passing["id"]).exists()
        api.expect(200, "POST", f"{path}/queries", json=examples.QUERIES)
