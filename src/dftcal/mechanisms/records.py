"""What is read of a mechanism, whatever its format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from dftcal.core.species import Species
from dftcal.mechanisms.sources import NumberField, SourceFile
from dftcal.thermo.protocol import Thermo

#: A species, or why its structure cannot be used.
Structure = Species | str


class Entry(NamedTuple):
    """One definition of a species.

    Attributes
    ----------
    atoms, charge
        Its composition.
    thermo, fault
        Its functions, or why they cannot be read.
    limits
        In K: the lowest temperature, each breakpoint, and the highest.
    pressure
        In bar, that of its standard state.
    path, fields
        The file that defines it, and the numbers there that a patch can edit.
    free_columns
        The coefficients of Cp, among NASA's, that its format has. None stands for all.
    is_gas, condensed_phase
        Whether a gas phase uses it, and the name of any other phase that does.
    is_repeated
        Whether its name has several definitions, of which the solver accepts none.
    """

    name: str
    atoms: Mapping[str, float]
    charge: int = 0
    thermo: Thermo | None = None
    limits: tuple[float, ...] = ()
    pressure: float = 1.0
    structure: Structure | None = None
    fault: str = ""
    path: Path = Path()
    fields: Sequence[NumberField] = ()
    free_columns: tuple[int, ...] | None = None
    is_gas: bool = True
    condensed_phase: str = ""
    is_repeated: bool = False


class FileReference(NamedTuple):
    """The span at which a YAML file names another file, and that file's path."""

    start: int
    end: int
    path: Path


class Mechanism(NamedTuple):
    """A mechanism's files and species.

    Attributes
    ----------
    sources
        The main file, and then its thermo file or the files that it imports.
    gas_phases
        The names of the gas phases that Cantera can be asked to load.
    references
        Where the main file names those that it imports.
    """

    kind: Literal["cantera", "chemkin", "rmg"]
    sources: list[SourceFile]
    entries: list[Entry]
    gas_phases: Sequence[str] = ()
    references: Sequence[FileReference] = ()


def mark_repeated(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries of one namespace with `is_repeated` set."""
    counts = Counter(entry.name for entry in entries)
    return [entry._replace(is_repeated=counts[entry.name] > 1) for entry in entries]
