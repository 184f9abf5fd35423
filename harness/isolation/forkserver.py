"""The far side of `process.py`: a process that imports once, forks on request and cleans up.

After its imports it runs no solver, so it always notices that its owner has gone, even by
`kill -9`. It then kills every descendant and removes their temporary files. A child may fork in its
turn, which is how a warmed solver is copied for each first call.
"""

import ctypes
import gc
import os
import shutil
import signal
import socket
import sys
import tempfile
import textwrap
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil

from .places import is_installed, is_ours

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
FORK_SAFE = ("jemalloc_bg_thd",)  # Arrow's allocator, which has handlers for a fork
MESSAGE = 300  # characters of an exception's message; the traceback has the rest
FRAMES = 8  # of a traceback

_owner: Connection
_root: str  # the fork server's temporary folder, which holds those of all its descendants
_home: str  # this process's
_children: dict[int, str] = {}  # each forked child's temporary folder
_spared: set[int] = set()  # processes that the imports started


def main(descriptor: int) -> None:
    global _root
    _prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans come to us, so that no descendant can slip away
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    _use_new_folder(_root := tempfile.mkdtemp(prefix="marginbench-"))
    signal.signal(signal.SIGTERM, _leave)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    try:
        _serve(descriptor)
    finally:
        _leave()


def tell(kind: str, value: Any = None) -> None:
    """Send the owner a message in the middle of a request."""
    _owner.send((kind, value))


def temporary() -> str:
    return _root


def descriptors() -> list[int]:
    """The open files that came with the request being served."""
    with socket.socket(fileno=os.dup(_owner.fileno())) as channel:
        return socket.recv_fds(channel, 1, 2)[1]


def settle() -> bool:
    """Spare the processes that the imports left running. Returns `has_one_thread()`."""
    _spared.update(child.pid for child in psutil.Process().children())
    _spared.difference_update(_children)
    return has_one_thread()


def has_one_thread() -> bool:
    """Whether a fork would lose no thread. OpenBLAS ends its own before one, so try that first."""
    if _threads() > 1:
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    return _threads() == 1


def has_children() -> bool:
    """Far quicker than listing them."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def fork() -> int:
    """Start a child that serves the socket sent, and prints to the pipe. Returns its pid."""
    (descriptor, output), folder = descriptors(), tempfile.mkdtemp(dir=_home)
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    _flush()
    gc.freeze()  # a collection would copy every page that the child shares with us
    if pid := os.fork():
        with suppress(OSError):  # here too, lest a signal for our group reach it first
            os.setpgid(pid, pid)
        os.close(descriptor)
        os.close(output)
        _children[pid] = folder
        return pid
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.setpgid(0, 0)
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        _owner.close()
        _children.clear()
        _spared.clear()
        _use_new_folder(folder)
        for stream in (1, 2):
            os.dup2(output, stream)
        os.close(output)
        with suppress(OSError):  # when memory runs out, Linux should pick this process
            Path("/proc/self/oom_score_adj").write_text("1000")
        _serve(descriptor)
    finally:
        os._exit(1)


def reap(pid: int) -> int:
    """Kill a child and all that it started. Returns its exit code, or minus its signal."""
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    status = os.waitpid(pid, 0)[1]
    folder = _children.pop(pid)
    _sweep(_spared | _children.keys())
    shutil.rmtree(folder, ignore_errors=True)
    return os.waitstatus_to_exitcode(status)


def _serve(descriptor: int) -> None:
    """Answer requests, each a function and its arguments, until the owner has gone."""
    global _owner
    os.set_inheritable(descriptor, False)
    _owner, server = Connection(descriptor), os.getpid()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = _owner.recv()
            try:
                reply = "value", function(*arguments)
            except BaseException as error:  # Rust's panics and exit() are no Exception
                with suppress(OSError, ValueError):
                    traceback.print_exc(limit=-FRAMES)
                reply = "memory" if isinstance(error, MemoryError) else "error", _reason(error)
            if os.getpid() != server:  # the function forked, and returned twice
                os._exit(0)
            _flush()
            tell(*reply)


def _reason(error: BaseException) -> str:
    """The exception, and the last line of the user's own code that it came through."""
    start = str(error)[: 2**16]  # cut between words, as part of a path would not be kept private
    message = textwrap.shorten(start, MESSAGE, placeholder=" ...", break_on_hyphens=False)
    said = f"{type(error).__name__}: {message}".removesuffix(": ")
    frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    theirs = [f for f in frames if f[0].suffix and not is_ours(f[0].resolve())]
    for file, line in ([f for f in theirs if not is_installed(f[0])] or theirs)[-1:]:
        return f"{said} ({file.name}, line {line})"
    return said


def _threads() -> int:
    with suppress(OSError):
        names = [path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm")]
        if names:
            return sum(name not in FORK_SAFE for name in names)
    return psutil.Process().num_threads()


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # a solver may have closed it
            stream.flush()


def _use_new_folder(folder: str) -> None:
    global _home
    os.environ["TMPDIR"] = tempfile.tempdir = _home = folder


def _sweep(spared: set[int]) -> None:
    """Kill our other children. Theirs then become ours, so go on until none is left."""
    while has_children() and (
        strays := [child for child in psutil.Process().children() if child.pid not in spared]
    ):
        family = list(strays)
        for stray in strays:
            with suppress(psutil.Error):
                family += stray.children(recursive=True)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        for stray in strays:
            with suppress(ChildProcessError):
                os.waitpid(stray.pid, 0)


def _leave(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _sweep(set())
    shutil.rmtree(_home, ignore_errors=True)
    os._exit(0)
