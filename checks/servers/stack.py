"""dpvar as real processes: a server, and any number of workers."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from checks.servers.infrastructure import S3_ENVIRONMENT, eventually, free_port, listening

ROOT = Path(__file__).resolve().parents[2]
TOWNS = json.loads((ROOT / "examples/towns.json").read_text())
WAIT = {"Prefer": "wait=60"}
COMMON_LIMITS = {"max_rows": 40_000, "max_query_work": 1_000_000, "max_job_cpu_seconds": 50_000}


def environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DPVAR_", "AWS_"))}
    ours = {f"DPVAR_{name.upper()}": str(value) for name, value in settings.items()}
    return {**inherited, **S3_ENVIRONMENT, "DPVAR_CENSUS_URL": os.devnull, **ours}


def dpvar(*arguments, env=None):
    command = [sys.executable, "-m", "dpvar_service", *map(str, arguments)]
    return subprocess.run(command, env=env or environment(), capture_output=True, text=True, timeout=300)


class Client(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False)

    def expect(self, status, method, path, **options):
        reply = self.request(method, path, **options)
        assert reply.status_code == status, reply.text
        if status >= 400:
            assert reply.headers["content-type"] == "application/problem+json"
            assert reply.json()["status"] == status
        return reply.json() if "json" in reply.headers.get("content-type", "") else reply.content

    def submit(self, job, **headers):
        return self.expect(202, "POST", "/v1/jobs", json=job, headers=headers)

    def ended(self, job):
        for _ in range(2):
            job = self.expect(200, "GET", f"/v1/jobs/{job['id']}", headers=WAIT)
            if job["finished_at"]:
                return job
        raise AssertionError(f"the job does not end: {job}")

    def rows(self, job):
        job = self.ended(job)
        assert job["status"] == "succeeded", job
        return self.expect(200, "GET", f"/v1/jobs/{job['id']}/estimates?limit=100000")["estimates"]

    def run(self, job):
        return self.rows(self.submit(job))


class Stack:
    """With `faulty`, chunks have ten replicates each and `fault` works. `memory_bytes` is as `ulimit -v`."""

    def __init__(self, folder, *, faulty=False, memory_bytes=None, **settings):
        self._cap = ["prlimit", f"--as={memory_bytes}"] if memory_bytes else []
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data = Path(settings.pop("data_dir", folder / "data"))
        self.faults = folder / "faults"
        self.faults.mkdir(parents=True)
        self.env = {**environment(data_dir=self.data, **settings), "TEST_FAULTS": str(self.faults)}
        self._module = "checks.servers.faulty" if faulty else "dpvar_service"
        self._processes, self._clients = [], []
        self.api = self.client()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        for client in self._clients:
            client.close()
        for process in self._processes:
            self.kill(process)
        if kind is not None:
            print(self.log()[-5000:])

    def client(self, key=None):
        self._clients.append(Client(self.url, key))
        return self._clients[-1]

    def serve(self, workers=0):
        self.server = self.start("serve", "--port", self.port, "--workers", workers)
        eventually(lambda: listening(self.port) or self.server.poll() is not None, what="the server")
        assert self.server.poll() is None, self.log()
        return self.server

    def worker(self, concurrency=1):
        return self.start("worker", "--concurrency", concurrency)

    def wait_for_slots(self, count):
        # The first start after an install compiles the kernels.
        eventually(lambda: self.metric("dpvar_worker_slots") >= count, 240, f"{count} worker processes")

    def metric(self, name):
        lines = self.api.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def send(self, process, number):
        """To the process and all its children."""
        os.killpg(process.pid, number)

    def kill(self, process):
        with suppress(ProcessLookupError):
            self.send(process, signal.SIGKILL)
        process.wait()

    def fault(self, seed, do, at):
        """Jobs with this seed `do` that in the chunks that start `at` these replicates, or at "reduction"."""
        (self.faults / "draft").write_text(json.dumps({"do": do, "at": at}))
        (self.faults / "draft").rename(self.faults / str(seed))

    def struck(self, seed, count=1):
        """Waits for the fault to strike that many processes, and gives their ids."""
        eventually(lambda: len(list(self.faults.glob(f"{seed}.*"))) >= count, 120, "the fault")
        return [int(path.suffix[1:]) for path in self.faults.glob(f"{seed}.*")]

    def mend(self, seed):
        (self.faults / str(seed)).unlink()

    def runs(self, seed):
        """The first replicate of every chunk that was begun, repeats included."""
        lines = (self.faults / "runs").read_text().splitlines()
        return sorted(int(line.split()[1]) for line in lines if line.startswith(f"{seed} "))

    def log(self):
        return (self.folder / "log").read_text()

    def start(self, *arguments):
        command = [*self._cap, sys.executable, "-m", self._module, *map(str, arguments)]
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                command, cwd=ROOT, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        self._processes.append(process)
        return process
