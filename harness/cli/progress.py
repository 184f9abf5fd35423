"""A proof that says what it is doing, once it has taken long enough to be noticed."""

import threading
import time
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from marginbench.datasets import Problem

    from ..checking.optimum import Optimum

QUIET, REMINDER, GLANCE = 1.5, 10.0, 0.2  # seconds: before a word, between two alike, between looks
COMPILING = "compiling the methods that this problem needs; they are kept for the next time"


def proved(problem: "Problem", **options: Any) -> "Optimum":
    """`certify`, loose if need be, with its stages on standard error."""
    from numba.core import event

    from ..checking.certify import certify

    stages, is_over, start = ["starting"], threading.Event(), time.monotonic()

    def follow() -> None:
        said, when = "", 0.0
        is_over.wait(QUIET)
        while not is_over.is_set():
            if stages[-1] != said or time.monotonic() > when + REMINDER:
                said, when = stages[-1], time.monotonic()
                click.echo(f"{when - start:4.0f} s: {said}", err=True)
            is_over.wait(GLANCE)

    class Compiler(event.Listener):
        def on_start(self, _: object) -> None:
            stages.append(COMPILING)

        def on_end(self, _: object) -> None:
            pass

    threading.Thread(target=follow, daemon=True).start()
    try:
        with event.install_listener("numba:compile", Compiler()):
            return certify(problem, loose=True, progress=stages.append, **options)
    finally:
        is_over.set()
