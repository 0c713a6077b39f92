"""Gaussian's basis sets that PySCF does not know by name, or lacks for some elements."""

import re
from typing import Any

from dftcal.core.elements import SYMBOLS

_POPLE_2D_BASIS = re.compile(r"(?i)(6-311\+*G)\(2d(,\w+)?\)")


def get_element_basis(basis: str, number: int) -> Any:
    """Return the basis of element `number`, as a name or as shells."""
    if basis.casefold() in ("cbsb7", "6-311g(2d,d,p)"):
        basis = "6-311G(2d,p)" if number > 10 else "6-311G(d,p)"
    if (match := _POPLE_2D_BASIS.fullmatch(basis)) and 14 <= number <= 17:
        from pyscf.gto.basis import load

        # From silicon to chlorine, these d shells are the same as in 6-31G(2d).
        shells = [shell for shell in load("6-31G(2d)", SYMBOLS[number]) if shell[0] == 2]
        return [*load(match[1], SYMBOLS[number]), *shells]
    return basis
