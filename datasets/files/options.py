"""How to read a file: the keywords of `load`, checked."""

from typing import Any, Literal, Self

import msgspec
import numpy as np

from ..errors import InputError, unknown


class Options(msgspec.Struct, frozen=True):
    label: str | int | None = None
    drop: str | int | list[str | int] = []
    drop_incomplete: bool = False
    one_hot: bool = False
    positive: str | bool | int | float | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | int | None = None
    zero_based: bool = False

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Self:
        for key in keywords.keys() - set(cls.__struct_fields__):
            raise unknown("option", key, cls.__struct_fields__)
        try:
            return msgspec.convert(msgspec.to_builtins(keywords, enc_hook=_builtin), cls)
        except (msgspec.ValidationError, TypeError) as error:
            raise InputError(f"bad option: {str(error).replace('$.', '')}") from None

    @property
    def mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]


def _builtin(value: Any) -> Any:
    """NumPy's scalars, and its arrays, ranges and pandas indexes of columns."""
    if not isinstance(value, range) and not hasattr(value, "tolist"):
        raise TypeError(f"{value!r} is not a name, a number or a list of them")
    return np.asarray(value).tolist()
