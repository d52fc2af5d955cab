"""Work on dask.distributed, which gives a lost worker's tasks to the others."""

import itertools
import logging
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import TypeVar

import dask
from distributed import Client, KilledWorker, LocalCluster, as_completed

from ctxnav_ros.errors import CtxnavError
from ctxnav_ros.io.outputs.staging import uninterrupted

_LOG = logging.getLogger(__name__)

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_CONNECT_S = 10
_JOBS_PER_THREAD = 2  # on their way at once; the rest are not yet read from disk
_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1 GB",
    "distributed.worker.profile.enabled": False,
    # Dask serves these over HTTP even without a dashboard.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def connected(scheduler: str | None, workers: int) -> Iterator[Client]:
    """Yield a client of that scheduler, or else of `workers` processes on this machine."""
    with dask.config.set(_SETTINGS), ExitStack() as stack:
        # Dask logs at length what it recovers from. What it cannot, `run_all` reports.
        chatter = logging.getLogger("distributed")
        chatter.propagate, chatter.handlers = False, [logging.NullHandler()]
        if scheduler is not None:
            yield stack.enter_context(_joined(scheduler))
            return
        # Dask cannot close a cluster that is half started.
        with uninterrupted(), _children_deaf_to_ctrl_c():
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                security=True,  # throwaway keys, or any user of this machine could send it code
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(local), set_as_default=False))
        yield client


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """Ctrl-C reaches the whole process group, and it is for the command to close its workers."""
    resource_tracker.ensure_running()  # which unblocks the signal when it starts
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _joined(scheduler: str) -> Client:
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise CtxnavError(
            f"{scheduler}: cannot join a scheduler there ({error}); give the address that"
            " `dask scheduler` prints, or leave out --scheduler"
        ) from None
    if not client.nthreads():
        _LOG.warning("%s has no workers; waiting for `dask worker` to start one", scheduler)
    return client


def run_all(
    client: Client, work: Callable[[_Job], _Result], jobs: Iterable[_Job]
) -> Iterator[_Result]:
    """Yield the result of each job, in the order in which they finish."""
    waiting, running = iter(jobs), as_completed(loop=client.loop)
    try:
        while True:
            room = _JOBS_PER_THREAD * max(sum(client.nthreads().values()), 1) - running.count()
            for job in itertools.islice(waiting, max(room, 0)):
                running.add(client.submit(work, job, pure=False))
            if running.is_empty():
                return
            yield next(running).result()
    except KilledWorker:
        raise _stopped("one tile took down several workers; give each 1 GB of memory") from None
    except ImportError as error:
        raise _stopped(f"the cluster lacks a part ({error}); install ctxnav[maps] on it") from None
    except (CancelledError, OSError, RuntimeError) as error:
        raise _stopped(f"the cluster failed ({error})") from None


def _stopped(cause: str) -> CtxnavError:
    return CtxnavError(f"{cause}. The same command resumes from the finished tiles")
