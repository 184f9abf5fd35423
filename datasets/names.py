"""Names that carry their options, such as `separable[n=100,d=2]` and `svc[raw]`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .errors import InputError

_WORDS = {"true": True, "false": False, "none": None}


def parse(text: str) -> tuple[str, dict[str, Any]]:
    """The bare name and its options. An option with no value is true."""
    if not (match := re.fullmatch(r"(.+?)\[([^\[\]]*)\]", text.strip())):
        return text.strip(), {}
    options: dict[str, Any] = {}
    for item in filter(str.strip, match[2].split(",")):
        key, has_value, word = (part.strip() for part in item.partition("="))
        if not key.isidentifier() or key in options or (has_value and not word):
            raise InputError(f"{text}: {item.strip()!r} should be key=value, with each key once")
        options[key] = value(word) if has_value else True
    return match[1].strip(), options


def value(word: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(word)
    return _WORDS.get(word.lower(), word)


def spell(name: str, options: Mapping[str, Any]) -> str:
    """The inverse of `parse`."""
    items = [key if v is True else f"{key}={_word(v)}" for key, v in options.items()]
    return f"{name}[{','.join(items)}]" if items else name


def _word(v: Any) -> str:
    if isinstance(v, float):
        return f"{v:g}" if float(f"{v:g}") == v else repr(v)
    return str(v).lower() if v is None or v is False else str(v)
