"""What `check` reads: an answer, a model file or a certificate."""

import json
from contextlib import suppress
from pathlib import Path

from marginbench.datasets import Problem
from marginbench.datasets.files import read_text
from marginbench.datasets.files.source import blamed
from marginbench.solvers import Answer
from marginbench.solvers.plugins.program import read_answer

from ..proof import certificate


def read_claim(path: str | Path, problem: Problem) -> Answer | certificate.Stored:
    text, document = read_text(path), None
    with suppress(ValueError):
        document = json.loads(text)
    with blamed(str(path)):
        if isinstance(document, dict) and document.get("format") == certificate.FORMAT:
            return certificate.parse(document)
        return read_answer(text, problem)
