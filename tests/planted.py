"""Answers with a known mistake or with none, and what the diagnosis makes of them."""

import re
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from marginbench.datasets import Problem, generate
from marginbench.harness import certify, check
from marginbench.solvers import Answer, get

NOISE = 0.02
VISIBLE = 0.1  # how far each part of a mistake must move (w, b): five times the noise
NEAR = 1.5  # the factor within which a C or B that is named must be right
TRIES = 100  # problems that are drawn for a mistake, before it is passed over

PHRASES = {
    "flip": "the sign is flipped",
    "b sign": "b has the wrong sign",
    "w sign": "w has the wrong sign",
    "scale": "boundaries are at",
    "w scale": "times what it should be",
    "b": "w is right, but b",
    "b last": "b seems to be w's last",
    "b first": "b seems to be w's first",
    "shift": "shifted by a column",
    "length": "one too many|lack its last",
    "y twice": "y is applied twice",
    "loss": "the squared hinge|the hinge loss",
    "none": "no intercept",
    "free": "a free intercept",
    "B": "a penalised intercept",
    "sample weights": "sample weights ignored",
    "class weights": "class weights ignored",
    "hard": "for a hard margin",
    "C": "for C = ",
}


class Planted(NamedTuple):
    kinds: set[str]
    answer: Answer
    solved: Problem  # whose optimum it came from


class Trial(NamedTuple):
    kind: str
    grade: str
    problem: Problem
    reason: str


def kinds_named(reason):
    return {kind for kind, phrase in PHRASES.items() if re.search(phrase, reason)}


def formulated(problem, rng):
    """Half keep the default formulation."""
    if rng.random() < 0.5:
        return problem
    return problem.replace(
        loss=pick(rng, "hinge", "squared_hinge"),
        intercept=pick(rng, "free", "free", "none", 1),
        class_weight=pick(rng, None, "balanced", {"positive": 3}),
        sample_weight=pick(rng, None, rng.lognormal(size=problem.n), rng.integers(0, 4, problem.n)),
    )


def generated(rng):
    n, d = int(10 ** rng.uniform(1.5, 3)), pick(rng, 2, 3, 5, 8, 13, 20, 50)
    shape, balance = pick(rng, "gaussian", "correlated", "heavy"), pick(rng, 0.5, 0.35, 0.2)
    C = pick(rng, 0.01, 0.1, 1, 1, 10)
    family, options = pick(
        rng,
        ("overlapping", {"d": d, "shape": shape, "balance": balance}),
        ("separable", {"d": d, "shape": shape, "balance": balance, "C": pick(rng, C, None)}),
        ("noisy", {"d": d}),
        ("unbalanced", {"d": d, "share": 0.1}),
        ("wide", {"n": 40, "d": 100 + d, "C": C / 100}),
        ("sparse", {"d": 20 * d, "nonzeros": 10}),
    )
    problem = generate(family, **{"n": n, "C": C, "seed": int(rng.integers(10**6))} | options)
    if not problem.is_sparse and rng.random() < 0.6:  # real columns are seldom centred
        problem = problem.replace(X=problem.X + rng.normal(size=problem.d))
    return problem


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def other_problems(problem, rng):
    """Each kind of mistake in the objective, as the fields that it changes."""
    C, n = problem.C, problem.n
    found = {"none": {"intercept": "none"}, "free": {"intercept": "free"}}
    found["B"] = {"intercept": pick(rng, 1, 1, 1, 0.1, 0.3, 10)}
    found["C"] = {"C": pick(rng, 1, 0.1, 0.003)}
    if C:
        arbitrary = C * 10 ** rng.uniform(-2, 2)
        found["C"] = {"C": pick(rng, C / n, C * n, 1 / C, 1 / (n * C), arbitrary, arbitrary)}
        found["hard"] = {"C": None}
        found["loss"] = {"loss": "hinge" if problem.loss != "hinge" else "squared_hinge"}
    return found | {
        "sample weights": {"sample_weight": None},
        "class weights": {"class_weight": None},
    }


def slipped(kind, optimum, rng):
    """Its (w, b), before `packed` has put b into w."""
    w, b = optimum.w, optimum.b
    k = pick(rng, 0.5, 2, 1 / np.linalg.norm(w), 10 ** rng.uniform(-1, 1))
    return {
        "flip": (-w, -b),
        "b sign": (w, -b),
        "scale": (k * w, k * b),
        "b": (w, b + pick(rng, -1, 1) * rng.uniform(0.2, 2) * max(1, abs(b))),
        "shift": (pick(rng, np.roll(w, 1), np.roll(w, -1), np.r_[0, w[:-1]], np.r_[0, w]), b),
        "y twice": (optimum.weights @ optimum.problem.X[optimum.support], b),
    }.get(kind, (w, b))


def packed(kinds, answer):
    if "b last" in kinds:
        return Answer(np.r_[answer.w, answer.b], 0)
    return Answer(np.r_[answer.b, answer.w], 0) if "b first" in kinds else answer


SLIPS = ["flip", "b sign", "scale", "b", "b last", "b first", "shift", "y twice"]
MISTAKES = [
    *[(kind,) for kind in SLIPS],
    *[(kind,) for kind in ("loss", "none", "free", "B", "C", "C", "C", "hard")],
    ("sample weights",),
    ("class weights",),
    ("loss", "B"),
    ("loss", "none"),
    ("none", "C"),
    ("loss", "flip"),
    ("B", "b last"),
]


def plant(problem, kinds, rng, visible):
    """The answer under these mistakes; None unless it can be told from its look-alikes."""
    changes = other_problems(problem, rng) | ({"B": {"intercept": 1}} if len(kinds) > 1 else {})
    if set(kinds) - {*changes, *SLIPS}:
        return None
    fields = {key: value for kind in kinds for key, value in changes.get(kind, {}).items()}
    solved = problem.replace(**fields, **{"loss": "hinge"} if problem.is_hard else {})
    true, optimum = certify(problem), certify(solved)
    if not (true.margin and optimum.margin):
        return None
    w, b = slipped(kinds[-1], optimum, rng)
    if not w.any():
        return None

    def from_optimum(**changes):
        other = certify(solved.replace(**changes))
        return distance(optimum.w, optimum.b, other.w, other.b_interval)

    # How far each mistake moves it, and how far it is from the mistake that is most like it.
    moves, gaps = [from_optimum(**{key: getattr(problem, key)}) for key in fields], []
    k = np.linalg.norm(w) / np.linalg.norm(true.w)
    for kind in kinds:
        if kind in ("b last", "b first"):
            moves.append(abs(b))
        elif kind in SLIPS:
            moves.append(distance(w, b, optimum.w, optimum.b_interval))
        if kind in ("B", "free"):
            others = ("free", "none") if kind == "B" else (1,)
            gaps += [from_optimum(intercept=other) for other in others]
        elif kind == "b":
            gaps.append(distance(w, -b, true.w, true.b_interval))
        elif kind == "C":
            gaps.append(distance(w, b, k * true.w, k * np.array(true.b_interval)))
            gaps += [from_optimum(C=None)] if solved.loss != "hinge" else []
        elif kind == "scale" and problem.C:
            other = certify(problem.replace(C=k * problem.C))
            gaps.append(distance(w, b, other.w, other.b_interval))
    is_visible = min(moves) >= visible and min(gaps, default=np.inf) >= visible / 2
    return Planted(set(kinds), Answer(w, b), solved) if is_visible else None


def distance(w, b, other, interval):
    if other is None or len(w) != len(other):
        return np.inf
    in_b = (b - np.clip(b, *interval)) / max(1, abs(b))
    return np.hypot(np.linalg.norm(w - other) / np.linalg.norm(w), in_b)


def noisy(answer, rng, size=NOISE):
    """Off by this share: entry by entry, or in any direction."""
    w, b, z = answer.w, answer.b, rng.standard_normal(len(answer.w))
    if rng.random() < 0.5:
        return Answer(w * (1 + size * z), b * (1 + size * rng.standard_normal()))
    w = w + size * np.linalg.norm(w) * z / np.linalg.norm(z)
    return Answer(w, b and b + size * max(1, abs(b)) * rng.standard_normal())


def graded(planted, reason):
    """`right`, `wrong`, `partial` if it names only some of the mistakes, or `silent`."""
    named, solved = kinds_named(reason), planted.solved
    if "C" in planted.kinds and solved.C * NEAR >= number_after("any C from ", reason):
        named = named - {"hard"} | {"C"}
    if named - planted.kinds:
        return "wrong"
    for field, words in ("C", "for C = "), ("intercept", "(B = "):
        value = number_after(words, reason)
        if value < np.inf and not 1 / NEAR <= value / getattr(solved, field) <= NEAR:
            one, other = certify(solved), certify(solved.replace(**{field: value}))
            if distance(one.w, one.b, other.w, other.b_interval) > NOISE:  # else noise hides it
                return "wrong"
    return "right" if named == planted.kinds else "partial" if named else "silent"


def number_after(words, reason):
    found = re.search(re.escape(words) + r"([\d.]*\d(e[-+]\d+)?)", reason)
    return float(found[1]) if found else np.inf


def planted_trials(source, count, rng, size=NOISE, visible=VISIBLE):
    """Each mistake in turn, on problems from `source(rng)`."""
    for kinds in islice(cycle(MISTAKES), count):
        for _ in range(TRIES):
            problem = formulated(source(rng), rng)
            if planted := plant(problem, kinds, rng, visible):
                reason = check(problem, packed(kinds, noisy(planted.answer, rng, size))).reason
                yield Trial(" + ".join(kinds), graded(planted, reason), problem, reason)
                break


def innocent_trials(source, count, rng, kinds=("noise", "smo", "sgd")):
    """The optimum with noise alone, and solvers that are stopped early."""
    for kind in islice(cycle(kinds), count):
        for _ in range(TRIES):
            problem = formulated(source(rng), rng)
            if not (optimum := certify(problem)).margin:
                continue
            if kind == "noise":
                answer = noisy(Answer(optimum.w, optimum.b), rng, pick(rng, 1e-3, NOISE, 0.05, 0.3))
            else:
                answer = get(kind)(problem, tol=pick(rng, 0.1, 0.01, 0.001))
            if not (result := check(problem, answer, optimum)).passes():
                grade = "hedged" if "stops early" in result.reason else "wrong"
                grade = grade if kinds_named(result.reason) else "silent"
                yield Trial(kind, grade, problem, result.reason)
                break
