"""Pools, through a real server, with a route whose work the test controls."""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import anyio
import httpx
import pytest

from checks.servers.infrastructure import eventually
from checks.servers.inside import inside
from dpvar.effort import check_memory, checkpoint
from dpvar.read.formats.json_text import parse_json
from dpvar.write import xlsx
from dpvar_service.work import pools, streams, visits
from dpvar_service.work.lanes import Lane
from dpvar_service.work.streams import Stream
from tests.service.test_damage import JOB, QUERIES, RELEASE


@pytest.fixture
def server(tmp_path):
    with inside(tmp_path, max_request_memory_bytes=10**8) as server:
        server.works, server.running, server.gate = {}, [], threading.Event()

        def spin():
            """Notes that it runs only once it is certain to be in the long lane."""
            began = time.thread_time()
            while time.thread_time() < began + 0.06:
                checkpoint()
            checkpoint()
            server.running.append(1)
            try:
                while not server.gate.wait(0.005):
                    checkpoint()
            finally:
                server.running.pop()

        async def work(name: str, caller: str):
            return await server.context.queries.run(caller, server.works[name])

        server.works |= {"long": spin, "quick": lambda: "answered"}
        server.app.add_api_route("/work/{name}/{caller}", work)
        yield server
        server.gate.set()


@contextmanager
def unread(server, path):
    """A caller who reads nothing, and hangs up at the end of the block."""
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        yield connection


def test_a_flood_of_long_work_holds_one_place_and_keeps_no_one_waiting(server):
    with ThreadPoolExecutor(6) as callers:
        flood = [callers.submit(server.api.get, "/work/long/flood") for _ in range(5)]
        eventually(lambda: server.running)
        assert server.api.get("/work/quick/flood").json() == "answered"
        assert len(server.running) == 1
        other = callers.submit(server.api.get, "/work/long/other")
        eventually(lambda: len(server.running) == 2)
        assert server.api.get("/work/quick/third").json() == "answered"
        server.gate.set()
        assert {reply.result().status_code for reply in (*flood, other)} == {200}


def test_work_stops_and_leaves_the_line_when_its_caller_hangs_up(server):
    pool = server.context.queries
    with ExitStack() as callers:
        for _ in range(64):
            callers.enter_context(unread(server, "/work/long/flood"))
        eventually(lambda: server.running and pool._inside["flood"] == 64)
        assert server.api.expect(429, "GET", "/work/quick/flood")
    eventually(lambda: not server.running and not pool._inside)


def test_callers_take_turns_in_a_lane():
    lane, served = Lane(1, each=1), []

    async def ask(caller):
        await lane.enter(caller)
        await anyio.wait_all_tasks_blocked()
        served.append(caller)
        lane.leave(caller)

    async def main():
        async with anyio.create_task_group() as group:
            for caller in "aaaabbc":
                group.start_soon(ask, caller)

    anyio.run(main)
    assert "".join(served) == "abcabaa"


def test_a_lane_keeps_nothing_of_those_who_gave_up_waiting():
    lane = Lane(1, each=1)

    async def main():
        await lane.enter("a")
        async with anyio.create_task_group() as group:
            for caller in "abb":
                group.start_soon(lane.enter, caller)
            await anyio.wait_all_tasks_blocked()
            assert (lane.waiting, lane.try_enter("c")) == (3, False)
            group.cancel_scope.cancel()
        lane.leave("a")
        assert not lane._shares
        assert [lane.try_enter(caller) for caller in "bc"] == [True, False]

    anyio.run(main)


def test_light_work_runs_one_piece_at_a_time_whoever_asks(server, monkeypatch):
    def held():
        server.running.append(1)
        server.gate.wait(30)
        together = len(server.running)
        server.running.pop()
        return together

    monkeypatch.setattr(pools, "LIGHT_SECONDS", 60)
    server.works["held"] = held
    with ThreadPoolExecutor(4) as callers:
        replies = [callers.submit(server.api.get, f"/work/held/{caller}") for caller in "aabc"]
        eventually(lambda: server.running and server.context.queries.starting.waiting == 3)
        server.gate.set()
        assert [reply.result().json() for reply in replies] == [1, 1, 1, 1]


def test_work_that_is_stuck_loses_its_head_start(server):
    server.works["stuck"] = lambda: server.running.append(1) or server.gate.wait()
    with unread(server, "/work/stuck/a"):
        eventually(lambda: server.running)
        assert server.api.get("/work/quick/b").json() == "answered"
        server.gate.set()
    eventually(lambda: not server.context.queries._inside)
    assert not server.context.queries.starting._shares


