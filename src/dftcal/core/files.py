"""Reading and writing whole files, and keeping the files that were read from being replaced."""

import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from dftcal.core.errors import InputError

MAX_BYTES = 2 * 1024**3
_HEAD_BYTES = 2**17
_CHUNK_BYTES = 2**22
_MAX_UNCHECKED_CHUNK_COUNT = 32
_TEMPORARY_STEM_LENGTH = 50  # characters of up to 4 bytes, in a file name of at most 255

PathLike = str | os.PathLike[str]


@dataclass(slots=True)
class FileScope:
    """The files of one command or public call.

    Attributes
    ----------
    inputs
        The absolute paths that were read, which `write_atomically` refuses.
    outputs
        The paths given to `declare_outputs`.
    pipes
        The content of each pipe, since a file is read once for its format and again for the rest.
    """

    inputs: set[Path] = field(default_factory=set)
    outputs: list[Path] = field(default_factory=list)
    pipes: dict[Path, bytes] = field(default_factory=dict)


_SCOPE: ContextVar[FileScope] = ContextVar("file_scope")


def _get_scope() -> FileScope:
    return _SCOPE.get(FileScope())


@contextmanager
def track_files(inputs: Iterable[Path] = ()) -> Iterator[set[Path] | None]:
    """Record the files that are read, starting with `inputs`.

    Yields the set of their paths, or None if an enclosing scope already collects them.
    """
    scope = _get_scope()
    is_nested = scope is _SCOPE.get(None)
    scope.inputs.update(inputs)
    token = _SCOPE.set(scope)
    try:
        yield None if is_nested else scope.inputs
    finally:
        _SCOPE.reset(token)


def record_input(path: PathLike) -> None:
    """Protect a file from `write_atomically`. `read_bytes` and `read_text` call this themselves."""
    _get_scope().inputs.add(Path(path).absolute())


def remove_input(path: PathLike) -> None:
    """Let a file that was read be replaced, as a damaged job record is."""
    inputs = _get_scope().inputs
    inputs -= _find_aliases(path, inputs)


def declare_outputs(paths: Iterable[Path]) -> None:
    """Check these paths together when one is written, so that a refusal leaves all unwritten."""
    _get_scope().outputs.extend(paths)


def check_not_inputs(paths: Iterable[PathLike]) -> None:
    """Raise `InputError` if one of `paths`, or a declared output, is a file that was read."""
    scope = _get_scope()
    for path in dict.fromkeys([*map(Path, paths), *scope.outputs]):
        if _find_aliases(path, scope.inputs):
            raise InputError(f"{path} is one of the inputs. Write to another file.")


def _find_aliases(path: PathLike, candidates: set[Path]) -> set[Path]:
    """Return the candidates that are the same regular file as `path`, through any link."""
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return set()
    return {other for other in candidates if os.path.isfile(other) and other.samefile(path)}  # noqa: PTH113


def resolve_path(path: PathLike) -> Path:
    """Return an absolute path without links. Unlike `Path.resolve`, it tolerates a link loop."""
    return Path(os.path.realpath(path))


def walk_files(directory: Path) -> Iterator[tuple[Path, str]]:
    """Yield each visible file at any depth, in order, and each path that fails, with the cause.

    Links are followed, and a directory that several lead to is visited once.
    """
    visited, pending = set(), [directory]
    while pending:
        path = pending.pop()
        try:
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                yield path, ""
            elif stat.S_ISDIR(status.st_mode) and (resolved := resolve_path(path)) not in visited:
                visited.add(resolved)
                children = [child for child in path.iterdir() if not child.name.startswith(".")]
                pending += sorted(
                    (child for child in children if not _is_ancestor_link(child)), reverse=True
                )
        except OSError as error:
            kind = "link" if os.path.islink(path) else "directory or file"  # noqa: PTH114 (never raises)
            yield path, f"The {kind} cannot be read: {error.strerror}. Repair it, or move it away."


def _is_ancestor_link(path: Path) -> bool:
    """Return whether a path is a link to one of its ancestor directories."""
    return os.path.islink(path) and resolve_path(path.parent).is_relative_to(resolve_path(path))  # noqa: PTH114


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Return a file's content, decompressed if it is gzipped, and record it as an input."""
    record_input(path)
    with _open_decompressed(path) as stream:
        return _read_stream(stream, limit)


