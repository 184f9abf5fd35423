"""Doing tasks on a Dask cluster, whose workers each keep a lane. Dask does all the scheduling."""

import logging
import pickle
import queue
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Collection, Generator, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec.structs import replace

from marginbench.datasets import InputError

from . import fingerprint
from .bundle import Bundle
from .pool import Lane, Record, unchecked
from .task import Entrant, Task

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("a scheduler needs Dask: pip install 'marginbench[cluster]'") from None

CONNECTING = 5  # seconds
LINGER = 5  # seconds that an idle lane waits for another task of its run


class Cluster:
    def __init__(self, address: str, entrants: Collection[Entrant]) -> None:
        self._address, self._id = address, uuid.uuid4().hex
        self._bundle = Bundle.pack(entrants)
        try:
            distributed.comm.get_address_host_port(address)  # a half-made client hangs at exit
            self._client = distributed.Client(address, timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def sites(self, imports: list[str]) -> list[fingerprint.Site]:
        """The kinds of worker that it has, once it has any."""
        while True:
            if not self._client.nthreads():
                print(f"Waiting for a worker to join {self._address}", file=sys.stderr)
                self._client.wait_for_workers(1)
            found = self._client.run(fingerprint.site, imports, on_error="return")
            for worker, site in found.items():
                if isinstance(site, Exception) and not isinstance(site, OSError):  # not just lost
                    raise InputError(f"the worker {worker} cannot run marginbench: {site!r}")
            if sites := {repr(s): s for s in found.values() if not isinstance(s, Exception)}:
                return [sites[key] for key in sorted(sites)]

    @property
    def jobs(self) -> int:
        """How many problems a worker does at a time."""
        return max(self._client.nthreads().values(), default=1)

    def do(self, tasks: Iterable[Task]) -> Generator[Record, None, None]:
        """Each task's records when it is done. Dask gives a lost worker's task to another."""
        waiting, pending = iter(tasks), dict[Any, Task]()
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            bundle = self._submit(pickle.loads, self._bundle)
            while True:
                # A short queue keeps memory flat, and still shows an adaptive cluster more work.
                room = 3 * sum(self._client.nthreads().values()) + 1 - len(pending)
                for task in islice(waiting, max(room, 0)):
                    pending[future := self._submit(_do, task, bundle, self._id)] = task
                    future.add_done_callback(finished.put)
                if not pending:
                    break
                with suppress(queue.Empty):  # then look for new workers
                    future = finished.get(timeout=2)
                    yield from _records(future, pending.pop(future))
            self._client.run(_dismiss, self._id, on_error="ignore")
        except (CancelledError, distributed.comm.CommClosedError, RuntimeError) as error:
            raise ConnectionError(f"lost the Dask scheduler at {self._address}: {error}") from None

    def close(self) -> None:
        # Closing while it tries to reconnect would log a traceback.
        with suppress(TimeoutError), distributed.utils.silence_logging_cmgr(logging.CRITICAL):
            self._client.close(timeout=0.5)

    def _submit(self, function: Any, cargo: Any, *more: Any) -> Any:
        with warnings.catch_warnings():
            # Data is sent in the graph because scattered data would be lost with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, pickle.dumps(cargo), *more, pure=False)


def _records(future: Any, task: Task) -> list[Record]:
    try:
        return future.result()
    except distributed.KilledWorker:
        record = task.record()
        return [record, *unchecked(task, record, "every worker that tried it was lost")]


# What follows runs on the workers.

_idle: list["Post"] = []
_lock = threading.Lock()


class Post:
    """A lane on a worker. It ends with the worker, a cancelled task, or a wait for the next."""

    def __init__(self, bundle: Bundle, run: str) -> None:
        self.run, self.lane, self.worker = run, Lane(), distributed.get_worker()
        self.state: Any = None  # Dask's record of the task in hand
        self.idle_since = 0.0
        self.specs: dict[Any, str] = self.lane.server.ask(Bundle.unpack, bundle)
        threading.Thread(target=self._watch, daemon=True).start()

    def do(self, task: Task) -> list[Record]:
        self.state = self.worker.state.tasks.get(self.worker.get_current_task())
        entries = [
            replace(
                e, entrant=replace(e.entrant, spec=self.specs.get(e.entrant.spec, e.entrant.spec))
            )
            for e in task.entries
        ]
        return list(self.lane.do(replace(task, entries=entries)))

    def _watch(self) -> None:
        while self.lane.server.is_alive:
            time.sleep(0.1)
            with _lock:
                if self not in _idle:
                    is_closing = self.worker.status.name in ("closing", "closed")
                    if is_closing or (self.state and self.state.state == "cancelled"):
                        self.lane.interrupt()
                elif time.monotonic() > self.idle_since + LINGER:
                    _idle.remove(self)
                    self.lane.close()


def _do(task: bytes, bundle: Bundle, run: str) -> list[Record]:
    with _lock:
        if post := next((post for post in _idle if post.run == run), None):
            _idle.remove(post)
    post = post or Post(bundle, run)
    try:
        records = post.do(pickle.loads(task))
    except BaseException:
        post.lane.close()
        raise
    with _lock:
        post.state, post.idle_since = None, time.monotonic()
        _idle.append(post)
    return records


def _dismiss(run: str) -> None:
    with _lock:
        for post in [post for post in _idle if post.run == run]:
            _idle.remove(post)
            post.lane.close()
