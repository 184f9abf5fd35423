"""Calling functions in another process, under limits of time and memory.

A `ForkServer` is a fresh interpreter, so it needs no `__main__` guard and a daemon may start it,
such as a Dask worker. It forks each `Child`, so replacing one that was killed imports nothing.
"""

import math
import os
import re
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

import psutil

from ..verdicts import Verdict
from . import forkserver

if TYPE_CHECKING:
    from .checkout import Checkout

KEPT_OUTPUT = 2000  # bytes
# What the cut leaves of a path or a number would not be known for one, and so not be kept private.
SEVERED = re.compile(r"\A(?:.*/)?[\d.]*")
TICK = 0.02  # seconds between looks at a busy process's memory
CHORES = 300  # seconds for a request of our own, such as loading a large problem
COMPILING = 600  # seconds that a call may spend in numba's compiler, beyond its own limit
THREAD_VARIABLES = [
    *(f"{pool}_NUM_THREADS" for pool in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "RAYON")),
    "VECLIB_MAXIMUM_THREADS",
]
# Dask sets this for its workers, and it makes a solver pay for the same pages again and again.
UNSET = ("MALLOC_TRIM_THRESHOLD_",)


class Failure(Exception):
    """A request that gave no value: it raised, or its process died or was killed."""

    def __init__(self, verdict: Verdict, reason: str, output: str = "") -> None:
        super().__init__(verdict, reason, output)
        self.verdict, self.reason, self.output = verdict, reason, output

    def __str__(self) -> str:
        return self.reason


class Process:
    """Our end of a process that serves requests."""

    pid: int

    def __init__(self) -> None:
        self.socket, self._far_socket = socket.socketpair()
        self.socket.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        self._far_socket.setblocking(True)
        self._pipe, self._far_pipe = os.pipe()
        os.set_blocking(self._pipe, False)
        self._connection = Connection(os.dup(self.socket.fileno()))
        self._selector = selectors.PollSelector()
        for source in (self._connection, self._pipe):
            self._selector.register(source, selectors.EVENT_READ)
        self._output = b""
        self.is_alive = True
        self.peak = 0  # the most bytes seen in it and its descendants during the last request

    def _started(self, pid: int) -> None:
        self._far_socket.close()
        os.close(self._far_pipe)
        self.pid, self.watched = pid, psutil.Process(pid)

    def send(
        self, function: Callable[..., Any], *arguments: Any, files: Sequence[int] = ()
    ) -> None:
        self._output, self.peak = b"", 0
        with suppress(ConnectionError):  # waiting for the reply finds out why
            self._connection.send((function, arguments))
            if files:
                socket.send_fds(self.socket, [b"."], files)

    def wait(self, timeout: float = math.inf, memory: float = math.inf) -> Any:
        """The value of the request sent. Past `timeout` seconds or `memory` bytes, it is killed."""
        deadline = time.monotonic() + timeout
        latest = deadline + COMPILING
        while True:
            match self.receive(deadline, memory):
                case None:
                    raise self.fail(Verdict.TIMEOUT, f"no answer within {timeout:g} s")
                case "compiling", is_compiling:
                    deadline = latest if is_compiling else min(latest, time.monotonic() + timeout)
                case _, value:
                    return value

    def receive(self, deadline: float, memory: float | None = None) -> tuple[str, Any] | None:
        """The next message, or None at the deadline. Without `memory`, it is not measured."""
        for look in self._ticks(deadline, memory is not None):
            if self._is_ready(look - time.monotonic()):
                break
            if memory is not None and self.peak > memory:
                raise self.fail(Verdict.OUT_OF_MEMORY, "went past the memory limit")
        else:
            return None
        try:
            kind, value = self._connection.recv()
        except (EOFError, OSError):
            raise self._crash() from None
        if kind == "memory":
            raise self.fail(Verdict.OUT_OF_MEMORY, value)
        if kind == "error":
            raise Failure(Verdict.FAILED, value, self.output)
        return kind, value

    def ask(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        files: Sequence[int] = (),
        timeout: float = CHORES,
        memory: float = math.inf,
    ) -> Any:
        if not self.is_alive:
            raise Failure(Verdict.CRASHED, "its process has died", self.output)
        self.send(function, *arguments, files=files)
        try:
            return self.wait(timeout, memory)
        except KeyboardInterrupt:  # its reply would be taken for the next one's
            self.close()
            raise

    @property
    def output(self) -> str:
        """The end of what it printed during the last request."""
        if self.is_alive:
            self._drain()
        text = self._output.decode(errors="replace")
        return text if len(self._output) < KEPT_OUTPUT else SEVERED.sub("", text)

    @property
    def core(self) -> int | None:
        """The core on which it last ran, if the system tells."""
        with suppress(AttributeError, psutil.Error):
            return self.watched.cpu_num()
        return None

    def fail(self, verdict: Verdict, reason: str) -> Failure:
        self.close()
        return Failure(verdict, reason, self.output)

    def close(self) -> int | None:
        """Kill it, with all that it started. Returns its exit code, if that is known."""
        if not self.is_alive:
            return None
        self.is_alive = False
        try:
            return self._kill()
        finally:
            self._drain()
            self._connection.close()
            self.socket.close()
            os.close(self._pipe)

    def _kill(self) -> int | None:
        raise NotImplementedError

    def _crash(self) -> Failure:
        code = self.close()
        if code is None or code >= 0:
            cause = f"its process exited with status {code}" if code is not None else "it vanished"
        else:
            cause = f"its process died of signal {-code} ({signal.strsignal(-code)})"
        return Failure(Verdict.CRASHED, cause, self.output)

    def _ticks(self, deadline: float, should_measure: bool) -> Iterator[float]:
        """The times until which to wait. Between them, look at the process."""
        family: list[psutil.Process] = []
        count = 0
        while (now := time.monotonic()) < deadline:
            yield min(now + TICK, deadline)
            count += 1
            with suppress(psutil.Error):
                # Its own children may hold the socket open after it has died.
                if self.watched.status() == psutil.STATUS_ZOMBIE:
                    self.socket.shutdown(socket.SHUT_RD)
                if not should_measure:  # walking their page tables slows its descendants
                    continue
                if count % 10 == 3:  # listing processes is too slow for every tick
                    family = self.watched.children(recursive=True)
                self.peak = max(self.peak, self.watched.memory_info().rss + _own_bytes(family))

    def _is_ready(self, seconds: float) -> bool:
        """Wait for a message, and meanwhile keep its output from blocking it."""
        end = time.monotonic() + seconds
        while True:
            ready = [key.fileobj for key, _ in self._selector.select(end - time.monotonic())]
            if self._connection in ready:
                return True
            if ready and not self._drain():
                self._selector.unregister(self._pipe)
            if time.monotonic() >= end:
                return False

    def _drain(self) -> bool:
        """Read what waits in the pipe. False if the pipe was closed."""
        try:
            chunk = os.read(self._pipe, 2**20)
        except BlockingIOError:
            return True
        self._output = (self._output + chunk)[-KEPT_OUTPUT:]
        return bool(chunk)


