"""From a path to bytes or text."""

from pathlib import Path

from ..errors import InputError


def read_text(path: str | Path) -> str:
    """A small text file, in whatever encoding it was saved."""
    from charset_normalizer import from_bytes

    try:
        match = from_bytes(Path(path).read_bytes()).best()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if match is None:
        raise InputError(f"{path}: not a text file")
    return str(match)
