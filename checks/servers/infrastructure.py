"""Real Redis, PostgreSQL and S3 servers, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psycopg
import pytest

from checks.shared import binary

# Dummy keys and no metadata service, so that a client never looks for real credentials.
S3_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60, what=None):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s waiting for {what or condition}"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class _Server:
    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(self.command(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(lambda: listening(self.port), what=type(self).__name__)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Redis(_Server):
    """It saves nothing, so a restart loses every message."""

    def command(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"
        program = binary("redis-server", "apt-get install redis-server")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


class TlsRedis(_Server):
    """Its certificate is for `address`, and is its own authority."""

    def __init__(self, folder, address="127.0.0.1"):
        super().__init__()
        self.certificate, self._key = folder / f"{self.port}.pem", folder / f"{self.port}.key"
        make = [binary("openssl", "apt-get install openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
        names = ["-subj", f"/CN=test {self.port}", "-addext", f"subjectAltName=IP:{address}"]
        subprocess.run(
            [*make, *names, "-keyout", self._key, "-out", self.certificate], check=True, capture_output=True
        )

    def command(self):
        self.url = f"rediss://127.0.0.1:{self.port}/0"
        program = binary("redis-server", "apt-get install redis-server")
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", self._key, "--tls-auth-clients", "no"]
        return [
            program,
            "--bind",
            "127.0.0.1",
            "--port",
            "0",
            "--tls-port",
            str(self.port),
            "--save",
            "",
            *files,
        ]


class S3(_Server):
    def command(self):
        self.url = f"http://127.0.0.1:{self.port}"
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)]

    def new_bucket(self):
        name = f"test-{secrets.token_hex(6)}"
        httpx.put(f"{self.url}/{name}", timeout=60, trust_env=False).raise_for_status()
        return f"s3://{name}/dpvar"


class Postgres:
    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.bin = (found[-1] if found else Path(binary("initdb", "apt-get install postgresql"))).parent
        self.port = free_port()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dpvar-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run(
            "initdb", "-D", "data", "-U", "dpvar", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        """As in a crash: the next start recovers from the log."""
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_database(self):
        server, name = f"postgresql://dpvar@127.0.0.1:{self.port}", f"test_{secrets.token_hex(6)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self.bin / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in S3_ENVIRONMENT.items():
            patch.setenv(name, value)
        yield server
