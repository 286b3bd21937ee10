"""The Dockerfile's own steps, run outside a container: its files, its install and its command."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from checks.servers.infrastructure import eventually, free_port, listening
from checks.servers.stack import ROOT, TOWNS, Client

pytestmark = pytest.mark.slow

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


def test_the_images_install_serves_a_job_outside_the_checkout():
    with tempfile.TemporaryDirectory() as folder:
        source, port = Path(folder, "src"), free_port()
        source.mkdir()

        def moved(text):
            return text.replace("/opt/dpvar", f"{folder}/opt").replace("=/data", f"={folder}/data")

        for *names, target in (line.split() for line in instructions("COPY") if "--from" not in line):
            for name in names:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / target)
        for step in instructions("RUN"):
            if "/opt/dpvar" in step:
                command = shlex.split(moved(step))
                subprocess.run(
                    [sys.executable if command[0] == "python" else command[0], *command[1:]],
                    cwd=source,
                    check=True,
                )
        shutil.rmtree(source)

        (settings,) = instructions("ENV")
        env = dict(pair.split("=", 1) for pair in moved(settings).replace("$PATH", os.defpath).split())
        entry, arguments = (json.loads(instructions(name)[0]) for name in ("ENTRYPOINT", "CMD"))
        key = subprocess.check_output([*entry, "keys", "create"], env=env, cwd=folder, text=True).strip()
        serve = [*entry, *arguments, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
        with (
            subprocess.Popen(serve, env=env, cwd=folder) as server,
            Client(f"http://127.0.0.1:{port}", key) as api,
        ):
            try:
                eventually(lambda: listening(port))
                eventually(lambda: api.get("/readyz").is_success, 300)
                assert len(api.run(TOWNS)) == 26
            finally:
                server.terminate()
        assert server.returncode == 0
