"""The manifest of files, each with its origin and hash, and fetching the missing ones."""

import csv
import gzip
import hashlib
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from scripts.origins import barriers, g4, outputs, ppe1694, properties, rmg
from scripts.origins.repositories import FetchError, Repositories, Source

MANIFEST = Path(__file__).with_name("manifest.csv")
#: Each of these names its own sources, and returns some tables by their file names.
TABLE_BUILDERS: dict[str, Callable[[Repositories], dict[str, str]]] = {
    "ppe1694": ppe1694.build_tables,
    "rmg": rmg.build_tables,
    "tcit": g4.build_tcit_table,
    "rmg-libraries": g4.build_rmg_library_table,
    "rdb7": barriers.build_rdb7_tables,
    "gscdb": barriers.build_gscdb_tables,
    "pernot2015": properties.build_pernot2015_table,
    "pernot2021": properties.build_pernot2021_table,
    "zhang2018": properties.build_zhang2018_table,
}


class Entry(NamedTuple):
    """A file, and how it is made.

    Attributes
    ----------
    transform
        A key of `TABLE_BUILDERS`; or else one of `outputs.EDITS`, for the one file at `path`.
    sha256
        Of the content before any compression, which differs between versions of zlib.
    """

    file: str
    transform: str
    repository: str
    commit: str
    path: str
    sha256: str


def read_manifest(path: Path) -> list[Entry]:
    """Return the entries of a manifest."""
    with path.open(encoding="utf-8", newline="") as file:
        return [Entry(**row) for row in csv.DictReader(file)]


def fetch_entries(
    entries: Sequence[Entry], repositories: Repositories, output_directory: Path
) -> dict[str, str]:
    """Write each missing file whose hash matches. Return the error messages by file name."""
    build_tables = cache(lambda transform: TABLE_BUILDERS[transform](repositories))
    errors = {}
    for entry in entries:
        target = output_directory / entry.file
        if target.exists():
            if _compute_file_hash(target) != entry.sha256:
                errors[entry.file] = (
                    "It is there with other content. Delete it, and run this again."
                )
            continue
        try:
            if entry.transform in TABLE_BUILDERS:
                content = build_tables(entry.transform)[target.name].encode()
            else:
                source = Source(entry.repository, entry.commit)
                content = outputs.TRANSFORMS[entry.transform](
                    outputs.read_file(repositories, source, entry.path)
                )
            if (digest := hashlib.sha256(content).hexdigest()) != entry.sha256:
                raise FetchError(
                    f"Its hash is {digest}, and should be {entry.sha256}, so it is not written. A "
                    "table's SMILES depend on RDKit's version: use that of uv.lock."
                )
            _write_atomically(target, content)
            print(entry.file, flush=True)
        except (FetchError, OSError) as error:
            errors[entry.file] = str(error)
    return errors


def _compute_file_hash(path: Path) -> str | None:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix == ".gz" else content
    except (OSError, EOFError, zlib.error):
        return None
    return hashlib.sha256(content).hexdigest()


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{path.name}.partial")
    temporary_path.write_bytes(
        gzip.compress(content, 6, mtime=0) if path.suffix == ".gz" else content
    )
    temporary_path.replace(path)
