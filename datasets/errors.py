"""The exception for anything that the user can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause; the command line prints it and exits with 2."""


class NotSeparable(InputError):
    """A classifier was asked for a hard margin, and the data has none."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put this before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    if close := get_close_matches(name, names, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    return InputError(f"unknown {kind} {name!r}; known: {', '.join(names) or 'none'}")
