"""One server's life: its socket, its workers or its broker, its reconciler, and the order of stopping."""

import gc
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from types import FrameType

import uvicorn

from dpvar.allocator import loading, prepare_for_numerics
from dpvar_service.hosts import is_loopback
from dpvar_service.settings import ServiceSettings
from dpvar_service.webhooks import Sender
from dpvar_store.errors import SetupError
from dpvar_store.store import Store
from dpvar_worker.dispatch import Dispatcher
from dpvar_worker.embedded import EmbeddedPool
from dpvar_worker.logs import logger
from dpvar_worker.reconciler import Reconciler

_DRAIN_SECONDS = 20
log = logger("dpvar.api")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another --host or --port."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it, a reply can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _allow_more_connections() -> None:
    """The usual limit of 1,024 descriptors is only a default, which a process may raise."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def serve(
    settings: ServiceSettings,
    host: str,
    port: int,
    workers: int,
    on_listening: Callable[[str], None] = lambda url: None,
    *,
    require_keys: bool = False,
) -> None:
    """Runs until SIGINT or SIGTERM. Requests in hand are answered, and tasks in hand are handed back."""
    prepare_for_numerics()
    _allow_more_connections()
    loopback = is_loopback(host)
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store.open(settings)))
        if not loopback and not store.keys.any_created():
            raise SetupError(
                "A server without API keys listens on loopback only. Make one with `dpvar keys create`."
            )
        if require_keys and not store.keys.any_created():
            log.warning("every request is refused until `dpvar keys create` has made a key")
        listener = stack.enter_context(_listen(host, port))
        # uvicorn raises a signal again once it has stopped. That must unwind this block, not end the process.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: sys.exit(0))
        dispatcher = stack.enter_context(closing(_dispatcher(store, settings, workers)))
        reconciler = Reconciler(store, dispatcher, settings)
        reconciler.start()
        stack.callback(reconciler.stop)
        stack.enter_context(closing(Sender(store.webhooks, settings)))
        # Imported only now, so that the workers start meanwhile.
        with loading():
            from dpvar_service.app import create_app
            from dpvar_service.context import Context

        context = Context(
            settings, store, dispatcher, reconciler.wake, require_keys=require_keys or not loopback
        )

        class Server(uvicorn.Server):
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                context.draining = True
                super().handle_exit(sig, frame)

        config = uvicorn.Config(
            create_app(context),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            forwarded_allow_ips=settings.trusted_proxies,
        )
        # A quick request should not wait 5 ms, again and again, for a thread that parses an upload.
        sys.setswitchinterval(0.001)
        gc.freeze()  # Nor 100 ms for the collector to walk all that has been imported.
        threading.Thread(target=_stay_warm, args=(context.opened.forget,), daemon=True).start()
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        log.info(
            "listening", url=url, docs=f"{url}/docs", dispatch="redis" if settings.broker_url else "embedded"
        )
        on_listening(url)
        stack.callback(log.info, "stopping")
        Server(config).run(sockets=[listener])


def _dispatcher(store: Store, settings: ServiceSettings, workers: int) -> Dispatcher:
    if settings.broker_url is None:
        return EmbeddedPool(store, settings, workers)
    from dpvar_worker.broker import Broker

    return Broker(settings.broker_url)


def _stay_warm(expire: Callable[[], None]) -> None:
    """Loads what the first upload would wait for, and then keeps dropping records that are out of use."""
    from dpvar_worker import rehearsal

    rehearsal.plan()
    while True:
        time.sleep(60)
        expire()
