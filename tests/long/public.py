"""A folder of data files, as problems."""

import sys
from pathlib import Path

from marginbench.datasets import InputError, load

# What well-known public files need in order to be read. Any other must need nothing.
OPTIONS = {
    "bank.csv": {"one_hot": True},
    "breast-cancer-wisconsin.data": {"drop": 1, "drop_incomplete": True},
    "colon-cancer.txt": {"label": 1},
    "wdbc.data": {"label": 2, "drop": 1},
}


def problems(folder):
    """X and y that are kept apart are NAME.data and NAME.labels."""
    for file in sorted(Path(folder).iterdir()) if folder else ():
        labels = file.with_suffix(".labels")
        if file.is_file() and file != labels:
            options = OPTIONS.get(file.name, {"labels": labels} if labels.exists() else {})
            try:
                yield load(file, **options)
            except InputError as error:
                print(f"left out: {error}", file=sys.stderr)
