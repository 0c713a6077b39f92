"""Reading a mechanism, and a file of its structures, whatever their formats."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.optional import require_packages
from dftcal.core.sample import Refusal
from dftcal.mechanisms.chemkin_reader import is_chemkin, read_chemkin
from dftcal.mechanisms.records import Mechanism, Structure
from dftcal.mechanisms.rmg_reader import is_dictionary, is_library, read_dictionary, read_library
from dftcal.mechanisms.sources import SourceFile, read_source
from dftcal.mechanisms.yaml_reader import is_yaml, read_yaml
from dftcal.readers.tables.rows import Layout, describe_source, read_rows, require_table

MAX_SPECIES_COUNT = 50_000
_NAME_COLUMNS = ("name", "species", "label", "species_name", "mechanism_name")


def read_mechanism(
    mechanism: PathLike,
    thermo: PathLike | None = None,
    load_source: Callable[[Path], SourceFile] = read_source,
) -> Mechanism:
    """Read a Cantera file, an RMG thermo library, or a Chemkin file and perhaps its thermo file."""
    main = load_source(Path(mechanism))
    is_separate = thermo is not None and Path(thermo).absolute() != main.path
    thermo_sources = [load_source(Path(thermo))] if thermo and is_separate else []
    text = main.printable_text
    try:
        if (is_library(text) or is_yaml(text)) and thermo_sources:
            raise InputError("Only a Chemkin file has a thermo file. Leave out --thermo.")
        if is_library(text):
            result = Mechanism("rmg", [main], read_library(main))
        elif is_yaml(text):
            require_packages("Reading a Cantera file", "cantera", "cantera")
            result = read_yaml(main, load_source)
        elif is_chemkin(text):
            result = read_chemkin([main, *thermo_sources])
        else:
            raise InputError("The file is no Cantera or Chemkin file, nor an RMG thermo library.")
        count = sum(entry.is_gas for entry in result.entries)
        if not count and (phases := {entry.condensed_phase for entry in result.entries} - {""}):
            raise InputError(
                f"It has no gas phase to audit, but only: {', '.join(sorted(phases))}."
            )
        if not 0 < count <= MAX_SPECIES_COUNT:
            raise InputError(
                f"It has {count:,} gas-phase species. Give 1 to {MAX_SPECIES_COUNT:,}."
            )
    except InputError as error:
        raise InputError(f"{mechanism}: {error}") from error
    return result


def read_structures(source: Any) -> dict[str, Structure]:
    """Return the structure of each name in a dictionary, a library, a table or a mapping."""
    if isinstance(source, dict):
        import pandas as pd

        source = pd.DataFrame(source.items(), columns=["name", "smiles"])
    file = read_source(Path(source)) if isinstance(source, str | Path) else SourceFile(Path(), "")
    try:
        if is_library(file.printable_text):
            pairs = [(entry.name, entry.structure or "") for entry in read_library(file)]
        elif is_dictionary(file.printable_text):
            pairs = read_dictionary(file.printable_text)
        else:
            pairs = _read_table(source)
    except InputError as error:
        raise InputError(f"{describe_source(source)}: {error}") from error
    structures: dict[str, Structure] = {}
    for name, structure in pairs:
        if structures.setdefault(name, structure) != structure:
            structures[name] = f"{describe_source(source)} gives it two structures. Keep one."
    return structures


def _read_table(source: Any) -> list[tuple[str, Structure]]:
    sheet = require_table(source)
    header = list(sheet.header)
    header[sheet.require(*_NAME_COLUMNS).column_index] = "name"
    rows = read_rows(
        sheet._replace(header=header), describe_source(source), Layout(calculated=None)
    )
    return [(row.name, str(row) if isinstance(row, Refusal) else row.species or "") for row in rows]
