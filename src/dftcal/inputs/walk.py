"""Traversing the files, directories and objects among a user's inputs."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dftcal.core.errors import Reason
from dftcal.core.files import record_input, resolve_path, walk_files
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, try_step

_LOG = logging.getLogger(__name__)
# A run's directory says more about it than a name that every run has.
_STANDARD_NAME = re.compile(r"OUTCAR|vasprun\.xml|output\.dat|log\.vib")


class InputHandlers(NamedTuple):
    """The handler for each kind of input.

    Attributes
    ----------
    read_file
        Reads the `path` of a stub sample; the flag is whether the user named that file.
        A file that was found in a directory may return nothing, and is then skipped.
    read_object
        Reads an object that is not a path.
    empty_directory_message
        The message for a directory in which every file is skipped.
    """

    read_file: Callable[[Sample, Path, bool], Iterable[SampleOrRefusal]]
    read_object: Callable[[Any], Iterable[SampleOrRefusal]]
    empty_directory_message: str


def to_list(inputs: Any) -> list[Any]:
    """Return one input or several as a list."""
    return list(inputs) if isinstance(inputs, list | tuple | set | Iterator) else [inputs]


def walk_inputs(inputs: Any, handlers: InputHandlers) -> list[Iterable[SampleOrRefusal]]:
    """Return the samples of each input. A file that cannot be read gives a refusal."""
    parts: list[Iterable[SampleOrRefusal]] = []
    for source in to_list(inputs):
        if not isinstance(source, str | os.PathLike):
            parts.append(handlers.read_object(source))
        elif os.path.isdir(path := Path(source)):  # noqa: PTH112 (Path.is_dir raises on a long name)
            parts.append(_read_directory(path, handlers))
        else:
            parts.append(
                _read_file(
                    _create_stub_sample(path, Path(path.name)), path, handlers, is_explicit=True
                )
            )
    return parts


def _read_directory(directory: Path, handlers: InputHandlers) -> list[SampleOrRefusal]:
    samples, skipped = list[SampleOrRefusal](), []
    for path, fault in walk_files(directory):
        stub = _create_stub_sample(path, relative := path.relative_to(directory))
        file_samples = (
            [stub.refuse(Reason.BAD_INPUT, fault)] if fault else _read_file(stub, path, handlers)
        )
        samples += file_samples
        skipped += [] if file_samples else [relative.as_posix()]
    if not samples:
        stub = Sample(directory.name or str(directory), str(directory))
        return [stub.refuse(Reason.BAD_INPUT, handlers.empty_directory_message)]
    if skipped:
        overflow_note = f" and {len(skipped) - 5} more" * (len(skipped) > 5)
        _LOG.info(
            "%s: skipped as not outputs: %s%s", directory, ", ".join(skipped[:5]), overflow_note
        )
    return samples


def _read_file(
    stub: Sample, path: Path, handlers: InputHandlers, is_explicit: bool = False
) -> Iterable[SampleOrRefusal]:
    samples = try_step(lambda _: handlers.read_file(stub, path, is_explicit), stub)
    if is_explicit or samples:  # also a file that is refused on its first bytes
        record_input(path)
    return [samples] if isinstance(samples, Refusal) else samples


def _create_stub_sample(path: Path, relative: Path) -> Sample:
    """Return the sample of a file that was found at this relative path, with its name."""
    uncompressed_name = path.name.removesuffix(".gz")
    name = (relative.parent / Path(uncompressed_name).stem).as_posix()
    if _STANDARD_NAME.fullmatch(uncompressed_name):
        name = (
            relative.parent.as_posix() if relative.parent.name else resolve_path(path).parent.name
        )
    return Sample(name, str(path), path=path)
