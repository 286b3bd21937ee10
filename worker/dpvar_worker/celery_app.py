"""The one Celery task.

Its message is a prompt to look at the database, and carries nothing. So a message that is lost, repeated
or out of order does no harm, the order of work is not the broker's to decide, and Redis never holds data.
"""

from celery import Celery

from dpvar.version import __version__
from dpvar_worker import process

# A queue for each version, since a job's tasks all go to workers of one version.
QUEUE = f"dpvar.{__version__}"

app = Celery("dpvar")
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    # A worker takes a prompt only when it has a process free for it. A limit on unacknowledged messages would
    # do that too, but an acknowledgement that fails while Redis is down then blocks the worker for good.
    worker_disable_prefetch=True,
    worker_prefetch_multiplier=0,
    task_publish_retry=False,
    # Forking after HiGHS or numba has started threads hangs the child.
    worker_pool_start_method="spawn",
    worker_proc_alive_timeout=600,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_prefetch_count_reduction=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 2, "socket_keepalive": True},
)


@app.task(name="dpvar.work")  # type: ignore[untyped-decorator]
def work() -> bool:
    """Does the chunk or reduction whose turn it is. False if there was none."""
    return process.run_next()
