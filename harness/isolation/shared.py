"""One copy of a problem in memory for all solvers, which none can spoil for another."""

import io
import mmap
import os
import pickle
import tempfile
from typing import Any

import numpy as np

from marginbench.datasets import Problem

Layout = tuple[bytes, list[tuple[int, int]]]  # the pickle; where each array starts, and its size


class Shared:
    """A problem's arrays in a file that has no name, and so cannot be left behind."""

    def __init__(self, problem: Problem) -> None:
        if hasattr(os, "memfd_create"):  # not on macOS, nor in every build for Linux
            self.file: Any = os.fdopen(os.memfd_create("problem"), "w+b")
        else:
            self.file = tempfile.TemporaryFile()  # noqa: SIM115
        buffers: list[pickle.PickleBuffer] = []
        head, spans = io.BytesIO(), []
        bare = problem.replace(features=None, lines=None, summary="", test=None)
        _Writable(head, 5, buffer_callback=buffers.append).dump(bare)
        for buffer in buffers:
            spans.append((self.file.tell(), self.file.write(buffer.raw())))
            self.file.write(bytes(64 - self.file.tell() % 64))  # aligned for vector instructions
        self.file.flush()
        self.layout: Layout = head.getvalue(), spans

    def close(self) -> None:
        self.file.close()


class View:
    """A solver's side of it. Writing copies the page, so only the writer sees the change."""

    def __init__(self, descriptor: int, layout: Layout) -> None:
        self._head, self._spans = layout
        self._own = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)
        self._original = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        os.close(descriptor)

    def problem(self) -> Problem:
        """A new object each time, so that nothing set on it reaches the next call."""
        memory = memoryview(self._own)
        return pickle.loads(self._head, buffers=[memory[i : i + n] for i, n in self._spans])

    def is_intact(self) -> bool:
        """Whether it is as it came. This also maps every page, so that no timing pays for that."""
        own, original = (np.frombuffer(m, np.uint64) for m in (self._own, self._original))
        blocks = (slice(i, i + 2**16) for i in range(0, own.size, 2**16))
        return all((own[block] == original[block]).all() for block in blocks)


class _Writable(pickle.Pickler):
    """Some libraries refuse read-only arrays, and numba would compile again for them."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and not value.flags.writeable:
            return value.copy().__reduce_ex__(5)
        return NotImplemented
