import pandas as pd
import pytest

from dftcal import to_species
from dftcal.thermo.measured import Measurement, find_measured, find_measured_enthalpy, iter_measured

KCAL = 4.184
STEREOISOMERS = {
    "cis-1,2-Dichloroethene": r"Cl/C=C\Cl",
    "trans-2-Butene": "C/C=C/C",
    "(Z)-2-Pentene": r"C/C=C\CC",
}


def test_no_row_is_further_from_rmgs_value_than_it_states(shared):
    compared = 0
    for row in pd.read_csv(shared / "data" / "rmg" / "enthalpies.csv").itertuples():
        smiles = STEREOISOMERS.get(row.name, row.smiles)
        if measurement := find_measured_enthalpy(to_species(smiles, row.charge, row.multiplicity)):
            assert abs(measurement.enthalpy - row.reference * KCAL) <= measurement.uncertainty, (
                row.name
            )
            compared += 1
    assert compared > 280


@pytest.mark.parametrize(
    "smiles", ["[H][H]", "N#N", "O=O", "FF", "ClCl", "[He]", "[Ne]", "[Ar]", "[Kr]", "[Xe]"]
)
def test_an_element_in_its_reference_state_is_exactly_zero(smiles):
    measurement = find_measured_enthalpy(to_species(smiles))
    assert (measurement.enthalpy, measurement.uncertainty, measurement.is_accurate) == (0, 0, True)


def test_nothing_else_is_exact():
    assert sum(entry.measurement.uncertainty == 0 for entry in iter_measured()) == 10
    assert find_measured_enthalpy(to_species("O=O", multiplicity=1)) is None


@pytest.mark.parametrize(
    ("smiles", "multiplicity", "enthalpy", "uncertainty"),
    [
        ("O=C=O", 1, -393.51, 0.13),  # CODATA
        ("[C-]#[O+]", 1, -110.53, 0.17),
        ("O", 1, -241.826, 0.04),
        ("O=CO", 1, -378.6, 0.6),  # the NIST WebBook
        ("CC(=O)O", 1, -433.0, 2.5),
        ("CCC", 1, -104.7, 0.5),
        ("[CH2]", 1, 428.8, 1.6),  # Ruscic and co-workers, IUPAC's evaluation of 2005
        ("[CH2]", 3, 391.2, 1.6),
    ],
)
def test_values_agree_with_other_evaluations(smiles, multiplicity, enthalpy, uncertainty):
    measurement = find_measured_enthalpy(to_species(smiles, multiplicity=multiplicity))
    assert measurement.enthalpy == pytest.approx(enthalpy, abs=uncertainty)


def test_the_gases_of_catalysis_and_combustion_are_well_measured():
    gases = (
        "O OO [OH] [O]O [CH] [CH2] [CH3] C [C-]#[O+] O=C=O [CH]=O C=O [CH2]O C[O] CO [C]#C C#C "
        "[CH]=C C=C [CH2]C CC [CH]=C=O C=C=O CC=O [CH2]CC CCC [NH] [NH2] N [N]=N [N]=O [O]N=O "
        "[N-]=[N+]=O N=O [C]#N C#N C=[N] OC#N N=C=O [N]=C=O O=CO CCO CC(=O)O O=S=O S CC#N C=CC"
    )
    for smiles in gases.split():
        measurement = find_measured_enthalpy(to_species(smiles))
        assert measurement.is_accurate, smiles
        assert measurement.uncertainty < 2.5, smiles


def test_a_value_counts_by_its_uncertainty_whatever_its_source():
    assert Measurement(-378.7, 0.6, "CRC Handbook").is_accurate
    assert not Measurement(275.9, 18.0, "ATcT 1.112").is_accurate
    assert not Measurement(float("nan"), 0.0, "").is_accurate


@pytest.mark.parametrize(
    ("smiles", "name"),
    [
        ("C#[N+][O-]", "Fulminic acid"),
        ("[C-]#[N+]O", "Isofulminic acid"),
        ("[O][N+](=O)[O-]", "Nitrate radical"),
        ("ClOCl", "dichlorine monoxide"),
        ("C[C@H]1CCC[C@@H]1C", "trans-1,2-dimethylcyclopentane"),
    ],
)
def test_a_name_means_its_structure(smiles, name):
    assert find_measured(to_species(smiles)).name == name


def test_no_two_rows_share_a_name():
    names = [entry.name.casefold() for entry in iter_measured()]
    assert len(set(names)) == len(names)


def test_difluoroethene_is_not_given_its_old_value():
    measurement = find_measured_enthalpy(to_species("C=C(F)F"))
    assert measurement is None or abs(measurement.enthalpy + 350.7) <= measurement.uncertainty
