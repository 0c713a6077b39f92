"""Frequencies for a molecule of which only an energy is given."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from dftcal.core.calculation import Calculation
from dftcal.core.errors import DftcalError, EngineError
from dftcal.core.species import Species
from dftcal.thermo.common_gases import find_bundled_vibrations

MAX_ATOMS = 60  # such a Hessian takes about half a minute
_STORED_ERROR_SCALE = 0.3
_XTB_ERROR_SCALE = 2.0


class BorrowedVibrations(NamedTuple):
    """A job with frequencies, or None, and a note for the user.

    `scale` is that of the Student-t error in its zero-point energy and heat content, in kJ/mol,
    against the frequencies that the user's own level would give.
    """

    job: Calculation | None
    note: str
    scale: float = 0.0


def find_substitute_vibrations(
    species: Species, energy: float, job: Calculation | None
) -> BorrowedVibrations:
    """Return a common gas's stored frequencies, or else those of a GFN2-xTB minimum.

    That is the one nearest to the `job`, or without one the lowest. The `energy` is in hartree.
    """
    frequency_job, error_scale = find_bundled_vibrations(species), _STORED_ERROR_SCALE
    if frequency_job is None:
        try:
            frequency_job, error_scale = find_xtb_minimum(species, job), _XTB_ERROR_SCALE
        except DftcalError as error:
            missing = "There are no frequencies, and so no entropy or Gibbs energy."
            return BorrowedVibrations(None, f"{missing} GFN2-xTB could not supply them: {error}")
    note = (
        f"No frequencies are given, so the entropy and heat content are from {frequency_job.level}."
    )
    return BorrowedVibrations(
        replace(frequency_job, energy=energy), note, error_scale * (species.atom_count - 1) ** 0.5
    )


@lru_cache(maxsize=512)
def find_xtb_minimum(
    species: Species, job: Calculation | None, hessian: bool = True
) -> Calculation:
    """Return the GFN2-xTB minimum that is nearest to a job, or without one the lowest."""
    from dftcal.engines.jobs import optimise_geometry, search_conformers
    from dftcal.engines.xtb import Xtb

    if species.atom_count > MAX_ATOMS:
        raise EngineError(f"It is run for molecules of up to {MAX_ATOMS} atoms.")
    engine = Xtb()
    with engine.limit_threads():
        return (
            optimise_geometry(engine, job, hessian=hessian)
            if job
            else search_conformers(engine, species, 0, hessian)
        )
