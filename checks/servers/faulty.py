"""The `dpvar` command, with faults that a test switches on by writing files. See `Stack.fault`.

Spawned workers import this module again as their main one, so they get the same patches.
"""

import ctypes
import json
import os
import signal
import time
from pathlib import Path

from celery import Celery

from dpvar.jobs.bootstrap import BootstrapJob
from dpvar_service.cli import main
from dpvar_worker import kinds, runner

COUNT = 8675309
FAULTS = Path(os.environ["TEST_FAULTS"])


def strike(seed, step, pulse):
    switch = FAULTS / str(seed)
    try:
        fault = json.loads(switch.read_text())
    except FileNotFoundError:
        return
    if step not in fault["at"]:
        return
    (FAULTS / f"{seed}.{os.getpid()}").touch()
    match fault["do"]:
        case "hold":
            while switch.exists():
                pulse(0)
                time.sleep(0.02)
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(3600)
        case "hang holding the interpreter":
            ctypes.PyDLL(None).sleep(3600)
        case "raise":
            raise ZeroDivisionError(f"a message with the count {COUNT}")


class Faulty:
    def __init__(self, computation, seed):
        self.chunks, self._computation, self._seed = computation.chunks, computation, seed

    def run_chunk(self, replicates, path, pulse):
        with (FAULTS / "runs").open("a") as runs:
            runs.write(f"{self._seed} {replicates.start}\n")
        strike(self._seed, replicates.start, pulse)
        return self._computation.run_chunk(replicates, path, pulse)

    def reduce(self, chunks, folder, pulse):
        outcome = self._computation.reduce(chunks, folder, pulse)
        strike(self._seed, "reduction", pulse)
        return outcome


def tens(_, replicates):
    return [replicates[i : i + 10] for i in range(0, len(replicates), 10)]


def send_task(*arguments, send=Celery.send_task, **options):
    if (FAULTS / "twice").exists():
        send(*arguments, **options)
        (FAULTS / "twice.sent").touch()
    return send(*arguments, **options)


plan = kinds.PLANNERS[kinds.ESTIMATE]
kinds.PLANNERS[kinds.ESTIMATE] = lambda spec, *rest: Faulty(plan(spec, *rest), spec["seed"])
BootstrapJob.chunks = tens
runner.LONGEST_CHUNK_SECONDS = float("inf")
Celery.send_task = send_task

if __name__ == "__main__":
    main()
