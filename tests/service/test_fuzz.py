"""schemathesis against the committed document: no 500, and no reply that the document does not allow."""

import subprocess
import sys

import pytest

from checks.servers.stack import ROOT, Stack, dpvar
from dpvar_service import examples

pytestmark = pytest.mark.slow

# Whether a body is accepted also depends on rules that no schema can state, so acceptance is not checked.
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


def test_no_server_error_and_no_departure_from_the_document(tmp_path):
    with Stack(tmp_path, requests_per_second=10_000, max_job_cpu_seconds=1, max_wait_seconds=1) as stack:
        key = dpvar("keys", "create", env=stack.env).stdout.strip()
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        api = stack.client(key)
        job = api.ended(api.submit(examples.JOB))
        api.expect(200, "PUT", f"/v1/jobs/{job['id']}/pin")
        api.expect(200, "PUT", "/v1/publications/towns", json={"job_id": job["id"]})
        ids = f'"path.job_id" = "{job["id"]}"\n"path.release_id" = "{job["release_id"]}"\n'
        # Unpinning gets another id, so that the job is still there for every other operation.
        unpin = (
            '[[operations]]\ninclude-operation-id = "unpin_job"\nparameters = { "path.job_id" = "none" }\n'
        )
        keep = unpin.replace("unpin_job", "delete_publication").replace("job_id", "name")
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n{ids}"path.name" = "towns"\n\n{unpin}{keep}'
        )
        options = {
            "--url": stack.url,
            "--header": f"Authorization: Bearer {key}",
            "--checks": ",".join(CHECKS),
            "--phases": "examples,fuzzing",
            "--seed": "1",
            "--max-examples": "25",
            "--suppress-health-check": "all",
            "--generation-database": "none",
        }
        command = [sys.executable, "-m", "schemathesis.cli", "run", ROOT / "openapi/openapi.json"]
        command += [word for option in options.items() for word in option]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
        assert stack.log().count('"event": "request"') > 300
        assert "request failed" not in stack.log()
        assert api.rows(job)
