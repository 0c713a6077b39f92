"""Calls into ASE's parsers, whose failures mean a damaged file."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from dftcal.core.errors import InputError


@contextmanager
def catch_parser_errors() -> Iterator[None]:
    """Raise `InputError` for any error of the enclosed block, which must call ASE alone."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:  # ASE and SQLite raise errors of every kind, even assertions
        raise InputError("The file is cut off or damaged. Copy it or write it again.") from error


def iter_frames(frames: Iterable[Any]) -> Iterator[Any]:
    """Yield from one of ASE's lazy readers, without catching the consumer's errors."""
    with catch_parser_errors():
        iterator = iter(frames)
    while True:
        with catch_parser_errors():
            frame = next(iterator, None)
        if frame is None:
            return
        yield frame
