import io

import pytest

from marginbench.datasets import load


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes, or whatever a function writes to a file."""

    def write(content, name="data.csv"):
        if callable(content):
            content(file := io.BytesIO())
            content = file.getvalue()
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, **options: load(write(content), **options)
