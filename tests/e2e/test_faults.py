"""Each fault strikes in the middle of a job, which must then end with the numbers of an undisturbed run.

Leases keep their default length, so the times are those that an operator would see.
"""

import itertools
import os
import signal
import time

import psutil
import pytest
import redis

import dpvar
from checks.servers.infrastructure import Postgres, Redis, eventually
from checks.servers.stack import TOWNS, Stack

pytestmark = pytest.mark.slow

SEEDS = itertools.count(100)
ALL_CHUNKS = list(range(0, 100, 10))


class Held:
    """A job that is stuck at `at` in so many workers, until it is let go."""

    def __init__(self, stack, at=(30, 40), workers=2):
        self.stack, self.seed = stack, next(SEEDS)
        self.spec = {**TOWNS, "replicates": 100, "seed": self.seed}
        self.expected = dpvar.estimate(self.spec).rows()
        stack.fault(self.seed, "hold", list(at))
        self.job = stack.api.submit(self.spec)
        self.pids = stack.struck(self.seed, workers)
        assert self.status()["status"] == "running"

    def status(self):
        return self.stack.api.expect(200, "GET", f"/v1/jobs/{self.job['id']}")

    def let_go(self):
        self.stack.mend(self.seed)

    def check_ends_undisturbed(self):
        began = time.monotonic()
        assert self.stack.api.rows(self.job) == self.expected
        assert time.monotonic() - began < 30
        assert self.status()["progress"]["done"] == 100


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Redis() as broker, Postgres() as database:
        folder = tmp_path_factory.mktemp("faults")
        with Stack(folder, faulty=True, broker_url=broker.url, database_url=database.new_database()) as stack:
            stack.redis, stack.postgres, stack.workers = broker, database, []
            stack.serve()
            yield stack


@pytest.fixture
def stack(running):
    running.workers = [worker for worker in running.workers if worker.poll() is None]
    running.workers += [running.worker() for _ in range(2 - len(running.workers))]
    running.wait_for_slots(2)
    start = len(running.log())
    yield running
    print(running.log()[start:][-6000:])


def owner(stack, pid):
    return next(worker for worker in stack.workers if worker.pid == os.getpgid(pid))


def test_a_killed_worker(stack):
    held = Held(stack)
    stack.kill(owner(stack, held.pids[0]))
    held.let_go()
    held.check_ends_undisturbed()
    assert held.status()["retries"] == 1
    assert len(stack.runs(held.seed)) == 11


def test_all_workers_killed(stack):
    held = Held(stack)
    for worker in stack.workers:
        stack.kill(worker)
    held.let_go()
    assert "workers" in eventually(lambda: stack.api.get("/readyz").json().get("detail"))
    stack.workers = [stack.worker(), stack.worker()]
    held.check_ends_undisturbed()
    assert held.status()["retries"] == 2


def test_a_killed_api(stack):
    held = Held(stack)
    stack.kill(stack.server)
    held.let_go()
    stack.serve()
    held.check_ends_undisturbed()
    assert stack.runs(held.seed) == ALL_CHUNKS


@pytest.mark.parametrize("at", [30, "reduction"])
def test_a_worker_that_resumes_after_its_lease_changes_nothing(stack, at):
    held = Held(stack, at=[at], workers=1)
    paused = owner(stack, held.pids[0])
    stack.send(paused, signal.SIGSTOP)
    held.let_go()
    held.check_ends_undisturbed()
    folder = stack.data / "arrays/jobs" / held.job["id"]
    before = held.status(), {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    ended = stack.log().count(held.job["id"] + '"') - stack.log().count('"request"')
    stack.send(paused, signal.SIGCONT)
    eventually(lambda: stack.log().count(held.job["id"] + '"') - stack.log().count('"request"') > ended)
    assert (
        held.status(),
        {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()},
    ) == before


def test_a_kill_during_the_reduction(stack):
    held = Held(stack, at=["reduction"], workers=1)
    os.kill(held.pids[0], signal.SIGKILL)
    held.let_go()
    stack.api.expect(409, "GET", f"/v1/jobs/{held.job['id']}/estimates")
    held.check_ends_undisturbed()
    assert stack.runs(held.seed) == ALL_CHUNKS


@pytest.mark.parametrize("how", ["killed", "frozen"])
def test_redis_away(stack, how):
    held = Held(stack)
    stack.redis.kill() if how == "killed" else stack.redis.process.send_signal(signal.SIGSTOP)
    held.let_go()
    assert "broker" in stack.api.expect(503, "GET", "/readyz")["detail"]
    stack.api.expect(200, "GET", "/readyz?only=database&only=storage")
    accepted = stack.api.submit(held.spec)
    time.sleep(12)
    assert not held.status()["finished_at"]
    stack.redis.start() if how == "killed" else stack.redis.process.send_signal(signal.SIGCONT)
    held.check_ends_undisturbed()
    assert stack.api.rows(accepted) == held.expected


def test_redis_flushed(stack):
    held = Held(stack)
    with redis.Redis.from_url(stack.redis.url) as client:
        eventually(lambda: client.keys("dpvar.*"), what="a waiting prompt")
        held.let_go()
        for _ in range(50):
            client.flushall()
            time.sleep(0.01)
    held.check_ends_undisturbed()


def test_postgres_restarted(stack):
    held = Held(stack)
    stack.postgres.stop()
    held.let_go()
    reply = stack.api.get(f"/v1/jobs/{held.job['id']}")
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "2")
    assert "database" in stack.api.expect(503, "GET", "/readyz")["detail"]
    stack.api.expect(200, "GET", "/healthz")
    assert stack.metric("dpvar_database_up") == 0
    time.sleep(3)
    stack.postgres.start()
    held.check_ends_undisturbed()


def test_every_message_delivered_twice(stack):
    (stack.faults / "twice").touch()
    held = Held(stack)
    held.let_go()
    held.check_ends_undisturbed()
    (stack.faults / "twice").unlink()
    assert (stack.faults / "twice.sent").exists()
    assert stack.runs(held.seed) == ALL_CHUNKS


def test_a_worker_that_is_asked_to_stop_finishes_its_chunk(stack):
    held = Held(stack)
    leaving = owner(stack, held.pids[0])
    leaving.terminate()
    eventually(lambda: stack.metric("dpvar_worker_slots") == 1)
    held.let_go()
    assert leaving.wait(30) == 0
    held.check_ends_undisturbed()
    assert stack.runs(held.seed) == ALL_CHUNKS


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_embedded_server_killed_or_stopped(tmp_path, number):
    with Stack(tmp_path, faulty=True) as stack:
        server = stack.serve(workers=2)
        held = Held(stack)
        children = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(number)
        assert server.wait(30) == (0 if number == signal.SIGTERM else -number)
        eventually(lambda: not any(map(alive, children)), 10, "the server's children to end")
        held.let_go()
        stack.serve(workers=1)
        held.check_ends_undisturbed()
        assert held.status()["retries"] == (0 if number == signal.SIGTERM else 2)


def test_an_embedded_worker_killed_idle_and_then_beside_a_busy_one(tmp_path):
    with Stack(tmp_path, faulty=True) as stack:
        server = psutil.Process(stack.serve(workers=2).pid)
        stack.wait_for_slots(2)
        next(child for child in server.children() if "spawn_main" in child.cmdline()[-2]).kill()
        held = Held(stack)
        os.kill(held.pids[0], signal.SIGKILL)
        held.let_go()
        held.check_ends_undisturbed()
        assert (held.status()["retries"], psutil.Process(held.pids[1]).is_running()) == (1, True)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
