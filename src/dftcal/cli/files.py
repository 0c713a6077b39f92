"""The files that a command is told to write."""

import os
from collections.abc import Iterable
from pathlib import Path

from dftcal.core.errors import InputError
from dftcal.core.files import declare_outputs, resolve_path


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before any work, an output that is an input or another output, or cannot be made."""
    paths, sources = [path for path in outputs if path], [path for path in inputs if path]
    if len(set(map(resolve_path, paths))) < len(paths):
        raise InputError(f"{paths[0]} is named for two outputs. Give each its own file.")
    for path in paths:
        if os.path.isdir(path) or not os.path.isdir(resolve_path(path).parent):  # noqa: PTH112
            raise InputError(
                f"{path} cannot be written: it is a directory, or its directory is missing."
            )
        if os.path.isfile(path) and any(_is_read_from(path, source) for source in sources):  # noqa: PTH113
            raise InputError(f"{path} is one of the inputs. Write to another file.")
    declare_outputs(paths)


def _is_read_from(path: Path, source: Path | str) -> bool:
    if os.path.isdir(source) and resolve_path(path).is_relative_to(resolve_path(Path(source))):  # noqa: PTH112
        from dftcal.readers.outputs import find_reader

        return find_reader(path) is not None
    return os.path.isfile(source) and path.samefile(source)  # noqa: PTH113


def get_model_name(output: Path | None) -> str | None:
    """Return the name of the model that is saved as `output`."""
    return output.name.split(".json")[0] if output else None
