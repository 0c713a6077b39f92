"""Structures from names. The expected SMILES are model-labelled."""

import pytest

import dftcal
from dftcal.core.formulas import parse_formula
from dftcal.fragments.identity import compute_identity
from dftcal.mechanisms.records import Entry
from dftcal.mechanisms.structures import assign_structures

NAMES = """
CH2OH [CH2]O; CH3O C[O]; HCCO [CH]=C=O; CH2CO C=C=O; HCCOH C#CO; NNH [N]=N; H2CN C=[N];
HCNN [CH]=[N+]=[N-]; HCNO C#[N+][O-]; HOCN OC#N; HNCO N=C=O; NCO [N]=C=O; CH2CHO [CH2]C=O;
CH3CHO CC=O; NC3H7 [CH2]CC; IC3H7 C[CH]C; C2H5OH CCO; CH3OCH3 COC; HCN C#N; HNC [C-]#[NH+];
n-C3H7 [CH2]CC; ic3h7o2h CC(C)OO; tC4H9OH CC(C)(C)O; SC4H9 C[CH]CC; C3H5-A [CH2]C=C; C3H4-P C#CC;
aC3H4 C=C=C; NC7H16 CCCCCCC; CH3COCH3 CC(C)=O; CH3CO3H CC(=O)OO; CH3COOH CC(=O)O; HO2CHO OOC=O;
CH3CHOOH C[CH]OO; CH3CH(OOH)CH2 [CH2]C(C)OO; (CH3)2CO CC(C)=O; CH3NO2 C[N+](=O)[O-]; CH3ONO CON=O;
HONO2 O[N+](=O)[O-]; C6H5CH2 [CH2]c1ccccc1; CHCL2CH3 CC(Cl)Cl; CF3CHF2 FC(F)C(F)(F)F; OH(4) [OH];
C=CC(25) C=CC; CO(15) [C-]#[O+]; methane C; WATER O; H2O(g) O; AR [Ar]; T-CH2 [CH2]
"""


def assign_structure(name, formula, structure=None):
    entry = Entry(name, parse_formula(formula)[0])
    return assign_structures([entry], {name: structure} if structure else {})[0]


@pytest.mark.parametrize(("name", "smiles"), [pair.split() for pair in NAMES.split(";")])
def test_a_common_name_gives_its_structure(name, smiles):
    expected = dftcal.to_species(smiles)
    assignment = assign_structure(name, expected.formula)
    assert compute_identity(assignment.structure) == compute_identity(expected)
    assert assignment.is_spelled


@pytest.mark.parametrize(
    "text",
    [
        *("C3H7", "C3H4", "C2H4O", "C2H6O", "C4H10", "C2H3O", "CH3NO", "HNO2", "CH2N", "C6H6"),
        *("HCOH", "H2CC", "CH2OCH2", "CH3CHOCH2", "CH3CHOCH3", "CH2COOH", "CH3SO2", "COH", "HON"),
        *("C2H5O(55) C2H5O", "CC6H12 C6H12", "NC7H15 C7H15", "CH3CHO C2H6O", "CH2S CH2S"),
    ],
)
def test_an_ambiguous_name_is_refused(text):
    name, *formula = text.split()
    assert isinstance(assign_structure(name, *formula or [name]).structure, str)


@pytest.mark.parametrize(
    "name", ["CH2(S)", "CH2*", "1CH2", "CH2S", "S-CH2", "CH2GSG", "ch2(s)(25)"]
)
@pytest.mark.parametrize("structure", [None, dftcal.to_species("[CH2]")])
def test_singlet_methylene_is_never_the_triplet(name, structure):
    assert assign_structure(name, "CH2", structure).structure.multiplicity == 1


@pytest.mark.parametrize(
    "text",
    [
        *("OH* [OH]", "OHV [OH]", "O(1D) [O]", "O1D [O]", "O2(a) O=O", "1O2 O=O", "O2X O=O"),
        *("C(S) [C]", "C(gr) [C]", "CSOLID [C]", "H2O(L) O", "H2O(S) O", "CO* [C-]#[O+]"),
        *("N2(v1) N#N", "N2v1 N#N", "CH3OH(l) CO", "NC7H16(L) CCCCCCC", "CH(A) [CH]"),
    ],
)
def test_another_state_is_refused_or_ambiguous(text):
    name, smiles = text.split()
    ground_state = dftcal.to_species(smiles)
    assert isinstance(assign_structure(name, ground_state.formula).structure, str)
    stated = assign_structure(name, ground_state.formula, ground_state)
    assert isinstance(stated.structure, str) or stated.ambiguity


@pytest.mark.parametrize(
    ("name", "smiles", "is_certain"),
    [
        ("C4H8-2", "CC=CC", False),
        ("C4H8-2", "C/C=C/C", True),
        ("N2H2", "N=N", False),
        ("cis-HOCO", "O[C]=O", False),
        ("CH3O", "[CH2]O", False),
        ("S12", "CCO", True),
    ],
)
def test_a_stated_structure_is_certain_only_if_it_is_one_species(name, smiles, is_certain):
    species = dftcal.to_species(smiles)
    assignment = assign_structure(name, species.formula, species)
    assert (assignment.structure, not assignment.ambiguity) == (species, is_certain)


def test_a_structure_that_two_species_share_is_ambiguous():
    entries = [Entry(name, {"N": 2}) for name in ("N2", "N2(1)")]
    assert [bool(assignment.ambiguity) for assignment in assign_structures(entries, {})] == [
        False,
        True,
    ]


def test_rmgs_formula_labels_do_not_tell_ethylene_from_ethylidene():
    entries = [Entry(name, {"C": 2, "H": 4}) for name in ("C=C(5)", "C2H4(102)")]
    ethylene, unknown = (assignment.structure for assignment in assign_structures(entries, {}))
    assert (ethylene.smiles, type(unknown)) == ("C=C", str)


def test_a_structure_from_the_composition_alone_is_ambiguous():
    assignment = assign_structure("FUEL", "CH4")
    assert (assignment.structure.smiles, bool(assignment.ambiguity)) == ("C", True)


def test_a_structure_with_other_atoms_is_refused():
    assignment = assign_structure("X", "C2H6", dftcal.to_species("CO"))
    assert "not those of its structure" in assignment.structure
