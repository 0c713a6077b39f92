"""What the periodic table says about an element, by atomic number."""

from rdkit import Chem

_PERIODIC_TABLE = Chem.GetPeriodicTable()

SYMBOLS: tuple[str, ...] = (
    "*",
    *(_PERIODIC_TABLE.GetElementSymbol(number) for number in range(1, 119)),
)
NUMBERS: dict[str, int] = {symbol: number for number, symbol in enumerate(SYMBOLS) if number}
HALOGENS = frozenset({9, 17, 35, 53})

_NOBLE_GASES = (0, 2, 10, 18, 36, 54, 86, 118)


def get_valence_electron_count(number: int) -> int | None:
    """Return the s and p valence electrons, or None for a d- or f-block element."""
    outer_count = number - max(noble for noble in _NOBLE_GASES if noble < number)
    vacancy_count = min(noble for noble in _NOBLE_GASES if noble >= number) - number
    if outer_count <= 2:
        return outer_count
    return 8 - vacancy_count if vacancy_count <= 5 else None


def get_covalent_radius(number: int) -> float:
    """Return the single-bond covalent radius in Å."""
    return _PERIODIC_TABLE.GetRcovalent(number)


def get_isotope_mass(number: int) -> float:
    """Return the mass of the most abundant isotope in u, as quantum chemistry codes use it."""
    return _PERIODIC_TABLE.GetMostCommonIsotopeMass(number)
