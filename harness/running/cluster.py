"""Doing tasks on a Dask cluster, whose workers each keep a slot. Dask does all the scheduling."""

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
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from marginbench.datasets import InputError

from . import fingerprint, freshness
from .bundle import Bundle
from .pool import Record, Slot, unchecked
from .task import Entrant, Inputs, Task

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("a scheduler needs Dask: pip install 'marginbench[cluster]'") from None

CONNECTING = 5  # seconds
LINGER = 5  # seconds that an idle slot waits for another task of its run


class Cluster:
    def __init__(self, address: str, entrants: Collection[Entrant]) -> None:
        self._address, self._id = address, uuid.uuid4().hex
        self._bundle = Bundle.pack(entrants)
        try:
            distributed.comm.get_address_host_port(address)  # a half-made client hangs at exit
            self._client = distributed.Client(address, timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def sites(self, libraries: list[str]) -> list[fingerprint.Site]:
        """The kinds of worker that it has, once it has any."""
        while True:
            if not self._client.nthreads():
                print(f"Waiting for a worker to join {self._address}", file=sys.stderr)
                self._client.wait_for_workers(1)
            found = self._client.run(fingerprint.site, libraries, on_error="return")
            for worker, site in found.items():
                if isinstance(site, Exception) and not isinstance(site, OSError):  # not just lost
                    raise InputError(f"the worker {worker} cannot run marginbench: {site!r}")
            if sites := {repr(s): s for s in found.values() if not isinstance(s, Exception)}:
                return [sites[key] for key in sorted(sites)]

    def stamps(self, paths: list[str]) -> list[freshness.Stamps]:
        """For each worker. The files that we send are looked at here."""
        sent = freshness.stamps(path for path in paths if Path(path) in self._bundle.files)
        found = self._client.run(freshness.stamps, paths, on_error="ignore")
        return [theirs | sent for theirs in found.values()]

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
            self._client.run(_release, self._id, on_error="ignore")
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
    """What a worker raised is not to be taken for a lost scheduler."""
    if future.status != "error":
        return future.result()
    if isinstance(error := future.exception(), InputError | OSError):
        raise type(error)(f"on a worker: {error}")
    is_lost = isinstance(error, distributed.KilledWorker)
    cause = "every worker that tried it was lost" if is_lost else f"its worker raised {error!r}"
    record = task.record()
    return [record, *unchecked(task, record, cause)]


# What follows runs on the workers.

_idle: list["Lease"] = []
_lock = threading.Lock()


class Lease:
    """A slot on a worker. It ends with the worker, a cancelled task, or a wait for the next."""

    def __init__(self, bundle: Bundle, run: str) -> None:
        self.run, self.slot, self.worker = run, Slot(), distributed.get_worker()
        self.state: Any = None  # Dask's record of the task in hand
        self.idle_since = 0.0
        self.bundle, self.root = bundle, self.slot.server.ask(Bundle.unpack, bundle)
        threading.Thread(target=self._watch, daemon=True).start()

    def do(self, task: Task) -> list[Record]:
        self.state = self.worker.state.tasks.get(self.worker.get_current_task())
        entries = [replace(entry, entrant=self._here(entry.entrant)) for entry in task.entries]
        instance = task.instance
        instance = instance._replace(pipeline=instance.pipeline and self._here(instance.pipeline))
        records = self.slot.do(replace(task, entries=entries, instance=instance))
        return [self._as_sent(r) if isinstance(r, Inputs) else r for r in records]

    def _here(self, entrant: Entrant) -> Entrant:
        return replace(entrant, given=self.bundle.rooted(entrant.given, self.root))

    def _as_sent(self, inputs: Inputs) -> Inputs:
        return Inputs(inputs.hash, [path.removeprefix(self.root) for path in inputs.paths])

    def _watch(self) -> None:
        while self.slot.server.is_alive:
            time.sleep(0.1)
            with _lock:
                if self not in _idle:
                    is_closing = self.worker.status.name in ("closing", "closed")
                    if is_closing or (self.state and self.state.state == "cancelled"):
                        self.slot.interrupt()
                elif time.monotonic() > self.idle_since + LINGER:
                    _idle.remove(self)
                    self.slot.close()


def _do(task: bytes, bundle: Bundle, run: str) -> list[Record]:
    with _lock:
        if lease := next((lease for lease in _idle if lease.run == run), None):
            _idle.remove(lease)
    lease = lease or Lease(bundle, run)
    try:
        records = lease.do(pickle.loads(task))
    except BaseException:
        lease.slot.close()
        raise
    with _lock:
        lease.state, lease.idle_since = None, time.monotonic()
        _idle.append(lease)
    return records


def _release(run: str) -> None:
    with _lock:
        for lease in [lease for lease in _idle if lease.run == run]:
            _idle.remove(lease)
            lease.slot.close()
