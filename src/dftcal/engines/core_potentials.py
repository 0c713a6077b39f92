"""The core potentials that a basis is made for, which PySCF does not attach by itself."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from scipy.linalg import eigh

from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import EngineError
from dftcal.engines.basis_sets import get_element_basis

# Families of bases, and the name under which PySCF stores their potentials.
_FAMILIES = {
    r"(ma)?def2.*": "def2svp",
    r"(aug)?ccp(wc)?v.zpp": "ccpvdzpp",
    r"(ccecp.*?)(aug)?ccpv.z": r"\1",
    r"bfdv.z": "bfd",
    r"(lanl|crenb|sbkjc|stuttgart).*": r"\g<0>",
}
# An all-electron basis binds one electron to the bare nucleus by nearly Z²/2, and by over two
# thirds of that if it is contracted for relativity. A valence basis gives a quarter or so.
_MIN_BINDING_RATIO = 0.6


def find_family_potential(basis: str) -> str | None:
    """Return PySCF's name for the potentials of a basis, if its family is known to have some."""
    name = re.sub(r"[-_ ]", "", basis.casefold())
    matches = ((re.fullmatch(family, name), potential) for family, potential in _FAMILIES.items())
    return next((match.expand(potential) for match, potential in matches if match), None)


def load_core_potentials(basis: str, numbers: Iterable[int]) -> dict[str, list[object]]:
    """Return the potential of each element that has one, or raise if a required one is missing."""
    return {SYMBOLS[n]: potential for n in set(numbers) if (potential := _load_potential(basis, n))}


@cache
def _load_potential(basis: str, number: int) -> list[object]:
    from pyscf import gto

    atom = gto.M(
        atom=[(number, (0, 0, 0))],
        basis=get_element_basis(basis, number),
        spin=number % 2,
        verbose=0,
    )
    with suppress(RuntimeError, TypeError, OSError):  # PySCF raises these if it has none
        if potential := gto.basis.load_ecp(find_family_potential(basis) or basis, SYMBOLS[number]):
            return potential
    hamiltonian = atom.intor("int1e_kin") + atom.intor("int1e_nuc")
    binding = -2 * eigh(hamiltonian, atom.intor("int1e_ovlp"), eigvals_only=True)[0] / number**2
    if binding < _MIN_BINDING_RATIO or "gth" in basis.casefold():
        raise EngineError(
            f"The basis {basis} is made for a core potential on {SYMBOLS[number]}, which dftcal "
            "cannot attach. Use another basis, such as def2-SVP."
        )
    return []
