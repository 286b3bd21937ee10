"""A server that has no keys yet is for its own machine alone."""

import re
import shlex
import socket

import pytest

from checks.servers.infrastructure import eventually, listening
from checks.servers.inside import inside
from checks.servers.stack import ROOT, Stack, dpvar

PROXIED = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "CF-Connecting-IP")


def status_in_http_1_0(port, header=""):
    """What nginx sends when it is given nothing but `proxy_pass`."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"GET /v1/jobs HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n{header}\r\n".encode())
        return int(connection.recv(100).split()[1])


def test_what_a_proxy_forwards_is_refused_until_there_are_keys(tmp_path):
    with inside(tmp_path) as server:
        assert server.api.expect(200, "GET", "/v1/jobs")["tenant"] == "default"
        for name in PROXIED:
            refusal = server.api.expect(403, "GET", "/v1/jobs", headers={name: "127.0.0.1"})
            assert "dpvar keys create" in refusal["detail"]
        assert status_in_http_1_0(server.port) == 403

        made = dpvar("keys", "create", "--data-dir", tmp_path)
        assert re.search("tenant default shares its releases and jobs.*--tenant", made.stderr)
        key = made.stdout.strip()
        server.client(key).expect(200, "GET", "/v1/jobs", headers=dict.fromkeys(PROXIED, "127.0.0.1"))
        assert status_in_http_1_0(server.port, f"Authorization: Bearer {key}\r\n") == 200


@pytest.mark.slow
def test_the_systemd_units_command_lets_nobody_in_before_there_is_a_key(tmp_path):
    unit = (ROOT / "deploy/systemd/dpvar-api.service").read_text()
    arguments = shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1])[1:]
    with Stack(tmp_path) as stack:
        stack.start(*arguments, "--port", stack.port, "--workers", 0)
        eventually(lambda: listening(stack.port))
        stack.api.expect(401, "GET", "/v1/jobs")
        stack.client(dpvar("keys", "create", env=stack.env).stdout.strip()).expect(200, "GET", "/v1/jobs")
