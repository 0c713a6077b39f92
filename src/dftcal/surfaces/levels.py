"""Whether the energies of a slab, an adsorbate and a gas are at one level of theory."""

import re
from collections.abc import Collection

from dftcal.core.level import Level

_HUBBARD_SETTING = re.compile(r"DFT\+U(?: type \S+ on (\w+) .*)?")


def are_compatible(first: Level, second: Level, is_partial: bool = False) -> bool:
    """Return whether two levels agree in all but their elements' potentials.

    With `is_partial`, one was typed or comes from a few keys, and may leave out the basis and the
    settings.
    """
    first, second = (Level(level.method, level.basis, level.settings) for level in (first, second))
    if first.merge_potentials(second):
        return True
    if not is_partial or Level(first.method) != Level(second.method):
        return False
    values = [
        dict(s.split("=", 1) for s in level.settings if "=" in s) for level in (first, second)
    ]
    if any(values[1].get(key, value) != value for key, value in values[0].items()):
        return False
    short, long = sorted((first.basis.casefold(), second.basis.casefold()), key=len)
    return set(short.split()) <= set(long.split()) or any(
        Level(a.method, a.basis).merge_partial(Level(b.method, b.basis))
        for a, b in ((first, second), (second, first))
    )


def remove_hubbard_terms(level: Level, gas_elements: Collection[str]) -> Level:
    """Drop DFT+U on elements that no gas has, since it leaves the gases' energies unchanged."""
    settings = [
        setting
        for setting in level.settings
        if not (match := _HUBBARD_SETTING.fullmatch(setting)) or match[1] in gas_elements
    ]
    return Level(level.method, level.basis, tuple(settings))