class ForkServer(Process):
    def __init__(self, threads: int = 1, checkout: "Checkout | None" = None) -> None:
        super().__init__()
        path = checkout.import_path() if checkout else sys.path
        variables = checkout.environment() if checkout else os.environ
        start = (
            "import sys; sys.path[:] = sys.argv[2:]; descriptor = int(sys.argv[1]);"
            f" del sys.argv[1:]; from {forkserver.__name__} import main; main(descriptor)"
        )
        far = self._far_socket.fileno()
        self._popen = subprocess.Popen(
            [sys.executable, "-u", "-c", start, str(far), *map(str, path)],
            cwd=checkout.folder if checkout else None,
            stdin=subprocess.DEVNULL,
            stdout=self._far_pipe,
            stderr=self._far_pipe,
            pass_fds=[far],
            env={key: value for key, value in variables.items() if key not in UNSET}
            | dict.fromkeys(THREAD_VARIABLES, str(threads))
            | {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"},
            start_new_session=True,  # a signal for our group must not keep it from cleaning up
        )
        self._started(self._popen.pid)

    def interrupt(self) -> None:
        """Have it end with all its descendants. Unlike `close`, any thread may call this."""
        self._popen.terminate()

    def _kill(self) -> int:
        self.interrupt()
        try:
            return self._popen.wait(5)
        except subprocess.TimeoutExpired:  # stuck in an import
            os.killpg(self.pid, signal.SIGKILL)
            return self._popen.wait()


class Child(Process):
    def __init__(self, parent: Process) -> None:
        super().__init__()
        self._parent = parent
        try:
            pid = parent.ask(forkserver.fork, files=[self._far_socket.fileno(), self._far_pipe])
        except Failure as failure:  # the machine's fault, not a solver's
            said = failure.output.strip().splitlines()[-1:] or [failure.reason]
            raise OSError(f"cannot start a process: {said[0]}") from None
        self._started(pid)

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Kill it now, and wait for it afterwards."""
        self._signal(signal.SIGKILL)
        try:
            yield
        finally:
            self.close()

    def _signal(self, number: int) -> None:
        if self.is_alive:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def _kill(self) -> int | None:
        with suppress(Failure):
            return self._parent.ask(forkserver.reap, self.pid)
        with suppress(psutil.Error):  # psutil makes sure that the pid is still this process
            self.watched.kill()
        return None


class PausedChild(Child):
    """It is stopped between requests, so that no thread of its can disturb another's time."""

    def ask(self, *request: Any, **limits: Any) -> Any:
        self._signal(signal.SIGCONT)
        try:
            return super().ask(*request, **limits)
        finally:
            self._signal(signal.SIGSTOP)


def _own_bytes(processes: list[psutil.Process]) -> int:
    """Their memory, counting a page that forked processes share only once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().uss
    return total
