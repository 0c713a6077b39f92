"""Which isomer a bare formula denotes."""

from dftcal.core.species import Species
from dftcal.fragments.identity import compute_identity
from dftcal.thermo.measured import iter_measured


def is_best_known(species: Species) -> bool:
    """Return whether a species is the default isomer of its formula.

    That is its most stable measured isomer. With none measured, it must have under three atoms.
    """
    isomers = [
        record
        for record in iter_measured()
        if record.species.charge == species.charge
        and record.species.composition == species.composition
    ]
    if not isomers:
        return len(species.numbers) < 3
    lowest = min(isomers, key=lambda record: record.measurement.enthalpy)
    return compute_identity(lowest.species)[:3] == compute_identity(species)[:3]
