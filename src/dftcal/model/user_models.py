"""The calibrations in the user's data directory, which later commands find by their level."""

import itertools
import logging
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec.structs import replace
from platformdirs import user_data_path

from dftcal.core.errors import ModelError
from dftcal.core.files import record_input
from dftcal.core.generated import create_directory
from dftcal.model import store
from dftcal.model.correction import FragmentCorrection
from dftcal.model.schema import ModelMetadata

_SUFFIX = ".json.gz"
_LOG = logging.getLogger(__name__)


def get_model_directory() -> Path:
    """Return the directory of the user's models, which need not exist."""
    return Path(os.environ.get("DFTCAL_HOME") or user_data_path("dftcal", False)) / "models"


def save_user_model(metadata: ModelMetadata) -> Path:
    """Save a correction under a new name that is made from its level, overwriting no file."""
    directory = get_model_directory()
    create_directory(directory, "Name a file with -o, or another directory in DFTCAL_HOME.")
    stem = (
        "my-"
        + re.sub(r"[^a-z0-9+]+", "-", (metadata.level or metadata.name).casefold()).strip("-")[:80]
    )
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    while True:
        name = next(names)
        if not os.path.lexists(path := directory / f"{name}{_SUFFIX}"):
            with suppress(FileExistsError):  # another process has just taken the name
                store.save_model_file(replace(metadata, name=name), path, exclusive=True)
                return path


def load_user_models() -> list[FragmentCorrection]:
    """Return the user's corrections, newest first. Each unusable file is logged once."""
    directory, files = get_model_directory(), []
    if os.path.islink(directory) and not os.path.exists(directory):  # noqa: PTH110, PTH114
        _warn_unreadable(directory, "")
    for path in directory.glob(f"*{_SUFFIX}"):
        try:
            files.append((path.stat().st_mtime_ns, path))
        except OSError as error:
            _warn_unreadable(path, error.strerror)
        record_input(path)
    loaded = (
        _load_user_model(path, modified_ns) for modified_ns, path in sorted(files, reverse=True)
    )
    return list(filter(None, loaded))


@cache
def _warn_unreadable(path: Path, cause: str | None) -> None:
    if os.path.islink(path):  # noqa: PTH114 (never raises)
        cause = f"it is a broken link to {path.readlink()}"
    _LOG.warning("A saved calibration is not used. %s: %s. Restore or delete it.", path, cause)


@cache
def _load_user_model(path: Path, _modified_ns: int) -> FragmentCorrection | None:
    try:
        correction = store.load_model_file(path, store.decode_fragments)
    except ModelError as error:
        _LOG.warning("A saved calibration is not used. %s", error)
        return None
    correction.kept_in = path
    return correction
