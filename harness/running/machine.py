"""The machine: what it is, and how fast it is just now."""

import hashlib
import math
import os
import platform
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil


@cache
def describe() -> dict[str, Any]:
    """The kind of machine. Its host name is left out, as CI's changes with every job."""
    return {
        "cpu": _processor(),
        "cores": psutil.cpu_count(),
        "memory": round(psutil.virtual_memory().total / 2**30) * 2**30,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }


@cache
def kind() -> str:
    """Equal on machines whose times can be compared, whatever their Python."""
    hardware = {key: value for key, value in describe().items() if key != "python"}
    return hashlib.sha256(repr(hardware).encode()).hexdigest()[:8]


class Calibration:
    """A fixed workload, timed after each sample. To change it is to change the stored format.

    It runs on the core that the sample did: those of a virtual machine change speed one by one.
    """

    SPACING = 0.02  # seconds for which a reading stands, so that it costs fast cells little
    PASSES, UNIT = 6, 4  # in a reading, and in its value

    def __init__(self) -> None:
        self._matrix = np.linspace(0, 1, 96 * 96).reshape(96, 96)
        self._readings: dict[int | None, tuple[float, float]] = {}  # by core: when, and what

    def __call__(self, core: int | None) -> float:
        when, seconds = self._readings.get(core, (-math.inf, 0.0))
        if time.perf_counter() - when > self.SPACING:
            # This process has just woken, so its first passes time cold caches, not the machine.
            with _on(core):
                seconds = self.UNIT * min(self._pass() for _ in range(self.PASSES))
            self._readings[core] = time.perf_counter(), seconds
        return seconds

    def _pass(self) -> float:
        """The interpreter, small array operations and BLAS, as solvers mix them."""
        A, start = self._matrix, time.thread_time()  # a wait for a core is measured for each call
        total = (A @ A)[0, 0] + sum(i * i for i in range(500))
        for row in A[:16]:
            total += np.maximum(A @ row, 1).sum()
        return time.thread_time() - start


@contextmanager
def _on(core: int | None) -> Iterator[None]:
    """Keep this thread on that core, if it may use it."""
    allowed = set() if core is None else os.sched_getaffinity(0)
    if core not in allowed:
        yield
        return
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _processor() -> str:
    with suppress(OSError):
        if sys.platform == "darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
