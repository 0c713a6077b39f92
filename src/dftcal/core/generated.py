"""Writing files whose names dftcal chooses, without replacing anyone else's work.

Each Python file ends in comments that give the checksums of the files written with it. An existing
file is replaced only if its content still has one of those checksums.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dftcal.core.errors import InputError
from dftcal.core.files import check_not_inputs, write_atomically

_COMMENT = b"# dftcal may replace the file with this checksum: "
_CHECKSUM_LINE = re.compile(rb"(?m)^%s([0-9a-f]{16})\r?\n" % _COMMENT)
_MAX_BYTES = 2**28


def write_generated_files(files: Mapping[Path, str]) -> None:
    """Write all of `files`, or none if that would replace a foreign or an edited file.

    Call this before writing a command's other outputs. Missing directories are created.
    """
    check_not_inputs(files)
    contents = {
        path: (text.removesuffix("\n") + "\n").encode(errors="replace")
        for path, text in files.items()
    }
    checksums = [_compute_checksum(content) for content in contents.values()]
    existing = {path: _read_existing(path) for path in files if os.path.lexists(path)}
    replaceable = {*checksums, *_CHECKSUM_LINE.findall(b"\n".join(existing.values()))}
    for path, content in existing.items():
        if _compute_checksum(content) not in replaceable:
            raise InputError(
                f"{path} exists, and was not written by dftcal or has been edited since. "
                "Nothing is written. Move that file, or give another path with -o."
            )
    trailer = b"".join(_COMMENT + checksum + b"\n" for checksum in checksums)
    for path, content in contents.items():
        create_directory(path.parent)
        write_atomically(path, content + trailer * (path.suffix == ".py"))


def create_directory(directory: Path, advice: str = "") -> None:
    """Create a directory and its parents, or raise `InputError` with `advice`."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"The directory {directory} cannot be made: {error.strerror}. {advice}"
        raise InputError(message.rstrip()) from error


def _compute_checksum(content: bytes) -> bytes:
    body = _CHECKSUM_LINE.sub(b"", content).replace(b"\r\n", b"\n")
    return hashlib.sha256(body).hexdigest()[:16].encode()


def _read_existing(path: Path) -> bytes:
    """Return a file's content without recording an input; nothing for a directory or pipe."""
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size < _MAX_BYTES else b""
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Nothing is written.") from error
