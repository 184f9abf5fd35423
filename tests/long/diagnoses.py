"""How often the diagnosis names a planted cause, a wrong one, or one that is not there.

It runs on generated problems, and then on any data FILES, which `load` must read with no option.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import click
import numpy as np

from marginbench.datasets import load

sys.path.insert(0, str(Path(__file__).parents[1]))

import planted

RIGHT, WRONG = 0.9, 0.02  # the least and the most, as shares of the planted answers


def tally(title, trials, show):
    grades = defaultdict(Counter)
    for trial in trials:
        grades[trial.kind][trial.grade] += 1
        if show and trial.grade in ("wrong", "partial"):
            print(f"{trial.kind}: {trial.problem!r}\n    {trial.reason}")
    print(title)
    for kind, counts in (grades | {"all": (total := sum(grades.values(), Counter()))}).items():
        shares = (f"{n} {grade} ({n / counts.total():.1%})" for grade, n in counts.most_common())
        print(f"  {kind:<16}{', '.join(shares)}", flush=True)
    return total


@click.command(help=__doc__)
@click.argument("files", nargs=-1)
@click.option("--count", default=1000, help="Answers of each sort, from each source.")
@click.option("--seed", default=0)
@click.option("--noise", default=planted.NOISE)
@click.option("--visible", default=planted.VISIBLE, help="How far a mistake must move (w, b).")
@click.option("--show", is_flag=True, help="Print each wrong diagnosis.")
def main(files, count, seed, noise, visible, show):
    problems = [load(file) for file in files]

    def read(rng):
        return planted.pick(rng, *problems).replace(C=planted.pick(rng, 0.01, 0.1, 1, 1, 10))

    is_met = True
    for name, source in [("generated", planted.generated)] + [("files", read)] * bool(files):
        rng = np.random.default_rng([seed, len(name)])
        trials = planted.planted_trials(source, count, rng, noise, visible)
        total = tally(f"{name}, with a planted cause", trials, show)
        is_met &= total["right"] >= RIGHT * total.total() and total["wrong"] < WRONG * total.total()
        tally(f"{name}, with none", planted.innocent_trials(source, count, rng), show)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
