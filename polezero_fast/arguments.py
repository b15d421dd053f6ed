"""Checking the arguments of public calls against their type annotations.

The check is lenient where the meaning is plain: any collection does for a sequence, one text for
several, NumPy's scalars for Python's, and 2.0 for 2. It imports nothing heavy, since `--help`
needs the settings, and it must cost little beside the measurement of one short token.
"""

from __future__ import annotations

import inspect
import io
import os
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from polezero_fast.errors import PolezeroError

Function = TypeVar("Function", bound=Callable[..., Any])


class _Array:
    """Stands for NumPy's ``ArrayLike`` and ``ndarray`` among the annotations."""


_LISTS = (Iterable, Collection, Sequence, list, tuple, set)
_WORDS = {
    NoneType: "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    os.PathLike: "a path",
    Callable: "a function",
    Mapping: "a dict",
    _Array: "an array of real numbers",
}


def checked(function: Function) -> Function:
    """Make a function raise ``PolezeroError`` for an argument that does not fit its annotation."""
    names = list(inspect.signature(function).parameters)

    @wraps(function)
    def with_checks(*args: Any, **kwargs: Any) -> Any:
        hints = _hints(function)
        positional = [_accepted(name, x, hints) for name, x in zip(names, args, strict=False)]
        named = {name: _accepted(name, value, hints) for name, value in kwargs.items()}
        return function(*positional, *args[len(names) :], **named)

    return cast(Function, with_checks)


def check_fields(instance: Any) -> None:
    """Check a dataclass's fields in the same way. It belongs in ``__post_init__``."""
    hints = _hints(type(instance))  # type: ignore[arg-type]
    for name, options in hints.items():
        if type(value := getattr(instance, name)) not in options:
            object.__setattr__(instance, name, _accepted(name, value, hints))


def _accepted(name: str, value: Any, hints: Mapping[str, tuple[Any, ...]]) -> Any:
    """The value as a plain Python one, if it is one of the things that its name may be."""
    if (options := hints.get(name)) is None or type(value) in options:
        return value
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, float) and value.is_integer() and int in options and float not in options:
        value = int(value)
    if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
        if Iterable[_Array] in options:  # they may not all fit in memory
            return value
        value = list(value)  # such as a folder's glob, which one look would use up
    if any(_fits(value, option) for option in options):
        return value
    shown = reprlib.repr(value)
    shown = f"this {type(value).__name__}" if "\n" in shown or "..." in shown else shown
    raise PolezeroError(f"{name} cannot be {shown}. Give {_in_words(options)}.")


def _fits(value: Any, hint: Any) -> bool:
    kind, items = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, option) for option in items)
    if kind is bool:
        return value is True or value is False or (isinstance(value, Integral) and value in (0, 1))
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if kind is _Array or getattr(kind, "__name__", "") == "ndarray":
        return _is_array(value)
    if kind in (dict, Mapping):
        return isinstance(value, Mapping) and all(_fits(x, items[1]) for x in value.values())
    if kind not in _LISTS:
        return kind is Any or isinstance(value, kind)
    is_record = kind is tuple and items[-1] is not ...
    if isinstance(value, str):
        return items[0] is str and not is_record
    # A data frame would give its columns' names, and a file its lines.
    is_other = isinstance(value, bytes | Mapping | io.IOBase) or hasattr(value, "columns")
    if is_other or not isinstance(value, Iterable):
        return False
    if is_record:
        return len(own := list(value)) == len(items) and all(map(_fits, own, items))
    return all(_fits(item, items[0]) for item in value)


def _is_array(value: Any) -> bool:
    import numpy as np

    try:
        array = np.asarray(value)
        if array.dtype == object and array.ndim:  # such as a column of pandas with gaps
            array = array.astype(float)
    except (TypeError, ValueError):
        return False
    return array.dtype.kind in "biuf"


def _in_words(options: Iterable[Any]) -> str:
    words = []
    for option in options:
        kind, items = get_origin(option) or option, get_args(option)
        if kind is tuple and items[-1] is not ...:
            words.append(f"({', '.join(_in_words(_options(item)) for item in items)})")
        elif kind in _LISTS:
            words.append(f"a list, each item {_in_words(_options(items[0]))}")
        else:
            words.append(_WORDS.get(kind) or f"a {kind.__name__}")
    return " or ".join(words)


@cache
def _hints(owner: Callable[..., Any]) -> dict[str, tuple[Any, ...]]:
    """What each parameter or field may be."""
    hints = get_type_hints(owner, localns={"ArrayLike": _Array})
    return {name: _options(hint) for name, hint in hints.items() if name != "return"}


def _options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
