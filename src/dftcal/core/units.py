"""Physical constants (CODATA 2018) and units. The library works in kJ/mol.

A unit that is not known is kept as text, and equals only itself.
"""

import re
from functools import lru_cache
from unicodedata import normalize

from dftcal.core.errors import InputError

AVOGADRO = 6.02214076e23  # 1/mol
BOLTZMANN = 1.380649e-23  # J/K
PLANCK = 6.62607015e-34  # J s
LIGHT_SPEED = 2.99792458e10  # cm/s
DALTON = 1.66053906660e-27  # kg
BOHR = 0.529177210903  # Å
GAS_CONSTANT = AVOGADRO * BOLTZMANN / 1000  # kJ/(mol K)

HARTREE = 2625.4996394799  # kJ/mol
ELECTRONVOLT = 1.602176634e-19 * AVOGADRO / 1000  # kJ/mol
WAVENUMBER = PLANCK * LIGHT_SPEED * AVOGADRO / 1000  # kJ/mol for 1/cm
STANDARD_TEMPERATURE = 298.15  # K

KJ_PER_MOL = {"kJ/mol": 1.0, "kcal/mol": 4.184, "eV": ELECTRONVOLT, "hartree": HARTREE}

_SPELLINGS = {
    "kJ/mol": ("kj", "kjmol", "kjmole", "kjpermol"),
    "kcal/mol": ("kcal", "kcalmol", "kcalmole", "kcalpermol"),
    "eV": ("ev", "electronvolt", "electronvolts"),
    "hartree": ("hartree", "hartrees", "ha", "eh", "au"),
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings}


@lru_cache(maxsize=256)
def find_unit(text: str) -> str | None:
    """Return the standard name of an energy unit however it is typed, or None.

    Examples
    --------
    >>> find_unit("KJ mol⁻¹"), find_unit("furlong")
    ('kJ/mol', None)
    """
    return _UNITS.get(re.sub(r"[\s/_.·*]|\^?[-−–⁻][1¹]", "", text.casefold()))


def parse_unit(text: str) -> str:
    """Return the standard name of an energy unit, or refuse it."""
    unit = find_unit(text)
    if unit is None:
        raise InputError(f"'{text}' is not an energy unit. Use {', '.join(KJ_PER_MOL)}.")
    return unit


_UNIT_SIZES = (
    KJ_PER_MOL | {"meV": ELECTRONVOLT / 1000, "Ry": HARTREE / 2},
    {"Å": 1.0, "pm": 0.01, "nm": 10.0, "bohr": BOHR},
    {"GPa": 1.0, "MPa": 1e-3, "kbar": 0.1, "Mbar": 100.0},
    {"eV/atom": 1.0, "meV/atom": 1e-3},
)
_ALL_UNIT_SPELLINGS = {unit.casefold(): unit for sizes in _UNIT_SIZES for unit in sizes}
_ALL_UNIT_SPELLINGS |= dict.fromkeys(
    ("a", "ang", "angstrom", "angstroms", "ångström", "ångstrom"), "Å"
)
_ALL_UNIT_SPELLINGS |= dict.fromkeys(("ryd", "rydberg", "rydbergs"), "Ry")
# The wavenumber in 1/cm of one of each unit of vibrational frequency.
_WAVENUMBERS = dict.fromkeys(
    ("cm1", "1cm", "cm", "invcm", "percm", "wavenumber", "wavenumbers"), 1.0
)
_WAVENUMBERS |= {"thz": 1e12 / LIGHT_SPEED, "ghz": 1e9 / LIGHT_SPEED, "hz": 1 / LIGHT_SPEED}
_WAVENUMBERS |= {"ev": ELECTRONVOLT / WAVENUMBER, "mev": ELECTRONVOLT / WAVENUMBER / 1000}


def find_wavenumber_factor(unit: str) -> float | None:
    """Return the factor from a unit of frequency, however it is typed, to 1/cm; None if unknown.

    Examples
    --------
    >>> find_wavenumber_factor("cm⁻¹"), round(find_wavenumber_factor("THz"), 3)
    (1.0, 33.356)
    """
    return _WAVENUMBERS.get(re.sub(r"[\W_]", "", normalize("NFKC", unit).casefold()))


@lru_cache(maxsize=256)
def normalize_unit(text: str) -> str:
    """Return a unit's standard name.

    Examples
    --------
    >>> normalize_unit("Angstrom"), normalize_unit("kcal mol-1"), normalize_unit(" debye ")
    ('Å', 'kcal/mol', 'debye')
    """
    key = re.sub(r"\s", "", text).casefold()
    return _ALL_UNIT_SPELLINGS.get(key) or find_unit(text) or " ".join(text.split())


@lru_cache(maxsize=256)
def get_conversion_factor(source: str, target: str) -> float:
    """Return the factor that converts a value from the unit `source` to `target`."""
    source, target = normalize_unit(source), normalize_unit(target)
    if source.casefold() == target.casefold():
        return 1.0
    for sizes in _UNIT_SIZES:
        if source in sizes and target in sizes:
            return sizes[source] / sizes[target]
    raise InputError(
        f"{source or 'No unit'} cannot be turned into {target or 'no unit'}. Check it."
    )


def is_known_unit(unit: str) -> bool:
    """Return whether a standard name is of a unit that can be converted."""
    return any(unit in sizes for sizes in _UNIT_SIZES)
