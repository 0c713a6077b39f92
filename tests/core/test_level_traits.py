import pytest

from dftcal.core.level import Level
from dftcal.core.level_traits import BasisSize, Rung, classify_level

METHODS = {
    Rung.COMPOSITE: "G1 G4(MP2) ROG4 CBS-QB3 ROCBS-QB3 W1BD ccCA",
    Rung.COUPLED_CLUSTER: "CCSD DLPNO-CCSD(T)-F12 QCISD(T) BD(T)",
    Rung.TIGHT_BINDING: "GFN2-xTB gfn0-xtb",
    Rung.SEMI_EMPIRICAL: "AM1 pm6 PM6-D3H4 RM1 MNDO DFTB3",
    Rung.HARTREE_FOCK: "HF UHF ROHF HF-D3 HF-3c",
    Rung.DOUBLE_HYBRID: "B2PLYP-D3 B2K-PLYP DOD-PBEP86 XYG3 PBE0-2 wB97X-2 wB97M(2) PWPB95",
    Rung.PERTURBATION: "MP2 SCS-MP2 MP4",
    Rung.OTHER: "HFS M06-HF CAM-B3LYP PBE0 mPW1PW91 wB97X-D2 r2SCAN-3c",
}


@pytest.mark.parametrize("rung", Rung)
def test_methods_have_their_rung(rung):
    actual = {name: classify_level(Level(name)).rung for name in METHODS[rung].split()}
    assert actual == dict.fromkeys(actual, rung)


@pytest.mark.parametrize(
    ("text", "size", "has_diffuse_functions", "is_converged"),
    [
        ("PBE/STO-3G", BasisSize.MINIMAL, False, False),
        ("PBE/6-31+G", BasisSize.UNPOLARIZED, True, False),
        ("PBE/def2-SVPD", BasisSize.DOUBLE_ZETA, True, False),
        ("PBE/6-311G(2df,p)", BasisSize.LARGE, False, False),
        ("PBE/jun-cc-pVTZ", BasisSize.TRIPLE_ZETA, True, False),
        ("PBE/pcseg-2", BasisSize.TRIPLE_ZETA, False, False),
        ("PBE/pcseg-3", BasisSize.QUADRUPLE_ZETA, False, True),
        ("PBE/cc-pV5Z", BasisSize.QUADRUPLE_ZETA, False, True),
        ("PBE/PAW", BasisSize.PLANE_WAVE, True, False),
        ("PBE/400 eV", BasisSize.PLANE_WAVE, True, False),
        ("ROCBS-QB3", BasisSize.LARGE, True, True),
        ("B97-3c", BasisSize.LARGE, False, False),
    ],
)
def test_bases_are_classified(text, size, has_diffuse_functions, is_converged):
    traits = classify_level(Level.parse(text))
    assert traits.basis_size is size
    assert traits.has_diffuse_functions == has_diffuse_functions
    assert traits.is_basis_converged == is_converged


def test_cbsb7_has_the_traits_of_its_pople_name():
    actual = classify_level(Level("B3LYP", "CBSB7"))
    assert actual == classify_level(Level("B3LYP", "6-311G(2d,d,p)"))
    assert not actual.is_basis_converged


@pytest.mark.parametrize("basis", ["CBSB3", "CBSB4", "cbsb7"])
def test_a_finite_basis_of_the_cbs_methods_is_not_converged(basis):
    assert not classify_level(Level("MP2", basis)).is_basis_converged


@pytest.mark.parametrize("basis", ["CBS", "cbs(T,Q)", "CBS34", "cc-pVDZ-F12"])
def test_a_complete_basis_label_is_converged(basis):
    assert classify_level(Level("CCSD(T)", basis)).is_basis_converged
