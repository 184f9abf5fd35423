"""Which calls are trusted, and the calibration beside them."""

import os

import pytest

from marginbench.harness import run
from marginbench.harness.running.history import Attempt
from marginbench.harness.running.machine import Calibration
from marginbench.harness.running.timing import agree
from marginbench.harness.store import read_run


@pytest.mark.parametrize(
    ("first", "repeat", "gain", "expected"),
    [
        (1.15, 1, 0, True),
        (1.4, 1, 0, False),
        (1.4, 1, 0.3, True),
        (1.7, 1, 50, False),  # a second call that was interrupted excuses little
        (11.2, 10, 50, False),
        (0.1, 0.01, 0.3, False),
    ],
)
def test_repeats_may_beat_a_first_call_only_by_a_cold_start(first, repeat, gain, expected):
    repeats = [Attempt(seconds=repeat / 1e3, gain=gain / 1e3)]
    assert agree(repeats, [Attempt(seconds=first / 1e3)]) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux names a core")
def test_the_calibration_runs_on_the_core_asked_for_and_then_leaves_it(monkeypatch):
    allowed, seen = os.sched_getaffinity(0), []
    monkeypatch.setattr(Calibration, "_pass", lambda _: seen.append(os.sched_getaffinity(0)) or 1)
    calibration = Calibration()
    for core in *allowed, None, max(allowed) + 1:
        seen.clear()
        calibration(core)
        assert seen[0] == ({core} if core in allowed else allowed)
        assert os.sched_getaffinity(0) == allowed


def test_each_sample_has_its_calibration(tmp_path):
    run("separable[n=20]", "exact", accuracies=0.1, repeats=4, out=tmp_path)
    (cell,) = read_run(tmp_path).cells
    assert len(cell.calibration) == len(cell.samples) == 4
    assert min(cell.calibration) > 0
