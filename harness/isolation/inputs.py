"""The files that a solver's process has read or mapped, so that a change to one can be noticed."""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any

from . import forkserver
from .places import STDLIB, is_installed, is_ours

UNKNOWN = "?"  # among the paths: it read something that we could not follow
STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec")
PASSING = ("/proc/", "/sys/", "/dev/", "/memfd:", "/SYSV")  # not files that anyone edits
CACHES = ("/__pycache__/", "/marginbench/numba-")

_seen: set[str] = set()
_new: set[str] = set()
_opens = 0
_is_watching = False
_modules = 0  # how many there were at the last look


def watch() -> None:
    """From now on, note the files that Python opens, in this process and in its forks."""
    global _is_watching
    if not _is_watching:
        sys.addaudithook(_audit)
    _is_watching = True


@contextmanager
def watching_native_code() -> Iterator[None]:
    """Compiled code opens files and starts programs unseen, but the kernel counts both."""
    reads, opens, children = _reads(), _opens, resource.getrusage(resource.RUSAGE_CHILDREN)
    try:
        yield
    finally:
        has_read = _reads() > reads + 1 and _opens == opens  # the first look is a read itself
        has_run = resource.getrusage(resource.RUSAGE_CHILDREN) != children
        if _is_watching and (has_read or has_run):
            _new.add(UNKNOWN)


def news() -> set[str]:
    """The paths that are new since the last call of this, here or before the fork."""
    global _modules
    if _new or len(sys.modules) != _modules:  # else nothing can have been mapped
        _modules = len(sys.modules)
        # A module's source is not opened while its cached bytecode is current.
        known = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
        _new.update(file for names in known if isinstance(file := names.get("__file__"), str))
        with suppress(OSError):
            mapped = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
            _new.update(line[line.index("/") :] for line in mapped if "/" in line)
    found = _new - _seen
    _seen.update(found)
    _new.clear()
    passing = (*PASSING, forkserver.temporary())
    return {p for p in found if not p.startswith(passing) and not any(part in p for part in CACHES)}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    global _opens
    if event == "open":
        path, _, flags = arguments
        if not isinstance(path, int) and flags & os.O_ACCMODE != os.O_WRONLY:
            with suppress(OSError):  # the working folder may be gone
                path = os.path.abspath(os.fsdecode(path))  # noqa: PTH100 (links must stay)
                _opens += not path.startswith("/proc/")
                _new.update({path} - _seen)
    elif event == "ctypes.dlopen":
        _opens += 1
        _new.add("/proc/self/maps")
    elif event in STARTS and _is_users(sys._getframe(1)):
        _new.add(UNKNOWN)


def _is_users(frame: FrameType | None) -> bool:
    """Whether the user's code asked. Libraries run `uname` and the like on import."""
    while frame:
        file = frame.f_code.co_filename
        if "-packages" in file or not file.startswith((STDLIB, "<frozen")):
            return not (is_installed(Path(file)) or is_ours(Path(file).resolve()))
        frame = frame.f_back
    return False


def _reads() -> int:
    """How many times this process has read anything, where Linux tells."""
    with suppress(OSError), Path("/proc/self/io").open("rb", buffering=0) as file:
        return int(file.read(512).partition(b"syscr:")[2].split()[0])
    return 0
