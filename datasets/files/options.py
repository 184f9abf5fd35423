"""How to read a file: the keywords of `load`, checked."""

import os
from contextlib import suppress
from numbers import Integral
from typing import Any, Literal, Self

import msgspec
import numpy as np

from .. import scales
from ..errors import InputError, unknown


class Options(msgspec.Struct, frozen=True):
    label: str | int | None = None
    drop: str | int | list[str | int] = []
    keep: str | int | list[str | int] = []
    labels: str | None = None
    sample_weight: Any = None  # a column, or an array with a weight for each row of the file
    drop_incomplete: bool = False
    one_hot: bool = False
    ignore_case: bool = False
    positive: str | bool | int | float | None = None
    negative: str | bool | int | float | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | int | None = None
    zero_based: bool = False
    test: Any = None  # a path or a DataFrame
    scale: str | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Self:
        for key in keywords.keys() - set(cls.__struct_fields__):
            raise unknown("option", key, cls.__struct_fields__)
        keywords = keywords | {"scale": scales.scale(keywords.get("scale"))}
        weights, test = _weights(keywords.pop("sample_weight", None)), keywords.pop("test", None)
        if not (test is None or is_path(test) or is_frame(test)):
            raise InputError("bad option: test must be a path or a pandas DataFrame")
        try:
            options = msgspec.convert(msgspec.to_builtins(keywords, enc_hook=_builtin), cls)
        except (msgspec.ValidationError, TypeError) as error:
            raise InputError(f"bad option: {str(error).replace('$.', '')}") from None
        if options.labels is not None and options.label is not None:
            raise InputError("give --label for a column or --labels for a file, not both")
        return msgspec.structs.replace(options, sample_weight=weights, test=test)

    @property
    def mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_frame(source: Any) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def _weights(given: Any) -> Any:
    """None, a column as text, or an array of floats."""
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, Integral) and not isinstance(given, bool):
        return str(given)
    with suppress(TypeError, ValueError, OverflowError):
        weights = np.ma.asarray(given)
        if weights.ndim and weights.dtype.kind in "biufO":
            return np.ma.filled(weights.astype(np.float64), np.nan)
    raise InputError("bad option: sample_weight must be a column, or a number for each row")


def _builtin(value: Any) -> Any:
    """Paths, NumPy's scalars, and its arrays, ranges and pandas indexes of columns."""
    if is_path(value):
        return os.fsdecode(value)
    if not isinstance(value, range) and not hasattr(value, "tolist"):
        raise TypeError(f"{value!r} is not a name, a number or a list of them")
    return np.asarray(value).tolist()
