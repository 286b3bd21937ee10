"""Showing how far a job has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from dpvar_client.types import Job

Progress: TypeAlias = bool | Callable[[Job], object] | None
"""A bar always (True), never (False) or in terminals and notebooks (None); or a function of the job."""


@contextmanager
def reporter(progress: Progress) -> Iterator[Callable[[Job], object]]:
    if callable(progress) or progress is False:
        yield progress or (lambda job: None)
        return
    from tqdm.auto import tqdm  # Here, since it looks for a notebook as it loads.

    hidden = False if progress or _in_notebook() else None
    with tqdm(unit=" replicates", disable=hidden) as bar:

        def report(job: Job) -> None:
            step = job["progress"]["step"]
            counts = step or job["progress"]
            bar.total, bar.unit = counts["total"], "" if step else " replicates"
            bar.update(counts["done"] - bar.n)
            bar.set_description(step["name"] if step else job["status"])

        yield report


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules
