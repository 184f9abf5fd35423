"""What is drawn of a problem is true of it."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import imread
from msgspec.structs import replace

from marginbench.datasets import InputError, generate
from marginbench.harness import certify
from marginbench.harness.checking.projection import _three_rows, picture, view
from marginbench.harness.report import geometry, max_margin
from marginbench.harness.store.records import Picture, ProblemRecord
from marginbench.harness.verdicts import Outcome
from marginbench.solvers import Answer


def solved(name):
    problem = generate(name)
    return problem, certify(problem)


def record_of(name):
    p, o = solved(name)
    w = o.w.tolist() if p.d == 2 and o.w is not None else None
    return ProblemRecord(
        p.name, "", p.n, p.d, p.C, p.is_sparse, o.outcome, o.margin, None, w, o.b, picture(p, o)
    )


def arrays(drawn):
    return map(np.array, (drawn.points, drawn.labels, drawn.weights))


def test_a_sample_is_bounded_and_keeps_the_support():
    problem, optimum = solved("separable[n=20000,d=2,balance=0.001]")
    points, labels, weights = arrays(picture(problem, optimum))
    assert len(points) < 500
    assert (labels > 0).sum() == 20
    assert (weights * labels) @ points == pytest.approx(optimum.w)


def test_a_projection_holds_distances_from_the_hyperplane():
    problem, optimum = solved("planted[n=3000,d=9,margin=0.25]")
    points, labels, _ = arrays(picture(problem, optimum))
    assert points[labels > 0, 0].min() == pytest.approx(0.125)
    assert points[labels < 0, 0].max() == pytest.approx(-0.125)


def test_a_projection_is_in_the_plane_of_the_answer():
    problem, optimum = solved("separable[d=7]")
    w = optimum.w + np.arange(7) / 10
    _, basis, _ = view(problem, optimum, towards=w)
    assert basis.T @ basis == pytest.approx(np.eye(2))
    assert basis @ (w @ basis) == pytest.approx(w)


@pytest.mark.parametrize("name", ["xor[n=5000]", "overlapping[n=600,d=90,distance=0,C=hard]"])
def test_the_point_drawn_is_in_both_hulls(name):
    points, labels, weights = arrays(picture(*solved(name)))
    assert weights.min() >= 0
    assert weights[labels > 0].sum() == pytest.approx(1)
    assert weights[labels < 0].sum() == pytest.approx(1)
    assert (weights * labels) @ points == pytest.approx([0, 0], abs=1e-9)


def test_three_rows_give_the_point_of_many():
    points = np.random.default_rng(0).standard_normal((500, 2))
    fewer = _three_rows(points, np.full(500, 1 / 500))
    assert np.count_nonzero(fewer) <= 3
    assert fewer @ points == pytest.approx(points.mean(axis=0))


@pytest.mark.parametrize(
    "name", ["separable[d=2]", "offset[d=2,by=1e9]", "units[d=2,scale=1e-30]", "separable[d=6]"]
)
def test_the_boundaries_drawn_pass_through_the_support_vectors_drawn(name):
    record, ax = record_of(name), Figure().add_subplot()
    geometry.panel(record, record.picture, []).draw(ax)
    below, above = (
        line.get_xydata()
        for line in ax.lines
        if line.is_dashed() and len(line.get_xdata()) == 2 and line.get_marker() == "None"
    )
    outlined = {m.get_marker(): m.get_xydata() for m in ax.lines if m.get_markeredgewidth() == 0.8}
    for (start, end), rows in ((below, outlined["s"]), (above, outlined["o"])):
        normal = (end - start)[::-1] * [1, -1] / np.linalg.norm(end - start)
        assert len(rows)
        assert abs((rows - start) @ normal).max() < 1e-5


def test_with_no_intercept_a_conflict_is_drawn_about_the_origin():
    # The classes' hulls are far apart, but 0 = ½ (1, 0) + ¼ (0, 2) − ¼ (2, 2).
    drawn = Picture([[1, 0], [0, 2], [2, 2], [9, 9]], [1, 1, -1, -1], [0.5, 0.25, 0.25, 0])
    record = ProblemRecord("p", "", 4, 2, None, False, Outcome.NON_SEPARABLE, intercept="none")
    (panel := geometry.panel(record, drawn, [])).draw(ax := Figure().add_subplot())
    (hull,), (star,) = ax.patches, (line for line in ax.lines if line.get_marker() == "*")
    assert {*map(tuple, hull.get_xy())} == {(1, 0), (0, 2), (-9, -9)}
    assert star.get_xydata().tolist() == [[0, 0]]
    assert "0 is in the hull of the y x" in panel.note

    record.d, drawn = 1, Picture([[1, 0], [3, 0]], [1, -1], [0.75, 0.25], projected=True)
    geometry.panel(record, drawn, []).draw(ax := Figure().add_subplot())
    assert {*map(tuple, ax.patches[0].get_xy())} == {(-3, 0), (1, 0)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [[[2, 0]], [[2, 0], [3, 1], [5, -1]]])
def test_one_class_has_a_hyperplane_when_there_is_no_intercept(points):
    drawn = Picture(points, [1] * len(points), [0.25] + [0] * (len(points) - 1))
    record = ProblemRecord("p", "", len(points), 2, None, False, Outcome.OPTIMAL, 4.0)
    record.w, record.b, record.intercept = [0.5, 0], 0.0, "none"
    (panel := geometry.panel(record, drawn, [])).draw(ax := Figure().add_subplot())
    upright = [line.get_xdata() for line in ax.lines if line.get_marker() == "None"]
    assert np.array(upright) == pytest.approx(np.array([[-2, -2], [2, 2], [0, 0]]))
    assert [name for name, _ in panel.key][:2] == ["class +1", "support vector"]


@pytest.mark.parametrize("seed", range(5))
def test_each_step_to_the_maximum_margin_is_what_its_caption_says(seed):
    problem, optimum = solved(f"separable[n=40,d=2,seed={seed}]")
    steps = max_margin.steps(problem.X, problem.y, optimum.w)
    for step, classes in zip(steps, (0, 1, 2, 2), strict=True):
        assert (problem.y * (problem.X @ step.u - step.level)).min() >= step.radius * (1 - 1e-9)
        assert len(set(problem.y[step.touches(problem.X)])) == classes
    a, b, c, d = steps
    assert a.radius < b.radius < c.radius < d.radius
    assert a.level == b.level != c.level
    assert a.u.tolist() == b.u.tolist() == c.u.tolist()
    assert [*d.u / d.radius, -d.level / d.radius] == pytest.approx([*optimum.w, optimum.b])


def test_the_steps_use_a_problem_of_the_run_if_one_will_do():
    unfit = [record_of(name) for name in ("xor", "hairline", "overlapping[d=2]", "separable")]
    fit = record_of("offset[d=2,by=1e9]")
    others = {"intercept": "none"}, {"intercept": 1.0}, {"weighted": True}, {"picture": None}
    unfit += [replace(fit, name="other", **change) for change in others]
    assert max_margin.GENERATED in max_margin.gallery(unfit).text
    gallery = max_margin.gallery([*unfit, fit])
    assert fit.name in gallery.text
    assert f"Radius {fit.margin / 2:.3g}." in gallery.panels[-1].note


@pytest.mark.parametrize(
    "name",
    [
        "overlapping[d=2]",
        "xor",
        "one-class",
        "one-class[n=2,d=1]",
        "zero-w",
        "separable[n=2,d=2]",
        "separable[d=1]",
        "overlapping[d=1,C=hard]",
        "conflict[n=3,d=2]",
        "offset[by=1e12]",
        "units[scale=1e-40]",
        "free-intercept[d=2]",
        "sparse[n=100,d=300]",
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_kind_of_problem_is_plotted(name, tmp_path):
    problem, optimum = solved(name)
    problem = problem.replace(name=r"$\broken{$")
    geometry.save_plot(problem, optimum, tmp_path / "a.PNG", Answer(np.ones(problem.d), 0.0))
    axes = imread(tmp_path / "a.PNG")[110:450, 110:, :3]
    colours = [to_rgb(colour) for colour, _ in geometry.CLASSES.values()]
    assert any((abs(axes - colour).max(axis=2) < 0.02).any() for colour in colours)


@pytest.mark.parametrize(
    "answer", [None, Answer.non_separable(), Answer([np.nan, 1], 0), Answer([1], 0), "text"]
)
def test_an_answer_with_no_hyperplane_is_left_out(answer, tmp_path):
    geometry.save_plot(*solved("separable[n=9,d=2]"), tmp_path / "a.svg", answer)
    assert "the answer" not in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("name", ["a.txt", "a"])
def test_an_unknown_image_type_is_refused(name, tmp_path):
    with pytest.raises(InputError, match="png"):
        geometry.save_plot(*solved("xor[n=8]"), tmp_path / name)
    assert not list(tmp_path.iterdir())