def test_no_way_is_given_to_a_request_that_cannot_start(server, monkeypatch):
    def long():
        visits.current.get().cpu_seconds = 1
        server.running.append(visits.current.get())
        server.gate.wait()

    monkeypatch.setattr(visits, "_FRESH_SECONDS", 60)
    server.works["held"] = long
    with ExitStack() as callers:
        for _ in range(3):
            callers.enter_context(unread(server, "/work/held/a"))
        eventually(lambda: len(server.running) == 2 and server.context.queries._quick.waiting)
        assert not server.running[0].others_hurry()
        server.works["light"] = server.gate.wait
        callers.enter_context(unread(server, "/work/light/b"))
        eventually(server.running[0].others_hurry)


def test_work_that_is_too_large_or_too_long_is_refused(server):
    server.context.queries.cpu_seconds = 0.02
    server.works["priced"] = lambda: check_memory(2e9, "queries", "these", "Ask for less.")
    server.works["unpriced"] = lambda: bytearray(2**60)
    for name, words in (("priced", "2.0 GB"), ("unpriced", "too little memory"), ("long", "stopped after")):
        assert words in server.api.expect(422, "GET", f"/work/{name}/a")["detail"]


def test_reading_a_long_body_can_be_stopped(server):
    server.context.queries.cpu_seconds = 0.02
    body = b"[%b0]" % (b"0," * 10**6)
    server.works["reading"] = lambda: len(parse_json(body, "body"))
    assert "stopped after" in server.api.expect(422, "GET", "/work/reading/a")["detail"]


def test_requests_that_would_together_take_too_much_memory_are_put_off(server):
    def large():
        check_memory(9e7, "queries", "these", "Ask for less.")
        server.running.append(1)
        server.gate.wait(30)

    server.works["large"] = large
    with unread(server, "/work/large/a"), unread(server, "/work/large/b"):
        eventually(lambda: len(server.running) == 2)
        assert "memory" in server.api.expect(429, "GET", "/work/large/c")["detail"]
        server.gate.set()
    eventually(lambda: server.api.get("/work/large/c").is_success)


def test_a_stream_is_made_only_as_it_is_read_and_ends_with_its_caller(server, monkeypatch):
    made, ended = itertools.count(), []

    def endless():
        try:
            for _ in made:
                yield bytes(2**18)
        finally:
            ended.append(1)

    server.works["endless"] = lambda: Stream(endless(), "text/plain")
    with ExitStack() as callers:
        for _ in range(8):
            assert callers.enter_context(unread(server, "/work/endless/a")).recv(12) == b"HTTP/1.1 200"
        assert "large replies" in server.api.expect(429, "GET", "/work/endless/a")["detail"]
        assert server.api.get("/work/quick/a").json() == "answered"
        assert next(made) < 9 * 64
    eventually(lambda: len(ended) == 9)
    monkeypatch.setattr(streams, "_PATIENCE_SECONDS", 0.1)
    with unread(server, "/work/endless/a"):
        eventually(lambda: len(ended) == 10)


def test_a_stream_that_fails_is_an_error_if_early_and_a_broken_connection_if_late(server):
    def failing(size):
        yield bytes(size)
        raise OSError(28, "No space left on device")

    server.works["early"] = lambda: Stream(failing(100), "text/plain")
    server.works["late"] = lambda: Stream(failing(2**21), "text/plain")
    server.api.expect(507, "GET", "/work/early/a")
    with pytest.raises(httpx.RemoteProtocolError):
        server.api.get("/work/late/a")


def test_row_replicates_are_streamed_whole(server):
    job = server.run({"release": RELEASE, **JOB, "replicates": 30, "keep_replicates": True})
    reply = server.api.post(f"/v1/jobs/{job['id']}/row-replicates", json=QUERIES)
    assert reply.headers["transfer-encoding"] == "chunked"
    numbers = [int(line.split(",")[-2]) for line in reply.text.splitlines()[1:]]
    assert numbers == list(range(31)) * len(RELEASE["counts"])


def test_an_abandoned_workbook_stops_and_leaves_no_files(server, monkeypatch, tmp_path):
    job, rows, write = server.run({"release": RELEASE, **JOB}), set(), xlsx._rows

    def held(batch, first, *style):
        rows.add(first + len(batch))
        server.gate.wait(30)
        return write(batch, first, *style)

    monkeypatch.setattr(xlsx, "_rows", held)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with unread(server, f"/v1/jobs/{job['id']}/estimates?format=xlsx"):
        eventually(lambda: rows)
        assert list(tmp_path.glob("dpvar-*"))
    server.api.get("/healthz")
    server.gate.set()
    eventually(lambda: not server.context.downloads._inside and not list(tmp_path.glob("dpvar-*")))
    assert max(rows) < len(RELEASE["counts"]) / 2
