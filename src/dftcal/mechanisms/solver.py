"""Loading a mechanism in Cantera, with its reactions."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dftcal.core.errors import InputError
from dftcal.core.optional import require_packages
from dftcal.mechanisms.records import Mechanism
from dftcal.mechanisms.sources import Edit, SourceFile

# Banners, excerpts of the file, and positions in its temporary copy.
_MESSAGE_NOISE = re.compile(
    r"(?m)\*{5,}|^[|>].*|^ *\^$|\w+ thrown by \S+|Error on lines? .*:$|Please check\s+http[\s\S]*"
)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise Cantera's errors as `InputError`. The audit reports what its warnings do."""
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    except Exception as error:  # its converter raises errors of every kind
        raise InputError(" ".join(_MESSAGE_NOISE.sub("", str(error)).split())[:400]) from error


def load_gas_phases(mechanism: Mechanism) -> list[Any]:
    """Return a ``cantera.Solution`` for each gas phase, from the text of `mechanism.sources`."""
    if not mechanism.gas_phases:
        return []
    require_packages("Loading a mechanism's reactions", "cantera", "cantera")
    import cantera
    from cantera import ck2yaml

    # Cantera is given files: from a string, it keeps a copy of the whole text for every node.
    with TemporaryDirectory() as directory:
        paths = {
            source.path: Path(directory, str(index), source.path.name)
            for index, source in enumerate(mechanism.sources)
        }
        edits = [
            Edit(start, end, f"../{paths[path].relative_to(directory).as_posix()}")
            for start, end, path in mechanism.references
        ]
        main, *others = mechanism.sources
        for source in (main.apply_edits(edits), *others):
            paths[source.path].parent.mkdir()
            paths[source.path].write_bytes(_encode_for_cantera(source, mechanism.kind))
        yaml_path = paths[main.path]
        with translate_errors():
            if mechanism.kind == "chemkin":
                yaml_path = Path(directory, "converted.yaml")
                inputs = map(str, paths.values())
                ck2yaml.convert(*inputs, out_name=str(yaml_path), quiet=True, permissive=True)
            return [
                cantera.Solution(yaml_path, name, transport_model=None)
                for name in mechanism.gas_phases
            ]


def _encode_for_cantera(source: SourceFile, kind: str) -> bytes:
    """Return the text in UTF-8, or in ASCII for the converter, which uses the locale's encoding."""
    return source.printable_text.encode("ascii" if kind == "chemkin" else "utf-8", "replace")
