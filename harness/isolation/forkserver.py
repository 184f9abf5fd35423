"""The far side of `process.py`: a process that imports once, forks on request and cleans up.

After its imports it runs no solver, so it always notices that its owner has gone, even by
`kill -9`. It then kills every descendant and removes their temporary files.
"""

import ctypes
import gc
import os
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36

_owner: Connection
_home: str  # the temporary folder
_children: dict[int, str] = {}  # each forked child's temporary folder
_spared: set[int] = set()  # processes that the imports started


def main(descriptor: int) -> None:
    global _home
    _prctl(PR_SET_CHILD_SUBREAPER, 1)  # orphans come to us, so that no descendant can slip away
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    _home = _use_new_folder(tempfile.mkdtemp(prefix="marginbench-"))
    signal.signal(signal.SIGTERM, _leave)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    try:
        _serve(descriptor)
    finally:
        _leave()


def tell(kind: str, value: Any = None) -> None:
    """Send the owner a message in the middle of a request."""
    _owner.send((kind, value))


def descriptors() -> list[int]:
    """The open files that came with the request being served."""
    with socket.socket(fileno=os.dup(_owner.fileno())) as channel:
        return socket.recv_fds(channel, 1, 2)[1]


def settle() -> int:
    """Note what the imports left running. Returns the number of threads."""
    _spared.update(child.pid for child in psutil.Process().children())
    _spared.difference_update(_children)
    return psutil.Process().num_threads()


def fork() -> int:
    """Start a child that serves the socket sent, and prints to the pipe. Returns its pid."""
    (descriptor, output), folder = descriptors(), tempfile.mkdtemp(dir=_home)
    _flush()
    gc.freeze()  # a collection would copy every page that the child shares with us
    if pid := os.fork():
        os.close(descriptor)
        os.close(output)
        _children[pid] = folder
        return pid
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.setpgid(0, 0)
        _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        _owner.close()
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
                    traceback.print_exc(limit=-4)
                kind = "memory" if isinstance(error, MemoryError) else "error"
                said = " ".join(str(error).split())[:300]  # the traceback has the rest
                reply = kind, f"{type(error).__name__}: {said}".removesuffix(": ")
            if os.getpid() != server:  # the function forked, and returned twice
                os._exit(0)
            _flush()
            tell(*reply)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # a solver may have closed it
            stream.flush()


def _use_new_folder(folder: str) -> str:
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    return folder


def _sweep(spared: set[int]) -> None:
    """Kill our other children. Theirs then become ours, so go on until none is left."""
    while strays := [child for child in psutil.Process().children() if child.pid not in spared]:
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
