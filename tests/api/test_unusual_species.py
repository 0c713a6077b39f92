import pandas as pd
import pytest

import dftcal


def compute_rows(tmp_path, *states, **options):
    pytest.importorskip("tblite")
    table = pd.DataFrame(states, columns=["smiles", "multiplicity"])
    return dftcal.compute(table, records=tmp_path, **options)


def test_the_proton_is_exact(tmp_path):
    (row,) = compute_rows(tmp_path, ("[H+]", 1))
    assert (row.status, row.corrected) == ("ok", pytest.approx(1530.047, abs=0.01))  # ATcT
    assert row.uncertainty < 0.01
    assert row.gibbs == pytest.approx(1517.0, abs=0.1)  # JANAF


@pytest.mark.parametrize("options", [{"model": "rmg-g4"}, {"level": "TPSSh/def2-TZVP"}])
def test_the_proton_is_exact_in_a_table(options):
    proton, water = dftcal.correct({"[H+]": 1520.0, "O": -240.0}, input_unit="kJ/mol", **options)
    assert proton.corrected == pytest.approx(1530.047, abs=0.01)
    assert water.lower < -241.8 < water.upper


def test_a_proton_affinity_needs_no_job_for_the_proton(root):
    (row,) = dftcal.reaction("NH4+ -> NH3 + H+", root / "examples", prefer_experiment=False)
    assert row.lower < 853.6 < row.upper  # Hunter and Lias, J. Phys. Chem. Ref. Data 27, 413


@pytest.mark.parametrize(
    ("smiles", "singlet_enthalpy"), [("[CH2]", 429.1), ("[NH]", 509.3), ("O=O", 94.4)]
)
def test_an_excited_singlet_lies_above_its_triplet(tmp_path, smiles, singlet_enthalpy):
    singlet, triplet = compute_rows(tmp_path, (smiles, 1), (smiles, 3), explain=True)
    assert singlet.corrected > triplet.corrected
    assert singlet.lower < singlet_enthalpy < singlet.upper  # ATcT
    total = sum(term.contribution for term in singlet.explanation)
    assert total == pytest.approx(singlet.correction)


def test_an_excited_state_far_below_its_ground_state_is_suspect():
    table = pd.DataFrame({"smiles": ["C=O"], "multiplicity": [3], "calculated (kJ/mol)": [-300.0]})
    (row,) = dftcal.correct(table, "rmg-g4")
    assert row.status == "suspect"
    assert "above the ground state" in row.message


@pytest.mark.parametrize(
    ("smiles", "multiplicity", "cause"),
    [
        ("[CH2]c1ccccc1", 2, "resonance-stabilised radicals"),
        ("[CH]1C=CC=C1", 2, "resonance-stabilised radicals"),
        ("CC(=O)[O-]", 1, "anions"),
        ("CB(C)C", 1, "molecules with B"),
    ],
)
def test_a_very_wide_interval_is_extrapolated(tmp_path, smiles, multiplicity, cause):
    (row,) = compute_rows(tmp_path, (smiles, multiplicity))
    assert row.status == "extrapolated"
    assert cause in row.message


def test_familiar_chemistry_is_ok_at_any_size():
    values = {"C" * size: -21.0 * size - 42 for size in (3, 10, 30)} | {"Cc1ccccc1": 50.0}
    rows = dftcal.correct(values, "ppe1694-g4", input_unit="kJ/mol")
    assert {row.status for row in rows} == {"ok"}


def test_ranking_levels_flags_the_same_chemistry():
    rows = {row.method: row for row in dftcal.rank_levels(["[CH2]c1ccccc1"])}
    assert rows["gfn2-xtb"].status == "extrapolated"
