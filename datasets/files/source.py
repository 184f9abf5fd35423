"""From a path to bytes and lines of text: unpacked, decoded and kept within the memory."""

import codecs
import os
import resource
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from xopen import xopen

from ..errors import InputError, naming

HEAD = 2**16  # bytes in the first block, which is all that the format is told from
BLOCK = 2**20
LONGEST_LINE = 2**26
SAMPLE = 2**23  # bytes from which the size of the whole is foretold
LARGEST_TEXT = 2**30  # for `read_text`

ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (932, 949, *range(1250, 1258))),
    "gb18030",
]

T = TypeVar("T")
Block = tuple[int, bytes]  # the first line's number, and whole lines in UTF-8, each ending in \n


def read_text(path: str | Path) -> str:
    """A small text file, such as an answer or a suite, in whatever encoding it was saved."""
    with blamed(str(path)), opened(path) as source:
        source.limit = min(source.limit, LARGEST_TEXT)
        return b"".join(block for _, block in source.blocks()).decode()


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Put the file's name before the message of whatever goes wrong."""
    try:
        with naming(name):
            yield
    except MemoryError:
        raise InputError(f"{name}: too large for the {memory() / 1e9:.3g} GB of memory") from None


@contextmanager
def damaged(kind: str) -> Iterator[None]:
    """For a decoder's calls: on broken input each raises errors of its own, in no fixed set."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot be read as {kind}; is it damaged or cut short? {cause}") from None


def memory() -> int:
    """The bytes that this process may use: the machine's, its container's or its own cap."""
    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    caps += [resource.getrlimit(cap)[0] for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # "max" means no limit
            caps.append(int(Path("/sys/fs/cgroup", file).read_text()))
    return min(cap for cap in caps if cap > 0)


@contextmanager
def opened(path: str | Path, progress: Callable[[float], None] | None = None) -> Iterator["Source"]:
    """A file, a pipe, or standard input for `-`."""
    with ExitStack() as stack:
        try:
            handle = os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY)
            stack.callback(os.close, handle)
            # Opened by number, it has no suffix to mislead xopen, which then goes by the content.
            raw = stack.enter_context(open(handle, "rb", closefd=False))
        except IsADirectoryError:
            raise InputError("this is a folder; name a file in it") from None
        except FileNotFoundError:
            raise InputError("no such file") from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot be opened: {getattr(error, 'strerror', error)}") from None
        yield Source(raw, stack.enter_context(xopen(raw, "rb", threads=0)), progress)


class Source:
    """A file's unpacked content, which can be read once."""

    def __init__(
        self, raw: BinaryIO, stream: BinaryIO, progress: Callable[[float], None] | None
    ) -> None:
        self._raw, self._stream, self._progress = raw, stream, progress
        self._size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        self._unpacked = 0
        self.limit = memory() // 2  # a table and the X that is taken from it must both fit
        self.head = self._read(HEAD)
        if not self.head:
            raise InputError("the file is empty")

    def fits(self, size: float, *, so_far: bool = False) -> None:
        """Refuse a size past the limit; a size `so_far` is first scaled up to the whole file."""
        if so_far and self._unpacked > SAMPLE:
            size /= self._done() or 1
        if size > self.limit:
            raise InputError(
                f"too large: it unpacks to about {size / 1e9:.3g} GB or more,"
                f" and the limit here is {self.limit / 1e9:.3g} GB"
            )

    def whole(self) -> bytes:
        return b"".join(self._chunks())

    def blocks(self) -> Iterator[Block]:
        line, rest = 1, b""
        for chunk in chain(_utf8(self._chunks()), [None]):
            if chunk is None:  # DOS ends a file with Ctrl-Z
                last = rest.rstrip(b"\x1a\r")
                block = last and last + b"\n"
            elif end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
                block, rest = b"".join((rest, memoryview(chunk)[:end])), chunk[end:]
            else:
                block, rest = b"", rest + chunk
            if len(rest) > LONGEST_LINE:
                raise InputError(f"line {line} is longer than the limit of 64 MiB")
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if block:
                yield line, block
                line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))

    def _chunks(self) -> Iterator[bytes]:
        """They start small, since the first few are read with more care."""
        return chain([self.head], iter(lambda: self._read(min(BLOCK, self._unpacked)), b""))

    def _read(self, size: int) -> bytes:
        with damaged("a file" if self._stream is self._raw else "a compressed file"):
            chunk = self._stream.read(size)
        self._unpacked += len(chunk)
        self.fits(self._unpacked, so_far=True)
        if self._progress:
            self._progress(self._done())
        return chunk

    def _done(self) -> float:
        """The share of the file that has been read; 0 for a pipe, whose end is unknown."""
        return min(1.0, self._raw.tell() / self._size) if self._size else 0.0


def in_parallel(parse: Callable[[Block], T], blocks: Iterator[Block]) -> Iterator[tuple[Block, T]]:
    """Each block with its result, in order, with only a few in memory at once."""
    workers = min(4, os.cpu_count() or 1)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[tuple[Block, Future[T]]] = deque()
        for block in chain(blocks, [None]):
            if block is not None:
                pending.append((block, pool.submit(parse, block)))
            while len(pending) > (0 if block is None else workers + 1):
                done, result = pending.popleft()
                yield done, result.result()


def _utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The text in UTF-8. The first line that is not plain ASCII settles the encoding."""
    decoder = None
    for chunk in chunks:
        if decoder is None and (not chunk.isascii() or b"\0" in chunk):
            decoder = codecs.getincrementaldecoder(encoding := _encoding(chunk))()
        if decoder is not None:
            try:
                chunk = decoder.decode(chunk).replace("\ufeff", "").encode()
            except UnicodeError:
                raise InputError(f"only part of it is {encoding} text; save it as UTF-8") from None
            if b"\0" in chunk:
                raise InputError("it has NUL bytes, so it is damaged or is not text")
        yield chunk
    if decoder is not None and decoder.getstate()[0]:
        raise InputError(f"it ends in the middle of a {encoding} character; is it cut short?")


def _encoding(chunk: bytes) -> str:
    import chardet

    if b"\0" not in chunk:  # plain lines tell nothing, and would crowd out those that do
        chunk = b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
    if encoding := chardet.detect(chunk, include_encodings=ENCODINGS)["encoding"]:
        return encoding
    raise InputError("it is neither text nor a known binary format (xlsx, Parquet, npz, mat)")
