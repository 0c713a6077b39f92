"""Telling an output that cannot be parsed from a bug in the code that parses it."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import ValidationError

from dftcal.core.errors import DftcalError, InputError

# What a missing line or a garbled number causes in correct code.
_PARSE_ERRORS = (ArithmeticError, LookupError, ValueError, RecursionError, ValidationError)
_PACKAGE = Path(__file__).parents[1]
_LOG = logging.getLogger(__name__)


class ReaderBugError(DftcalError):
    """A reader raised an exception that no input should cause. It costs only that file's row."""


@contextmanager
def report_parse_errors() -> Iterator[None]:
    """Turn a parse error into `InputError`, and any other exception into `ReaderBugError`."""
    try:
        yield
    except (DftcalError, MemoryError):
        raise
    except _PARSE_ERRORS as error:
        raise InputError(
            "The output is damaged, or laid out in a way that dftcal does not know. If it is the "
            f"program's own, unedited file, please report it ({_locate_error(error)})."
        ) from error
    except Exception as error:
        _LOG.debug("A reader failed.", exc_info=True)
        detail = " ".join(str(error).split())[:200]
        raise ReaderBugError(
            f"A bug in dftcal stopped it from reading the file: {type(error).__name__} at "
            f"{_locate_error(error)} ({detail}). Please report it, with the file."
        ) from error


def _locate_error(error: Exception) -> str:
    """Return the innermost line of dftcal that an exception passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next(f for f in reversed(frames) if Path(f.filename).is_relative_to(_PACKAGE))
    module = Path(frame.filename).relative_to(_PACKAGE).as_posix()
    return f"{module}:{frame.lineno}"
