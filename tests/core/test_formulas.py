import pytest

from dftcal import to_species
from dftcal.core.formulas import matches_groups


@pytest.mark.parametrize(
    ("formula", "smiles", "isomer"),
    [
        ("CH3NC", "C[N+]#[C-]", "CC#N"),
        ("CH3CN", "CC#N", "C[N+]#[C-]"),
        ("CH3CH2NC", "CC[N+]#[C-]", "CCC#N"),
        ("C2H5CN", "CCC#N", "CC[N+]#[C-]"),
        ("CH3ONO", "CON=O", "C[N+](=O)[O-]"),
        ("CH3SCN", "CSC#N", "CN=C=S"),
        ("CH3COOCH2CH3", "CC(=O)OCC", "CCC(=O)OC"),
        ("CH3COCH3", "CC(C)=O", "CCC=O"),
        ("CH3CHOHCH3", "CC(C)O", "CCCO"),
        ("CH3COOH", "CC(=O)O", "COC=O"),
        ("(CH3)3COH", "CC(C)(C)O", "CCCCO"),
        ("HNC", "[C-]#[NH+]", "C#N"),
    ],
)
def test_a_structural_formula_tells_isomers_apart(formula, smiles, isomer):
    assert matches_groups(formula, to_species(smiles))
    assert not matches_groups(formula, to_species(isomer))
