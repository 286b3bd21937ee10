"""dpvar inside the test's process, where jobs run when the test says so."""

import threading
from contextlib import ExitStack, closing, contextmanager

import structlog
import uvicorn

from checks.servers.infrastructure import eventually, free_port
from checks.servers.stack import Client
from dpvar_service.app import create_app
from dpvar_service.context import Context
from dpvar_service.settings import ServiceSettings
from dpvar_store.store import Store
from dpvar_worker.embedded import EmbeddedPool
from dpvar_worker.runner import Runner


class Inside:
    def __init__(self, stack, settings):
        if not structlog.is_configured():  # Its default takes seconds to adorn a traceback.
            structlog.configure(
                [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
            )
        self.settings, self.arrays, self._stack = settings, settings.data_dir / "arrays", stack
        self.store = stack.enter_context(closing(Store.open(settings)))
        dispatcher = stack.enter_context(closing(EmbeddedPool(self.store, settings, 0)))
        self.context = Context(settings, self.store, dispatcher, lambda: None, require_keys=False)
        self.app, self.port = create_app(self.context), free_port()
        self.runner = Runner(self.store, settings, "holder")
        config = uvicorn.Config(self.app, "127.0.0.1", self.port, log_config=None, lifespan="off", ws="none")
        server = uvicorn.Server(config)
        (thread := threading.Thread(target=server.run)).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        eventually(lambda: server.started)
        self.api = self.client()

    def client(self, key=None):
        return self._stack.enter_context(Client(f"http://127.0.0.1:{self.port}", key))

    def work(self):
        while self.runner.run_next():
            pass

    def run(self, job, route="/v1/jobs"):
        job = self.api.expect(202, "POST", route, json=job)
        self.work()
        return self.api.expect(200, "GET", f"/v1/jobs/{job['id']}")


@contextmanager
def inside(folder, **settings):
    local = {"data_dir": folder, "database_url": None, "storage_url": None, "broker_url": None}
    with ExitStack() as stack:
        yield Inside(stack, ServiceSettings(**local | settings))
