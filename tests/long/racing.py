"""Solvers taking turns on a problem by a run's rules, in processes that last from race to race."""

from functools import cache

from marginbench.harness.isolation.imports import Imports
from marginbench.harness.isolation.worker import Worker
from marginbench.harness.running.task import Settings
from marginbench.harness.running.trial import Trial

imports = cache(Imports)
worker = cache(lambda spec, threads=1: Worker(spec, imports=imports(threads)))


def race(subject, workers, accuracy, timeout):
    settings = Settings((accuracy,), timeout=timeout)
    trials = [Trial(subject, each, [accuracy], settings) for each in workers]
    for trial in trials:
        trial.climb()
    while sum(trial.turn() for trial in trials):
        pass
    for each in workers:
        each.unload()
    return [trial.cell(accuracy) for trial in trials]
