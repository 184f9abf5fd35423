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
        key, has_value, given = (part.strip() for part in item.partition("="))
        if not key.isidentifier() or key in options or (has_value and not given):
            raise InputError(f"{text}: {item.strip()!r} should be key=value, with each key once")
        options[key] = value(given) if has_value else True
    return match[1].strip(), options


def value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def pairs(text: str) -> dict[str, Any] | None:
    """`a=1+b=2` or `a=1,b=2` as a dictionary. None if it is not that, or a key repeats."""
    item = r"(.+?)=([^=+,eE]+(?:[eE]\+?[^=+,]*)?)(?:[+,]|$)"
    found = {key.strip(): value(given) for key, given in re.findall(item, text)}
    is_whole = re.fullmatch(f"(?:{item})+", text) and len(found) == len(re.findall(item, text))
    return found if is_whole else None


def spell(name: str, options: Mapping[str, Any]) -> str:
    """The inverse of `parse`."""
    items = [key if v is True else f"{key}={word(v)}" for key, v in options.items()]
    return f"{name}[{','.join(items)}]" if items else name


def with_options(name: str, options: Mapping[str, Any]) -> str:
    """The name with these options as well, whatever text it has."""
    added = spell("", options)
    return f"{name[:-1]},{added[1:]}" if added and name.endswith("]") else name + added


def word(v: Any) -> str:
    if isinstance(v, float):
        return f"{v:g}" if float(f"{v:g}") == v else repr(v)
    return str(v).lower() if v is None or v is False else str(v)
