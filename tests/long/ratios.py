"""Our solvers against their peers, as Markdown. Each contest is one run, which can be resumed."""

from math import inf
from pathlib import Path
from statistics import geometric_mean

import click
from tabulate import tabulate

from marginbench.harness import run as measure
from marginbench.harness.store import read_run
from marginbench.solvers.spec import BUILTIN

PEERS = [name for name in BUILTIN if name not in ("exact", "smo", "sgd", "sklearn-sgd")]
SLOW = 0.01  # seconds that the peer must need for a problem to count
# Ours, its peers, the accuracy, whether hard margins count, and the targets for mean and worst.
CONTESTS = [
    ("exact", PEERS, 1e-6, True, 10, 2),
    ("smo", ["svc"], 1e-3, True, 5, 2),
    ("sgd", ["sklearn-sgd"], 1e-1, False, 2, 1),
]


def charged(cell, limit):
    """A verified time, or the limit after a timeout. None if it finished and missed."""
    if cell.verdict == "timeout" and "budget" in cell.reason:  # no call was cut: take its last
        return cell.ladder[-1].seconds
    return cell.seconds or (limit if cell.verdict == "timeout" else None)


def contest(run, ours, peers, accuracy):
    """A table row for each problem, and the ratios that count, by whether the margin is hard."""
    cells = {(c.problem, c.solver): c for c in run.cells if c.accuracy == accuracy}
    rows, ratios, limit = [], {True: [], False: []}, run.settings["timeout"]
    for problem in run.problems:
        if problem.outcome != "optimal":
            continue
        mine, theirs = cells[problem.name, ours], [cells[problem.name, peer] for peer in peers]
        # The fastest that was verified; failing that, the one that came nearest.
        best = min(theirs, key=lambda c: (c.seconds or inf, c.error or inf, c.verdict != "timeout"))
        time, own = charged(best, limit), mine.seconds or limit  # our own miss costs the limit
        if time is None or time <= SLOW:
            note = "peers miss" if time is None else "under 10 ms"
        else:
            ratios[problem.C is None].append(time / own)
            note = f"{'' if best.seconds else '≥ '}{time / own:.1f}"
            note = note if mine.seconds or best.seconds else "1 (neither)"
        shown = (f"{c.seconds * 1e3:,.1f}" if c.seconds else c.verdict for c in (mine, best))
        rows.append([f"`{problem.name}`", *shown, best.solver, note])
    return rows, [found for found in ratios.values() if found]


@click.command()
@click.argument("targets", nargs=-1, required=True)
@click.option("--out", type=Path, required=True)
@click.option("--seed", default=0)
@click.option("--jobs", default=1)
def main(targets, out, seed, jobs):
    """TARGETS are suites, and data files to solve at C = 1."""
    summary, details = [], []
    settings = {"seed": seed, "jobs": jobs, "repeats": 3, "budget": 25}
    if any(Path(t).is_file() and not t.endswith(".toml") for t in targets):
        settings["C"] = 1
    for ours, peers, accuracy, has_hard, mean_target, worst_target in CONTESTS:
        soft = None if has_hard else [f"C={digit}" for digit in range(10)]
        measure(
            targets, [ours, *peers], accuracies=accuracy, filter=soft, out=out / ours, **settings
        )
        rows, ratios = contest(read_run(out / ours), ours, peers, accuracy)
        against = f"`{peers[0]}`" if len(peers) == 1 else "the fastest peer"
        columns = 5 if len(peers) > 1 else 4
        rows = rows if columns == 5 else [row[:3] + row[4:] for row in rows]
        headers = ["problem", f"{ours} (ms)", "peer (ms)", *["peer"] * (columns - 4), "ratio"]
        details += [f"### `{ours}` against {against}, at {accuracy:g}", table(rows, headers)]
        if ratios:
            mean = geometric_mean(map(geometric_mean, ratios))  # hard and soft count equally
            found = f"{mean:.1f} ({mean_target})", f"{min(map(min, ratios)):.1f} ({worst_target})"
            summary.append([f"`{ours}`", against, f"{accuracy:g}", sum(map(len, ratios)), *found])
    headers = ["ours", "against", "accuracy", "problems", "mean (target)", "worst (target)"]
    print(table(summary, headers), *details, sep="\n\n")


def table(rows, headers):
    return tabulate(rows, headers, "github", disable_numparse=True)


if __name__ == "__main__":
    main()
