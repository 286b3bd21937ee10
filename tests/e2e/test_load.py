import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from checks.servers.stack import Stack
from dpvar_service import examples

pytestmark = pytest.mark.slow


def test_five_hundred_jobs_from_twenty_clients_end_once_and_leak_nothing(tmp_path):
    def client(api):
        return [
            api.ended(job)
            for job in [api.submit({**examples.JOB, "keep_replicates": False}) for _ in range(5)]
        ]

    with Stack(tmp_path) as stack, ThreadPoolExecutor(20) as pool:
        server = psutil.Process(stack.serve(workers=2).pid)
        stack.wait_for_slots(2)
        clients, jobs, descriptors = [stack.client() for _ in range(20)], [], []
        for _ in range(5):
            jobs += [job for some in pool.map(client, clients) for job in some]
            descriptors.append(sum(process.num_fds() for process in (server, *server.children())))
        server.terminate()
        stack.server.wait(30)
        events = [json.loads(line) for line in stack.log().splitlines()]
    assert {(job["status"], job["retries"]) for job in jobs} == {("succeeded", 0)}
    for task in ("chunk", "reduction"):
        ended = [
            event["job_id"] for event in events if event["event"] == "task ended" and event["task"] == task
        ]
        assert sorted(ended) == sorted(job["id"] for job in jobs)
    assert len(jobs) == 500
    # Pools of connections may still be growing, but one descriptor for each job would be 400.
    assert descriptors[-1] - descriptors[0] < 80
    assert list((stack.data / "arrays/scratch").iterdir()) == []
