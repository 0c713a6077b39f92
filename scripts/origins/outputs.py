"""Public files that are copied, and the two program outputs that are derived from one."""

import gzip
import io
import re
import zipfile
from collections.abc import Callable

from scripts.origins.repositories import Repositories, Source

_CELL_LENGTH = 20.0  # Å, the edge of the water molecule's cell
# What comes before each list of the three atoms' positions in an OUTCAR.
_POSITIONS = re.compile(
    r"(position of ions in (fractional|cartesian).*\n|POSITION +TOTAL-FORCE.*\n.*\n| dx +dy +dz\n)"
    r"((?:.*\n){3})"
)


def read_file(repositories: Repositories, source: Source, path: str) -> bytes:
    """Return a file, decompressed. A path ``archive.zip!name`` means a member of that archive."""
    path, _, member = path.partition("!")
    content = repositories.read_file(source, path)
    if member:
        return zipfile.ZipFile(io.BytesIO(content)).read(member)
    return gzip.decompress(content) if path.endswith(".gz") else content


def extract_first_job(log: bytes) -> bytes:
    """Cut a Gaussian log after its first normal termination."""
    log = log.replace(b"\r\n", b"\n")
    return log[: log.index(b"\n", log.index(b"Normal termination")) + 1]


def split_across_cell(outcar: bytes) -> bytes:
    """Move a water molecule from the centre of its cell to the corner, across the boundaries."""

    def shift_atoms(block: re.Match[str]) -> str:
        edge = 1.0 if block[2] == "fractional" else _CELL_LENGTH

        def shift_coordinate(number: re.Match[str]) -> str:
            return f"{(float(number[0]) + edge / 2) % edge:{len(number[0])}.{len(number[1])}f}"

        atoms = block[3].splitlines(keepends=True)
        return block[1] + "".join(
            re.sub(r" +\d+\.(\d+)", shift_coordinate, atom, count=3) for atom in atoms
        )

    return _POSITIONS.sub(shift_atoms, outcar.decode()).encode()


TRANSFORMS: dict[str, Callable[[bytes], bytes]] = {
    "copy": bytes,
    "first-job": extract_first_job,
    "split-by-box": split_across_cell,
}
