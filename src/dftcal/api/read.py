"""What was read from each output, and its uncorrected thermochemistry."""

from dataclasses import dataclass, field
from typing import Any

from dftcal.core.arguments import wrap_public
from dftcal.core.results import OPTIONAL, Results
from dftcal.core.sample import Refusal, SampleOrRefusal
from dftcal.core.units import HARTREE, STANDARD_TEMPERATURE
from dftcal.fragments.chirality import is_enantiomer
from dftcal.inputs.results import read_results
from dftcal.thermo.formation import compute_atomization_enthalpy
from dftcal.thermo.ideal_gas import RACEMATE, IdealGas, check_conditions

_ENERGY_ONLY_NOTE = (
    "The job has no frequencies, so only its energy is shown. For the rest, run them on this "
    "geometry and give both files together."
)


@dataclass(slots=True, kw_only=True)
class Reading:
    """One job. A refused one still shows what could be read, but has no thermochemistry.

    A valid job without frequencies is ``ok``, and has its energy alone.

    Attributes
    ----------
    energy, zpe, enthalpy, gibbs
        In hartree, from unscaled frequencies, at the chosen temperature and pressure.
    entropy
        In J/(mol K).
    atomization_dfh_kj_mol
        The raw ΔfH(298.15 K) by the atomization route, if its atoms' jobs are among the inputs.
    kind
        ``molecule``, ``saddle point``, ``scan`` or ``path``; empty if the file does not tell.
    """

    name: str
    program: str = ""
    level: str
    smiles: str
    charge: int | None = None
    multiplicity: int | None = None
    energy: float | None = None
    zpe: float | None = None
    enthalpy: float | None = None
    gibbs: float | None = None
    symmetry_number: int | None = None
    status: str = "refused"
    message: str = ""
    entropy: float | None = None
    atomization_dfh_kj_mol: float | None = field(default=None, metadata=OPTIONAL)
    kind: str = ""


@wrap_public
def read(
    inputs: Any, *, temperature: float = STANDARD_TEMPERATURE, pressure: float = 1.0
) -> Results[Reading]:
    """Read outputs, and compute their ideal-gas thermochemistry.

    Parameters
    ----------
    inputs
        One or a list of: the path of an output or a directory; ASE atoms with an energy.
    temperature, pressure
        In K and bar, whatever the jobs themselves used.
    """
    check_conditions(temperature, pressure)
    return Results(_build_reading(sample, temperature, pressure) for sample in read_results(inputs))


def _build_reading(outcome: SampleOrRefusal, temperature: float, pressure: float) -> Reading:
    sample, job = outcome.sample, outcome.sample.job
    row = Reading(name=sample.name, level=sample.level, smiles=sample.smiles)
    if job:
        row.program, row.energy = job.program, job.energy
        row.kind = job.kind if job.numbers or job.kind != "molecule" else ""
    if job and job.numbers:
        row.charge, row.multiplicity = job.charge, job.multiplicity
    if isinstance(outcome, Refusal) and (job or sample.path):
        row.message = str(outcome)
    elif job is None or sample.species is None:
        row.message = (
            f"{sample.origin}: This is a table, not an output. Give it to `dftcal correct`."
        )
    elif job.frequencies is None:
        row.status, row.message = "ok", " ".join((_ENERGY_ONLY_NOTE, *job.notes))
    else:
        gas = IdealGas(job)
        enthalpy = float(gas.enthalpy(temperature))
        entropy = float(gas.entropy(temperature, pressure))
        row.zpe, row.enthalpy = gas.zero_point_energy / HARTREE, enthalpy / HARTREE
        row.gibbs, row.entropy = (enthalpy - temperature * entropy) / HARTREE, 1000 * entropy
        row.symmetry_number, row.status = gas.symmetry.number, "ok"
        row.message = " ".join([*job.notes, *[RACEMATE] * is_enantiomer(sample.species)])
        if sample.atom_offsets:
            row.atomization_dfh_kj_mol = compute_atomization_enthalpy(job, sample.atom_offsets)
    return row
