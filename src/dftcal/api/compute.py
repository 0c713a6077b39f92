"""From molecules to corrected values, with the calculation in between."""

from typing import Any

from dftcal.api.corrected_values import CorrectedValue, build_corrected_rows
from dftcal.api.model_io import Models, load_species_corrections
from dftcal.chemistry.formation import Conditions
from dftcal.core.arguments import wrap_public
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.level import Level
from dftcal.core.results import Results
from dftcal.core.units import STANDARD_TEMPERATURE, parse_unit
from dftcal.engines.plan import plan_stages
from dftcal.inputs.molecules import read_molecules
from dftcal.inputs.running import compute_samples
from dftcal.model.matching import select_job_correction


@wrap_public
def compute(
    molecules: Any,
    level: str | None = None,
    model: Models = None,
    *,
    calculator: Any = None,
    charge: int | None = None,
    multiplicity: int | None = None,
    records: PathLike | None = "dftcal-jobs",
    seed: int = 0,
    jobs: int = 1,
    scheduler: Any = None,
    progress: bool = True,
    temperature: float = STANDARD_TEMPERATURE,
    pressure: float = 1.0,
    unit: str = "kJ/mol",
    confidence_level: float = 0.95,
    explain: bool = False,
) -> Results[CorrectedValue]:
    """Find each molecule's lowest conformer, optimise it, take its Hessian and correct it.

    Parameters
    ----------
    molecules
        One or a list of: a SMILES or InChI; an RDKit molecule; ASE atoms; a DataFrame; the path of
        a list, table, geometry, output or directory. A geometry keeps its conformer.
    level
        ``GFN2-xTB`` by default. ``pbe/def2-svp//gfn2-xtb`` adds a single point in PySCF; without
        ``//``, PySCF optimises and takes the Hessian too.
    model, temperature, pressure, unit, confidence_level, explain
        As for `dftcal.correct`.
    calculator
        An ASE calculator to give the energy. `level` then names it.
    charge, multiplicity
        For molecules that do not show their own.
    records
        The directory that caches finished jobs, from which a run resumes; None caches nothing.
    seed
        Of the conformer search.
    jobs, scheduler
        The number of processes, or a Dask scheduler's address, cluster or client.
    progress
        Whether a long run shows a bar on standard error.

    Returns
    -------
    Results
        One `CorrectedValue` for each molecule, in order. A failed job gives a refused row.
    """
    corrections, unit = load_species_corrections(model), parse_unit(unit)
    conditions = Conditions(temperature, pressure, confidence_level)
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a non-negative integer.")
    stages = plan_stages(Level.parse(level) if level else None, calculator)
    requested_samples = read_molecules(molecules, charge, multiplicity)
    if corrections:  # refuse another level before the work
        select_job_correction(stages[-1].level, corrections)
    computed_samples = compute_samples(
        requested_samples,
        stages,
        records,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )
    return build_corrected_rows(computed_samples, corrections, conditions, unit, explain)
