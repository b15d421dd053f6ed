"""Checking the arguments of public calls against their type annotations.

The check is lenient where the meaning is plain: any collection does for a sequence, one text for
several, NumPy's scalars for Python's, and 2.0 for 2.
"""

from __future__ import annotations

import inspect
import io
import os
import reprlib
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, wraps
from numbers import Real
from types import ModuleType, NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from polezero_fast.errors import PolezeroError
from polezero_fast.features.settings import Settings

_PACKAGE = __name__.partition(".")[0]
_COLLECTIONS = (Iterable, Collection, Sequence, list, tuple, set, frozenset)


class _Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    words: str


class _Parameter(NamedTuple):
    rule: _Rule
    is_whole: bool  # takes an int, and no float
    is_array: bool


def with_checks(package: str, name: str, found: Any) -> Any:
    """Give a package a public function, class or module whose calls check their arguments."""
    if inspect.isfunction(found):
        found = _checked(found)
        found.__module__ = package  # where pickle finds this very object
    else:
        _check_members(found)
    setattr(sys.modules[package], name, found)
    return found


@cache
def _check_members(owner: object) -> None:
    """Put checks on the public functions of one of our classes or modules, where they are."""
    home = owner.__name__ if isinstance(owner, ModuleType) else getattr(owner, "__module__", "")
    if not (isinstance(owner, type | ModuleType) and home.startswith(_PACKAGE)):
        return
    for name, member in list(vars(owner).items()):
        function = member.__func__ if isinstance(member, classmethod | staticmethod) else member
        is_public = name == "__init__" or not name.startswith("_")
        if is_public and inspect.isfunction(function) and function.__module__ == home:
            checked = _checked(function)
            setattr(owner, name, checked if function is member else type(member)(checked))


def _checked(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        # Our own calls are mypy's to check, and so are the copies that dataclasses make.
        if str(sys._getframe(1).f_globals.get("__name__")).startswith((_PACKAGE, "dataclasses")):
            return function(*args, **kwargs)
        names, parameters = _parameters(function)
        given = dict(zip(names, args, strict=False)) | kwargs
        for name, value in given.items():
            if name in parameters:
                given[name] = _accepted(name, value, parameters[name])
        positional = [*(given[name] for name in names[: len(args)]), *args[len(names) :]]
        try:
            return function(*positional, **{name: given[name] for name in kwargs})
        except (TypeError, ValueError) as error:
            # Arrays are looked into only now, since converting one twice would be slow.
            for name, value in () if isinstance(error, PolezeroError) else given.items():
                if name in parameters and parameters[name].is_array and not _is_numeric(value):
                    raise _refusal(name, value, parameters[name].rule) from error
            raise

    return checked


def _accepted(name: str, value: Any, parameter: _Parameter) -> Any:
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, Iterator) and not (parameter.is_array or isinstance(value, io.IOBase)):
        value = list(value)  # such as a folder's glob, which would be used up by one look
    if parameter.is_whole and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not parameter.rule.accepts(value):
        raise _refusal(name, value, parameter.rule)
    return value


def _refusal(name: str, value: object, rule: _Rule) -> PolezeroError:
    shown = reprlib.repr(value)
    shown = f"this {type(value).__name__}" if "\n" in shown or "..." in shown else shown
    return PolezeroError(f"{name} cannot be {shown}. Give {rule.words}.")


@cache
def _parameters(function: Callable[..., Any]) -> tuple[list[str], dict[str, _Parameter]]:
    """The names that may be given by position, and what each name takes."""
    hints = get_type_hints(function, localns={"ArrayLike": np.ndarray})
    _check_members(hints.pop("return", None))  # such as the methods of a trained model
    found = inspect.signature(function).parameters.values()
    if any(one.kind is one.VAR_KEYWORD for one in found):  # these are always settings
        hints = {name: hint | None for name, hint in get_type_hints(Settings).items()} | hints
        hints["ceiling_hz"] |= str  # "auto"
    parameters = {}
    for name, hint in hints.items():
        options = _options(hint)
        is_whole = int in options and float not in options
        is_array = any(np.ndarray in (option, *get_args(option)) for option in options)
        parameters[name] = _Parameter(_rule(hint), is_whole, is_array)
    return [one.name for one in found if one.kind <= one.POSITIONAL_OR_KEYWORD], parameters


def _options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _rule(hint: Any) -> _Rule:
    if len(options := _options(hint)) > 1:
        rules = [_rule(option) for option in options]
        tests = [rule.accepts for rule in rules]
        words = " or ".join(dict.fromkeys(rule.words for rule in rules))
        return _Rule(lambda value: any(test(value) for test in tests), words)
    kind = get_origin(hint) or hint
    if kind in _PLAIN_RULES:
        return _PLAIN_RULES[kind]
    if kind in _COLLECTIONS:
        return _collection_rule(kind, get_args(hint))
    if kind in (dict, Mapping):
        values = _rule((Any, *get_args(hint))[-1])
        return _Rule(
            lambda value: isinstance(value, Mapping) and all(map(values.accepts, value.values())),
            f"a dict, each value {values.words}",
        )
    if isinstance(kind, type) and not getattr(kind, "_is_protocol", False):
        return _Rule(lambda value: isinstance(value, kind), f"a {kind.__name__}")
    return _PLAIN_RULES[Any]


def _collection_rule(kind: type, hints: tuple[Any, ...]) -> _Rule:
    is_record = kind is tuple and bool(hints) and hints[-1] is not ...
    items = [_rule(hint) for hint in (hints if is_record else hints[:1] or [Any])]

    def accepts(value: Any) -> bool:
        if isinstance(value, str):
            return hints[:1] == (str,) and not is_record
        if isinstance(value, bytes | Mapping | io.IOBase) or not isinstance(value, Iterable):
            return False
        if isinstance(value, Iterator):  # of arrays, which may not all fit in memory
            return kind is Iterable
        if is_record:
            own = list(value)
            return len(own) == len(items) and all(map(lambda r, v: r.accepts(v), items, own))
        is_table = hasattr(value, "columns")  # which would give its columns' names
        return not is_table and all(map(items[0].accepts, value))

    if is_record:
        return _Rule(accepts, f"({', '.join(item.words for item in items)})")
    return _Rule(accepts, f"a list, each item {items[0].words}")


def _may_be_array(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind != "c"
    is_other = isinstance(value, str | bytes | Mapping)
    return not is_other and (isinstance(value, Sequence | Real) or hasattr(value, "__array__"))


def _is_numeric(value: Any) -> bool:
    try:
        return value is None or callable(value) or np.asarray(value, float) is not None
    except (TypeError, ValueError):
        return False


_PLAIN_RULES: dict[Any, _Rule] = {
    Any: _Rule(lambda value: True, "anything"),
    NoneType: _Rule(lambda value: value is None, "None"),
    bool: _Rule(lambda value: isinstance(value, int) and value in (0, 1), "True or False"),
    int: _Rule(
        lambda v: isinstance(v, int | np.integer) and not isinstance(v, bool), "a whole number"
    ),
    float: _Rule(lambda v: isinstance(v, float | Real) and not isinstance(v, bool), "a number"),
    str: _Rule(lambda value: isinstance(value, str), "text"),
    os.PathLike: _Rule(lambda value: isinstance(value, os.PathLike), "a path"),
    np.ndarray: _Rule(_may_be_array, "an array of real numbers"),
    Callable: _Rule(callable, "a function"),
}
