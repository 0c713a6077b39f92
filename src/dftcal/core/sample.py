"""One molecule of a user's input, or the reason why it cannot be used.

Each stage of the work maps a list of these to a list of the same length.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, auto
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from msgspec import Struct, structs

from dftcal.core.calculation import Calculation
from dftcal.core.errors import DftcalError, Reason
from dftcal.core.species import Species

_Result = TypeVar("_Result")


class Record(Struct, frozen=True, eq=False):
    """An immutable record that compares by identity."""

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields replaced."""
        return structs.replace(self, **changes)


class Table(Record, frozen=True):
    """The rows of one table that have one unit and level, and so are right or wrong together."""

    source: str


class SampleKind(Enum):
    """What a sample is of. Each command takes some kinds, and refuses the others."""

    MOLECULE = auto()
    SADDLE_POINT = auto()
    SLAB = auto()
    SCAN = auto()


class Sample(Record, frozen=True):
    """A job, a row of a table, or a molecule that is to be computed.

    Attributes
    ----------
    name, origin
        What to call it, and the file and row that it is from.
    kind, kind_message
        What it is of, and the fault that a command gives if it does not take that kind.
    species, structure_text
        Its structure if it has one, and a table's own text for that.
    job, path
        The calculation, and its file. Before `compute` runs, it is a geometry alone.
    enantiomer
        Whether one was asked for by name. Otherwise a chiral molecule stands for its racemate.
    lends_frequencies, lends_rotor
        Whether the job gives its frequencies to an energy at another level, or its scan to a job.
    atom_offsets
        What the atomization route subtracts for each element, in kJ/mol, if jobs for all those
        atoms came with it.
    stated_level, partial_level
        A row's level of theory, and whether that may leave out the basis or settings.
    calculated, reference, reference_uncertainty
        In `unit`, which for a formation enthalpy is kJ/mol.
    quantity, property_name
        What the calculated value is, where the table shows it.
    descriptors
        The further inputs of a network. Those that are energies are in kJ/mol.
    """

    name: str
    origin: str
    species: Species | None = None
    structure_text: str = ""
    job: Calculation | None = None
    path: Path | None = None
    enantiomer: bool = False
    lends_frequencies: bool = False
    lends_rotor: bool = False
    atom_offsets: Mapping[str, float] | None = None
    table: Table | None = None
    stated_level: str = ""
    partial_level: bool = False
    fold: str = ""
    calculated: float = math.nan
    reference: float = math.nan
    reference_uncertainty: float = 0.0
    reference_source: str = ""
    unit: str = "kJ/mol"
    quantity: str = ""
    property_name: str = ""
    descriptors: Mapping[str, float] | None = None
    kind: SampleKind = SampleKind.MOLECULE
    kind_message: str = ""

    @property
    def sample(self) -> "Sample":
        """Itself, as every later record of it has a `sample` too."""
        return self

    @property
    def smiles(self) -> str:
        """The structure, or nothing."""
        return self.species.smiles if self.species else self.structure_text

    @property
    def level(self) -> str:
        """The level of theory, or nothing."""
        return str(self.job.level or "") if self.job else self.stated_level

    def refuse(self, reason: Reason, fault: str) -> "Refusal":
        """Return the refusal of this sample."""
        return Refusal(self, reason, fault)


class Refusal(Record, frozen=True):
    """A sample with whatever could be read of it, why it is refused, and the `fault` in words."""

    sample: Sample
    reason: Reason
    fault: str

    name = property(attrgetter("sample.name"))
    origin = property(attrgetter("sample.origin"))
    smiles = property(attrgetter("sample.smiles"))

    @property
    def is_skipped(self) -> bool:
        """Whether nothing is wrong: the value is missing, or is not needed."""
        return self.reason in (Reason.MISSING_VALUE, Reason.NOT_NEEDED)

    def __str__(self) -> str:
        return f"{self.origin}: {self.fault}"


SampleOrRefusal: TypeAlias = Sample | Refusal


def try_step(step: Callable[[Any], _Result], sample: Any) -> _Result | Refusal:
    """Apply a step to a sample, or to a later record of one, and turn its error into a refusal."""
    if isinstance(sample, Refusal):
        return sample
    try:
        return step(sample)
    except DftcalError as error:
        return Refusal(sample.sample, error.reason, str(error))


def select_kinds(
    samples: Iterable[SampleOrRefusal], *kinds: SampleKind
) -> Iterator[SampleOrRefusal]:
    """Yield every sample, and refuse each that is neither a molecule nor of these `kinds`."""
    for sample in samples:
        if (
            isinstance(sample, Refusal)
            or sample.kind is SampleKind.MOLECULE
            or sample.kind in kinds
        ):
            yield sample
        else:
            reason = Reason.NOT_NEEDED if sample.lends_rotor else Reason.BAD_JOB
            yield sample.refuse(reason, sample.kind_message)


def split_by_kind(
    samples: Iterable[SampleOrRefusal], kind: SampleKind
) -> tuple[list[Sample], list[SampleOrRefusal]]:
    """Return the usable samples of one `kind`, and all the others."""
    samples = list(samples)
    selected = dict.fromkeys(sample for sample in iter_usable(samples) if sample.kind is kind)
    return list(selected), [sample for sample in samples if sample not in selected]


def iter_usable(samples: Iterable[SampleOrRefusal]) -> Iterator[Sample]:
    """Yield the samples that are not refused."""
    return (sample for sample in samples if isinstance(sample, Sample))


def list_refusals(samples: Iterable[object]) -> list[Refusal]:
    """Return the refusals among `samples`."""
    return [sample for sample in samples if isinstance(sample, Refusal)]
