"""The names under which CatMAP finds a gas's geometry, in ASE, and its symmetry and spin."""

from functools import cache

from dftcal.fragments.identity import Identity, compute_identity
from dftcal.fragments.smiles import to_species

_CATMAP_SMILES = {
    "H2": "[H][H]",
    "N2": "N#N",
    "O2": "O=O",
    "Cl2": "ClCl",
    "HCl": "Cl",
    "H2O": "O",
    "NH3": "N",
    "CO": "[C-]#[O+]",
    "CO2": "O=C=O",
    "CH4": "C",
    "CH2O": "C=O",
    "CH3OH": "CO",
    "HCOOH": "OC=O",
    "C2H2": "C#C",
    "C2H4": "C=C",
    "C2H6": "CC",
    "CH3CHO": "CC=O",
    "CH3CH2OH": "CCO",
    "CH3COOH": "CC(=O)O",
}
# ASE has these geometries under names that are not the formula in Hill order.
_ASE_SMILES = {
    "CH3OCH3": "COC",
    "CH2OCH2": "C1CO1",
    "HCOOCH3": "COC=O",
    "CH3COCH3": "CC(C)=O",
    "H2CCO": "C=C=O",
    "OCHCHO": "O=CC=O",
    "H2COH": "[CH2]O",
    "CH3CN": "CC#N",
    "H3CNH2": "CN",
    "NCCN": "N#CC#N",
    "SH2": "S",
    "OCS": "O=C=S",
}
# CatMAP takes H_g and OH_g for a proton and a hydroxide ion in solution, and sets their energies.
_RESERVED_NAME_SMILES = {"H1": "[H]", "HO": "[OH]"}


def get_catmap_name(key: Identity) -> str | None:
    """Return the name that a species must have in CatMAP, if there is one."""
    return _build_name_table().get(key)


@cache
def _build_name_table() -> dict[Identity, str]:
    names = _CATMAP_SMILES | _ASE_SMILES | _RESERVED_NAME_SMILES
    return {compute_identity(to_species(smiles)): name for name, smiles in names.items()}
