"""HTML, Markdown and LaTeX, from templates that escape whatever is put in them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from . import formatting, tables
from .summary import Summary, timed

VERIFIED = (
    "For each problem, marginbench first proves the outcome: it bounds the distance to the unique"
    " optimum (w*, b*) by a duality gap, or finds a point in both classes' hulls. It believes no"
    " solver's status. An answer is verified at an accuracy when its error, plus the proof's own"
    " uncertainty, is within that accuracy in every timed repeat. The error is the larger of"
    " ‖w − w*‖ / ‖w*‖ and, over all rows, |f(x) − f*(x)| / max(1, |f*(x)|), where f(x) = w·x + b."
    " Where no solution exists, saying so is verified. Each solver is timed at the cheapest of its"
    " tolerances that passes."
)
LATEX = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"{{{c}}}" for c in "[]*-'\""}  # which would be an argument of \\, or a ligature
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {",": r",\allowbreak{}", "–": "--", "−": "$-$", "‖": r"$\|$", "≤": r"$\le$", "≥": r"$\ge$"}
    | {"α": r"$\alpha$", "ξ": r"$\xi$", "Σ": r"$\Sigma$", "…": r"\dots{}"}
)


def html(summary: Summary, out: Path | None) -> str:
    return _fill("report.html", summary, None, **_figures(summary))


def markdown(summary: Summary, out: Path | None) -> str:
    """With `out`, the figures are written to a folder beside it."""
    figures: dict[str, Any] = {"timings": [], "geometry": None, "why": None}
    links = {}
    if out:
        figures = _figures(summary)
        folder = out.with_name(f"{out.stem}-figures")
        folder.mkdir(exist_ok=True)
        for gallery in filter(None, [*figures["timings"], figures["geometry"], figures["why"]]):
            gallery.save(folder / f"{gallery.key}.svg")
            links[gallery.key] = quote(f"{folder.name}/{gallery.key}.svg")
    return _fill("report.md", summary, escape_markdown, links=links, **figures)


def latex(summary: Summary, out: Path | None) -> str:
    return _fill("report.tex", summary, _latex)


def _figures(summary: Summary) -> dict[str, Any]:
    from . import figures, max_margin, plots  # matplotlib is slow to import

    pens = figures.pens(summary.solvers)
    drawn = plots.Plots(summary, pens)
    geometry = drawn.geometry()
    return {
        "pens": pens,
        "timings": drawn.timings(),
        "geometry": geometry if geometry.panels else None,
        "why": max_margin.gallery(summary.problems),
    }


def _fill(name: str, summary: Summary, escape: Callable[[Any], str] | None, **more: Any) -> str:
    def finalize(value: Any) -> Any:
        if hasattr(value, "__html__"):  # marked as safe by the template
            return value
        return escape(value) if escape else formatting.plain(value)

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=escape is None,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {
        "tables": tables,
        "formatting": formatting,
        "timed": timed,
        "VERIFIED": VERIFIED,
    }
    return environment.get_template(name).render(summary=summary, run=summary.run, **more)


def escape_markdown(value: Any) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", formatting.plain(value))
    return f"**{text}**" if isinstance(value, tables.Best) else text


def _latex(value: Any) -> str:
    text = formatting.plain(value).translate(LATEX)
    return rf"\textbf{{{text}}}" if isinstance(value, tables.Best) else text
