"""Naming a level of theory in the same words, whichever program ran it."""

import re
from collections.abc import Iterable, Sequence

from dftcal.core.level import Level

ALL_ELECTRON = "all-electron"
CHOSEN_CORE = "chosen core"
UNNAMED_FUNCTIONAL = "DFT"
ADDED_DISPERSION = "added dispersion"
# Programs build these from different local functionals, range parameters or published fits.
_PROGRAM_DEPENDENT_FUNCTIONALS = re.compile(
    r"(?i)bp(86)?|b3p(86)?|b3pw(91)?|[ox]3lyp|ls?da?|svwn|bhandh|lc-?(blyp|w?pbe)|dsd-?(blyp|pbe\w+)"
)
# Double hybrids and correlated wavefunctions. PySCF lacks those, and D2 dispersion.
CORRELATED = re.compile(
    r"(?i)\d\w*-?plyp|dsd|dod|(?<!an)dh\b|xyg|pwpb|97x-?2|97m\(2\)|pbe0-2|mp[2-5]"
    r"|cc[sd23]|ci[sd]|cepa"
)
NOT_IN_PYSCF = re.compile(CORRELATED.pattern + "|-D/")
# With "-D" in their names these are refitted functionals, not the plain ones plus dispersion.
_REFITTED_FUNCTIONALS = ("B97", "B97M", "wB97X", "wB97M")


def name_level(
    program: str, method: str, dispersion: str, basis: str, settings: Iterable[str]
) -> Level:
    """Build a level from a method and the dispersion, such as ``D3(BJ)``, that a job adds."""
    level = Level(method)
    notes = [*level.settings, *settings]
    if _PROGRAM_DEPENDENT_FUNCTIONALS.fullmatch(level.functional):
        notes.append(f"as in {program.casefold()}")
    if dispersion and level.method in _REFITTED_FUNCTIONALS:
        notes.append(ADDED_DISPERSION)
    name = f"{level.functional}-{dispersion}" if dispersion else level.method
    # Brackets, semicolons and slashes are the punctuation of a level's own text.
    sanitized_settings = [" ".join(re.sub(r"[\[\];]|//", " ", note).split()) for note in notes]
    return Level(name.replace("/", "_"), basis, tuple(sanitized_settings))


def get_cartesian_settings(basis: str) -> list[str]:
    """Return the setting for Cartesian functions, as Gaussian's printout would give it."""
    return list(Level("", basis, ("6D 10F",)).settings)


def get_core_settings(numbers: Sequence[int], frozen_count: int, is_requested: bool) -> list[str]:
    """Return the setting of a correlated job that froze `frozen_count` orbitals.

    The default frozen core needs none. For a molecule without a core, only
    `is_requested` tells which level the job belongs to.
    """
    default_frozen_count = sum(5 if number > 10 else number > 2 for number in numbers)
    if not frozen_count:
        return [] if is_requested and not default_frozen_count else [ALL_ELECTRON]
    return (
        []
        if frozen_count == default_frozen_count or max(numbers, default=0) > 18
        else [CHOSEN_CORE]
    )