def _read_stream(stream: io.BufferedIOBase, limit: int) -> bytes:
    chunks = list(islice(iter(partial(stream.read, _CHUNK_BYTES), b""), _MAX_UNCHECKED_CHUNK_COUNT))
    if len(chunks) == _MAX_UNCHECKED_CHUNK_COUNT and stream.seekable():
        # Seek to `limit` first, so that refusing a file never takes its size in memory.
        position = stream.tell()
        stream.seek(limit)
        _check_size(limit + len(stream.read(1)), limit)
        stream.seek(position)
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        _check_size((len(chunks) - 1) * _CHUNK_BYTES, limit)
    return b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"The file holds more than the limit of {limit // 2**20:,} MB.")


def read_head(path: Path) -> str:
    """Return the ASCII text at the start of a file, enough to tell its format.

    This does not record an input: an earlier run's results may lie among the jobs.
    """
    with _open_decompressed(path) as stream:
        return stream.read(_HEAD_BYTES).decode("ascii", errors="ignore").replace("\0", "")


@contextmanager
def _open_decompressed(path: Path) -> Iterator[io.BufferedIOBase]:
    try:
        with _open_seekable(path) as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("The gzip file is cut off or damaged. Copy it again.") from error
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}. Check the path.") from error


def _open_seekable(path: Path) -> io.BufferedReader:
    pipes = _get_scope().pipes
    if path not in pipes:
        stream = path.open("rb")
        if stream.seekable():
            return stream
        with stream:
            pipes[path] = _read_stream(stream, MAX_BYTES)
    return io.BufferedReader(io.BytesIO(pipes[path]))


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Return a file's text, with Unix line ends."""
    return decode_text(read_bytes(path, limit))


def decode_text(content: bytes) -> str:
    """Return the text in some bytes, with Unix line ends."""
    from charset_normalizer import from_bytes

    encodings = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]
    matches = from_bytes(content, cp_isolation=encodings, threshold=10, preemptive_behaviour=False)
    # Valid UTF-8 is never an accident, but the library ranks symbols such as ⁻¹ as noise.
    match = next((m for m in matches if "utf_8" in m.could_be_from_charset), matches.best())
    return str(match or "").replace("\r\n", "\n").replace("\r", "\n")


def encode_record(record: msgspec.Struct) -> bytes:
    """Return a record as JSON with one line for each of its fields."""
    lines = (
        b'"%s": %s' % (name.encode(), msgspec.json.encode(value))
        for name, value in msgspec.structs.asdict(record).items()
    )
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def write_atomically(
    path: PathLike, content: bytes | Iterable[bytes], *, exclusive: bool = False
) -> None:
    """Write a file, perhaps in chunks, so that it is either complete or unchanged.

    Raises
    ------
    InputError
        If `path` was read in this scope, or cannot be written.
    FileExistsError
        If `exclusive` is set and `path` exists, or another process is creating it.
    """
    check_not_inputs([path])
    chunks = [content] if isinstance(content, bytes) else content
    target = Path(path) if exclusive else resolve_path(path)
    try:
        if exclusive or target.is_file() or not (Path(path).exists() or target.is_symlink()):
            _replace_file(target, chunks, exclusive)
        else:
            with Path(path).open("wb") as stream:  # a device or a pipe cannot be replaced
                stream.writelines(chunks)
    except OSError as error:
        if exclusive and isinstance(error, FileExistsError):
            raise
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _replace_file(target: Path, chunks: Iterable[bytes], exclusive: bool) -> None:
    # Exclusive writers share one temporary name, which serves as their lock.
    suffix = "new" if exclusive else os.urandom(6).hex()
    temporary = target.with_name(f".{target.name[:_TEMPORARY_STEM_LENGTH]}.{suffix}.partial")
    stream = None
    try:
        with (stream := temporary.open("xb")):
            if exclusive and os.path.lexists(target):
                raise FileExistsError(target)
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            stream.writelines(chunks)
        temporary.replace(target)
    except BaseException:
        if stream or not exclusive:
            temporary.unlink(missing_ok=True)
        raise
