"""What a result must not depend on."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from scipy.spatial.transform import Rotation

import dftcal
from dftcal.core.units import KJ_PER_MOL
from dftcal.fragments.counts import count_fragments
from dftcal.model.fitting import subsampling

SEEDS = st.integers(1, 10**6)
VALUES = {"Cc1ccccc1O": -128, "C[C@H](N)C(=O)O": -415, "[CH2]C=C": 168, "C[N+](=O)[O-]": -72}


def get_numeric_columns(rows):
    return rows.to_frame().select_dtypes("number").to_numpy()


@settings(max_examples=15)
@given(st.sampled_from(["methanol", "methyl", "carbon_dioxide", "ammonium"]), SEEDS)
def test_atom_order_and_rotation(root, tmp_path_factory, name, seed):
    record, rng = (
        json.loads((root / f"examples/{name}.json").read_text()),
        np.random.default_rng(seed),
    )
    molecule, rotation = record["molecule"], Rotation.random(rng=rng).as_matrix()
    order = rng.permutation(len(molecule["symbols"]))
    change = np.kron(np.eye(len(order))[order], rotation)
    molecule["symbols"] = [molecule["symbols"][atom] for atom in order]
    molecule["geometry"] = (change @ molecule["geometry"] + 3.0).tolist()
    hessian = np.reshape(record["return_result"], change.shape)
    record["return_result"] = (change @ hessian @ change.T).ravel().tolist()
    gradient = np.ravel(record["properties"]["return_gradient"])
    record["properties"]["return_gradient"] = (change @ gradient).tolist()
    (path := tmp_path_factory.mktemp("job") / "job.json").write_text(json.dumps(record))
    expected = get_numeric_columns(dftcal.correct(root / f"examples/{name}.json"))
    assert get_numeric_columns(dftcal.correct(path)) == pytest.approx(expected, abs=1e-5)


@settings(max_examples=10)
@given(SEEDS, st.sampled_from(list(KJ_PER_MOL)))
def test_spelling_row_order_and_unit(seed, unit):
    order = np.random.default_rng(seed).permutation(len(VALUES))
    spelled = {
        Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, seed)[0]: value / KJ_PER_MOL[unit]
        for smiles, value in (list(VALUES.items())[row] for row in order)
    }
    expected = get_numeric_columns(dftcal.correct(VALUES, "rmg-g4", input_unit="kJ/mol"))[order]
    actual = get_numeric_columns(dftcal.correct(spelled, "rmg-g4", input_unit=unit))
    assert actual == pytest.approx(expected, abs=1e-8, nan_ok=True)


def test_a_molecule_alone_or_among_thousands(root):
    table = pd.read_csv(root / "data/energies.csv")[4:]  # without the free atoms
    species = list(map(dftcal.to_species, table.smiles, [None] * len(table), table.multiplicity))
    model = dftcal.load_model("gfn2-xtb")
    together = model.predict(species, count_fragments(species))
    parts = [
        model.predict(part, count_fragments(part))
        for part in (species[n : n + 150] for n in range(0, len(species), 150))
    ]
    assert np.concatenate([part.values for part in parts]) == pytest.approx(
        together.values, abs=1e-7, nan_ok=True
    )
    assert np.concatenate([part.scales for part in parts]) == pytest.approx(
        together.scales, abs=1e-6, nan_ok=True
    )


@pytest.mark.parametrize("kernel_rows", [2500, 30])
def test_a_fit_s_energy_zero_row_order_workers_and_saving(
    made_up_table, tmp_path, monkeypatch, kernel_rows
):
    monkeypatch.setattr(subsampling, "MAX_SUBSAMPLE_ROWS", kernel_rows)  # 30: a large table
    zero = {"C": -1e5, "H": -1300.0, "O": -2e5}
    atoms = [dftcal.to_species(smiles).composition for smiles in made_up_table.smiles]
    moved = made_up_table.assign(
        calculated=lambda t: t.calculated + [sum(zero[s] * n for s, n in a.items()) for a in atoms]
    )
    first = dftcal.fit(made_up_table, jobs=1)
    second = dftcal.fit(moved[::-1], quantity="electronic-energy", jobs=1 + (kernel_rows > 49))
    dftcal.save_model(second.correction, tmp_path / "model.json")
    expected, actual = (
        dftcal.correct(table, model).to_frame()[["corrected", "uncertainty"]].to_numpy()
        for table, model in ((made_up_table, first.correction), (moved, tmp_path / "model.json"))
    )
    assert actual == pytest.approx(expected, abs=1e-4)
    assert second.scores[0].mae == pytest.approx(first.scores[0].mae, abs=1e-4)
    assert first.scores[0].mae < 0.15
    assert (len(first.correction.card.rows) == 30) == (kernel_rows == 30)
