"""HTML, Markdown and LaTeX, from templates that escape whatever is put in them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from . import formatting, formulations, notes, output, page, spreadsheet, tables
from .summary import UNCHECKED, Summary

if TYPE_CHECKING:
    from .figures import Gallery, Pen

LATEX = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"{{{c}}}" for c in "[]*-'\""}  # which would be an argument of \\, or a ligature
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {",": r",\allowbreak{}", "–": "--", "−": "$-$", "‖": r"$\|$", "≤": r"$\le$", "≥": r"$\ge$"}
    | {"α": r"$\alpha$", "ξ": r"$\xi$", "Σ": r"$\Sigma$", "…": r"\dots{}"}
    | {"·": r"$\cdot$"}
)
LATEX_MATHS = str.maketrans(
    {"½": r"\frac{1}{2}", "‖": r"\|", "²": "^2", "ᵢ": "_i", "Σ": r"\sum_i", "−": "-"}
    | {"·": r"\cdot ", "≥": r"\ge"}
)


def html(summary: Summary, out: Path | None) -> str:
    from . import figures  # matplotlib is slow to import

    pens = figures.pens(summary.solvers)
    more = {"figures": figures, "pens": pens, "page": page.Page(summary)}
    return _fill("report.html", summary, None, galleries=_galleries(summary, pens), **more)


def markdown(summary: Summary, out: Path | None) -> str:
    """With `out`, the figures are written to a folder beside it."""
    galleries, links = [], {}
    if out:
        from .figures import pens

        galleries = _galleries(summary, pens(summary.solvers))
        folder = output.figure_folder(out.parent, out.stem, summary.run, ".svg")
        for gallery in (g for g in galleries if g.panels):
            gallery.save(folder / f"{gallery.key}.svg")
            links[gallery.key] = quote(f"{folder.name}/{gallery.key}.svg")
    return _fill("report.md", summary, escape_markdown, galleries=galleries, links=links)


def latex(summary: Summary, out: Path | None) -> str:
    """With `out`, each panel is written to a folder beside it, as PDF and its numbers as CSV."""
    files = []
    if out:
        from .figures import pens

        stem = re.sub(r"\W", "-", out.stem)  # a name that TeX takes as it is
        folder = output.figure_folder(out.parent, stem, summary.run, ".pdf", ".csv")
        # Answers' hyperplanes differ in colour alone, so they are left out.
        for gallery in _galleries(summary, pens(summary.solvers, True), has_answers=False):
            for k, panel in enumerate(gallery.panels, 1):
                path = folder / f"{gallery.key}-{k}.csv"
                start = {"figure": f"{panel.title}; {panel.note}"}
                points = panel.pdf(path.with_suffix(".pdf"))
                rows = [start | {"series": p.series} | p.numbers for p in points]
                path.write_text(spreadsheet.sheet(list(rows[0]), rows), encoding="utf-8")
                files.append((gallery, panel, f"{folder.name}/{path.stem}"))
    return _fill("report.tex", summary, _latex, files=files, maths=_latex_maths)


def _galleries(
    summary: Summary, pens: dict[str, "Pen"], has_answers: bool = True
) -> list["Gallery"]:
    """Geometry may have no panel, and only say why."""
    from . import commits, max_margin, plots

    drawn = plots.Plots(summary, pens)
    found = [*drawn.timings(), drawn.geometry(has_answers), max_margin.gallery(summary.problems)]
    return [gallery for gallery in (commits.gallery(summary.run), *found) if gallery.text]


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
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "tables": tables,
        "formatting": formatting,
        "notes": notes,
        "objective": formulations.objective,
        "UNCHECKED": UNCHECKED,
    }
    return environment.get_template(name).render(summary=summary, run=summary.run, **more)


def escape_markdown(value: Any) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~$#!@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", formatting.plain(value))
    return f"**{text}**" if isinstance(value, tables.Best) else text


def _latex(value: Any) -> str:
    text = formatting.plain(value).translate(LATEX)
    return rf"\textbf{{{text}}}" if isinstance(value, tables.Best) else text


def _latex_maths(formula: str) -> str:
    return "$" + formula.translate(LATEX_MATHS).replace("max", r"\max") + "$"
