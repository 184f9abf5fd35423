"""Our solvers against their peers, as Markdown: the time to a verified answer, by a run's rules.

On each problem every peer is tried, on standardised data and as it comes, to find the fastest.
That one and ours then take turns.
"""

import sys
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import click
from tabulate import tabulate

from marginbench.datasets import generate
from marginbench.datasets.suite import read_suite
from marginbench.harness import certify
from marginbench.harness.running.single import evaluate
from marginbench.harness.running.trial import Subject

sys.path.insert(0, str(Path(__file__).parent))
import public
from racing import race, worker

QP = ["cvxopt", "piqp", "daqp", "quadprog", "clarabel", "highs", "osqp"]
PEERS, LOOPED = [*QP, "svc"], [f"{name}[working_set]" for name in QP[:4]]
LIBLINEAR = ["liblinear[method=primal,raw]", "liblinear[method=dual,raw]"]
LIMIT = 10.0  # seconds for a call
THREADED = [
    *(f"{kind}[n=1000000,d=50]" for kind in ("separable", "overlapping")),
    "overlapping[n=1000000,d=50,loss=squared_hinge,intercept=1]",
    "unbalanced[n=500000,d=100]",
]


class Contest(NamedTuple):
    ours: str
    problems: str
    peers: list[str]
    accuracy: float
    against: str = ""


CONTESTS = {
    "generated": Contest("exact", "generated", PEERS, 1e-6, "the fastest peer"),
    "looped": Contest("exact", "generated, hard", LOOPED, 1e-6, "the fastest with `working_set`"),
    "public": Contest("exact", "public, C = 0.01, 1, 100", PEERS, 1e-6, "the fastest peer"),
    "liblinear": Contest("exact", "public, LinearSVC's", LIBLINEAR, 1e-3, "LIBLINEAR's better"),
    "smo": Contest("smo", "public", ["svc"], 1e-3),
    "smo-textbook": Contest("smo[textbook]", "public", ["svc"], 1e-3),
    "smo-generated": Contest("smo", "generated", ["svc"], 1e-3),
    "smo-textbook-generated": Contest("smo[textbook]", "generated", ["svc"], 1e-3),
    "sgd": Contest("sgd", "generated, soft", ["sklearn-sgd"], 1e-1),
    "sgd-textbook": Contest("sgd[textbook]", "generated, soft", ["sklearn-sgd"], 1e-1),
    "threads": Contest("exact", "from 50 million entries", ["exact"], 1e-6, "itself on 1 thread"),
    "threads-small": Contest(
        "exact", "public, on 2 threads", ["exact"], 1e-6, "itself on 1 thread"
    ),
}


def problems(kind, folder, suite, seed):
    if kind.startswith("generated"):
        for problem in (recipe.build() for recipe in read_suite(suite).recipes(seed)):
            if not kind.endswith("soft" if problem.is_hard else "hard"):
                yield problem
    elif kind.startswith("from"):
        yield from (generate(name, seed=seed) for name in THREADED)
    else:
        changes = {"loss": "squared_hinge", "intercept": 1} if "LinearSVC" in kind else {}
        for data in public.problems(folder):
            for C in (0.01, 1, 100) if "C =" in kind else (1,):
                yield data.replace(C=C, name=f"{data.name}[C={C}]", **changes)


screened = {}


def entrants(contest, cells):
    """The peers; then, without standardising, those whose cells show that they were in time."""
    yield from contest.peers
    for spec in contest.peers:
        if spec != contest.ours and "raw" not in spec and cells[spec].verdict != "timeout":
            yield spec.replace("]", ",raw]") if "[" in spec else f"{spec}[raw]"


def fastest(subject, contest):
    """The peer's spec and cell. If none is verified, one whose call overran."""
    if (key := (subject.problem.digest, *contest.peers, contest.accuracy)) not in screened:
        cells, limit = {}, LIMIT
        for spec in entrants(contest, cells):
            cells[spec] = cell = evaluate(worker(spec), subject, contest.accuracy, limit).cell
            limit = min(limit, 3 * cell.seconds + 0.05) if cell.seconds else limit
        screened[key] = min(
            cells.items(), key=lambda c: (c[1].seconds or 1e9, c[1].verdict != "timeout")
        )
    return screened[key]


def row(problem, contest):
    """The table's row; the ratio, if it counts; and whether that is only a lower bound."""
    subject = Subject(problem, certify(problem))
    spec, theirs = fastest(subject, contest)
    ours = worker(contest.ours, 2) if spec == contest.ours else worker(contest.ours)
    workers = [ours, worker(spec)] if theirs.seconds else [ours]
    mine, *again = race(subject, workers, contest.accuracy, LIMIT)
    theirs = again[0] if again and again[0].seconds else theirs
    ratio = None
    if theirs.seconds or (theirs.verdict == "timeout" and mine.seconds):
        ratio = (theirs.seconds or LIMIT) / (mine.seconds or LIMIT)  # our own miss costs the limit
    sign = "≥ " if not theirs.seconds else "≤ " if not mine.seconds else ""
    times = (f"{c.seconds * 1e3:,.2f}" if c.seconds else c.verdict for c in (mine, theirs))
    line = [f"`{problem.name}`", *times, spec, f"{sign}{ratio:.1f}" if ratio else "not counted"]
    print(*line, file=sys.stderr, flush=True)
    return line, ratio, bool(ratio and not theirs.seconds)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(CONTESTS)))
@click.option("--data", type=click.Path(exists=True, file_okay=False), help="The public files.")
@click.option("--suite", default="large", help="The generated problems.")
@click.option("--seed", default=0)
def main(names, data, suite, seed):
    summary, details = [], []
    for contest in (CONTESTS[name] for name in names or CONTESTS):
        rows = [row(problem, contest) for problem in problems(contest.problems, data, suite, seed)]
        if ratios := [ratio for _, ratio, _ in rows if ratio]:
            against = contest.against or f"`{contest.peers[0]}`"
            facts = f"`{contest.ours}`", contest.problems, against, f"{contest.accuracy:g}"
            counts = f"{len(ratios)} of {len(rows)}", sum(is_bound for *_, is_bound in rows)
            summary.append([*facts, *counts, f"{geometric_mean(ratios):.1f}", f"{min(ratios):.1f}"])
            headers = "problem", "ours (ms)", "peer (ms)", "peer", "ratio"
            details += [
                "### {} on {}, against {}, at {}".format(*facts),
                table([r[0] for r in rows], headers),
            ]
    headers = "ours", "problems", "against", "accuracy", "counted", "lower bounds", "mean", "worst"
    print(table(summary, headers), *details, sep="\n\n")


def table(rows, headers):
    return tabulate(rows, headers, "github", disable_numparse=True)


if __name__ == "__main__":
    main()
