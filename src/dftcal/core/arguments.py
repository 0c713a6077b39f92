"""What every public function does before its work."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, wraps
from inspect import Parameter, signature
from itertools import chain, islice
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from dftcal.core.errors import InputError
from dftcal.core.files import track_files

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_ACCEPTED_TYPES: dict[Any, Any] = {float: Real, int: Integral, bool: (Integral, np.bool_)}
_INPUT_PATHS_ATTRIBUTE = "_input_paths"
_MAX_CHECKED_COUNT = 100  # elements of a collection
_TYPE_DESCRIPTIONS = {float: "a number", int: "a whole number", bool: "True or False", str: "text"}


def wrap_public(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Refuse an argument that is not of its annotated type, and track the files that are read.

    A result records those files, so that a later call that takes it, such as `report`, does not
    replace one. That includes the result's own methods, if they have this decorator.
    """
    parameters = cache(lambda: signature(function).parameters)

    @wraps(function)
    def call_checked(*values: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        for name, value in [*zip(parameters(), values, strict=False), *keywords.items()]:
            if name in parameters() and not _matches_type(
                value, hint := parameters()[name].annotation
            ):
                expected = _TYPE_DESCRIPTIONS.get(next(iter(get_args(hint)), hint), "another type")
                raise InputError(
                    f"`{name}` cannot be {value!r:.60}. Give {expected}, as "
                    f"help(dftcal.{function.__name__}) describes."
                )
        arguments = *values, *keywords.values()
        with track_files(chain.from_iterable(map(_get_input_paths, arguments))) as paths:
            result = function(*values, **keywords)
        for holder in (result, getattr(result, "correction", None)):
            if paths and hasattr(holder, "__dict__"):
                vars(holder)[_INPUT_PATHS_ATTRIBUTE] = frozenset(paths)
        return result

    return call_checked


def check_confidence(confidence_level: float) -> None:
    """Refuse a confidence level that is not a fraction."""
    if not 0 < confidence_level < 1:
        raise InputError(f"The confidence is {confidence_level:g}. Give a fraction, such as 0.95.")


def _get_input_paths(result: Any) -> frozenset[Path]:
    paths: frozenset[Path] = getattr(result, "__dict__", {}).get(
        _INPUT_PATHS_ATTRIBUTE, frozenset()
    )
    return paths


def _matches_type(value: Any, hint: Any) -> bool:
    origin = get_origin(hint)
    if hint is Any or hint is Parameter.empty or isinstance(hint, str):
        return True
    if origin in (Union, UnionType):
        return any(_matches_type(value, part) for part in get_args(hint))
    if origin in (Sequence, Iterable):  # an iterator is left unread
        elements = islice(value, _MAX_CHECKED_COUNT) if isinstance(value, Collection) else ()
        return isinstance(value, Iterable) and all(
            _matches_type(element, get_args(hint)[0]) for element in elements
        )
    if origin is Mapping and isinstance(value, Mapping):
        key_type, value_type = get_args(hint)
        return all(
            _matches_type(key, key_type) and _matches_type(element, value_type)
            for key, element in value.items()
        )
    return isinstance(value, _ACCEPTED_TYPES.get(hint, origin or hint))
