"""Each correction that serves output files must reproduce the table that it was fitted on."""

import pandas as pd
import pytest
from rdkit import Chem

import dftcal

TOLERANCE = 0.05  # kcal/mol
RECOMPUTED = ["b3lyp-d3bj", "b97-d3bj", "m06-2x", "pbe0"]
LOGS = {
    "b2plyp-d3bj": ["12butadiene_b2plypd3_def2tzvp", "ethyl_b2plypd3_def2tzvp"],
    "wb97x-d": ["h2o2_wb97xd_def2tzvp", "nh_triplet_wb97xd_def2tzvp"],
    "cbs-qb3": ["ethane_cbsqb3"],
    "g4": ["methanol_g4"],
}


@pytest.mark.parametrize("name", [*RECOMPUTED, *LOGS])
def test_the_energy_convention_reproduces_the_table(name, root, shared):
    if name in LOGS:
        paths = [shared / "outputs" / "gaussian" / f"{log}.log.gz" for log in LOGS[name]]
    else:
        paths = sorted((root / "tests" / "data" / "recipes" / name).iterdir())
        assert len(paths) >= 5
    table = pd.read_csv(shared / "data" / "rmg" / "enthalpies.csv")
    metadata = dftcal.load_model(f"rmg-{name}").card
    column = table[metadata.training.source.rpartition(" ")[2]]
    tabulated = dict(zip(table.smiles.map(Chem.CanonSmiles), column, strict=True))
    for row in dftcal.correct(paths, unit="kcal/mol"):
        assert row.level == metadata.level
        assert row.raw == pytest.approx(tabulated[row.smiles], abs=TOLERANCE)


def test_no_other_correction_serves_outputs(root):
    serving = {row.name for row in dftcal.models() if row.serves != "tables"}
    calibrated = pd.read_csv(root / "data/calibration_energies.csv").correction
    computed = {"gfn2-xtb", "lda-svp", "pbe-svp", *calibrated}
    assert serving - computed == {f"rmg-{name}" for name in [*RECOMPUTED, *LOGS]}
