"""Prometheus metrics. They are sums over all tenants, and name none of them."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dpvar.version import __version__
from dpvar_store.errors import StoreError
from dpvar_store.records import Status
from dpvar_store.store import Store


class Metrics:
    def __init__(self, store: Store) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(_Records(store))
        self._requests = Histogram(
            "dpvar_http_request_duration_seconds",
            "Time to answer a request.",
            ("method", "route", "status"),
            registry=self._registry,
            buckets=(0.005, 0.025, 0.1, 0.25, 1, 5, 30, 120),
        )

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).observe(seconds)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _Records(Collector):
    """Read from the database at each scrape, so workers need no endpoint and every server says the same."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            load, totals = self._store.workers.load(__version__), self._store.workers.totals()
        except StoreError:
            yield GaugeMetricFamily("dpvar_database_up", "Whether the database answers.", 0)
            return
        yield GaugeMetricFamily("dpvar_database_up", "Whether the database answers.", 1)
        jobs = GaugeMetricFamily("dpvar_jobs", "Stored jobs.", labels=["status"])
        for status in get_args(Status):
            jobs.add_metric([status], totals.jobs.get(status, 0))
        yield jobs
        for name, about, value in (
            ("tasks_ready", "Chunks and reductions that wait for a worker.", load.ready),
            ("tasks_running", "Chunks and reductions that are leased.", load.leased),
            ("worker_slots", "Worker processes that are alive.", load.slots),
            ("task_retries", "Failed attempts that were retried, over all stored jobs.", totals.retries),
            ("stored_bytes", "Size of all releases and jobs.", totals.stored_bytes),
            (
                "longest_wait_seconds",
                "Age of the oldest job that has not started.",
                totals.longest_wait_seconds,
            ),
        ):
            yield GaugeMetricFamily(f"dpvar_{name}", about, value)
