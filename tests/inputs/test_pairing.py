import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dftcal
from dftcal.core.sample import Sample
from dftcal.inputs.pairing import pair_jobs
from dftcal.readers import gaussian


def make_single_point(method="ccsd(t)", stretch=1.0, shift=0.0):
    def patch_record(record):
        geometry = np.reshape(record["molecule"]["geometry"], (-1, 3))[::-1, [1, 2, 0]] * stretch
        record["molecule"].update(geometry=geometry.ravel().tolist())
        record["molecule"]["symbols"].reverse()
        record["model"]["method"] = method
        record["keywords"]["freeze_core"] = True
        energy = record["properties"]["return_energy"] + shift
        record.update(driver="energy", return_result=energy, properties={})

    return patch_record


def test_a_single_point_takes_the_frequencies_and_names_both_levels(root, edited_example):
    paths = [edited_example("water", make_single_point(shift=0.1)), root / "examples/water.json"]
    single_point_row, frequency_row = dftcal.read(paths)
    assert single_point_row.level == "CCSD(T)/def2-TZVP//B3LYP-D3(BJ)/def2-TZVP"
    assert single_point_row.gibbs == pytest.approx(frequency_row.gibbs + 0.1)
    assert "frequencies are from" in single_point_row.message
    assert [row.status for row in dftcal.correct(paths)] == ["estimated", "ok"]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (make_single_point(stretch=1.02), "ok", "no frequencies"),
        (make_single_point("b3lyp-d3bj", shift=0.01), "refused", "same electronic state"),
    ],
)
def test_files_that_do_not_belong_together(root, edited_example, change, status, cause):
    single_point_row, frequency_row = dftcal.read(
        [edited_example("water", change), root / "examples/water.json"]
    )
    assert (single_point_row.status, single_point_row.zpe, frequency_row.status) == (
        status,
        None,
        "ok",
    )
    assert cause in single_point_row.message


def test_a_single_point_at_a_saddle_point_is_one_too(shared):
    rows = dftcal.read(shared / "cases/arkane/rate/ts1")
    assert [(row.kind, row.status) for row in rows] == [("saddle point", "refused")] * 2


def test_a_scan_supplies_no_frequencies(shared):
    (scan,) = gaussian.read(shared / "cases/outputs/ethane_scan.log.gz")
    point = Sample("point", "point", job=replace(scan, kind="molecule", frequencies=None))
    _, point = pair_jobs([Sample("scan", "scan", job=scan), point])
    assert point.job.frequencies is None


def test_q_chem_optimisation_and_frequencies(shared):
    rows = dftcal.read(sorted((shared / "outputs/qchem").glob("pentyl*")))
    assert [row.energy for row in rows] == [-197.034513472585] * 2
    assert [row.zpe for row in rows] == pytest.approx([0.145684] * 2, abs=2e-6)


def test_vibration_logs_pair_by_name_or_directory(shared, tmp_path):
    vasp = shared / "outputs/vasp"
    rows = {row.name: row for row in dftcal.read(vasp)}
    assert rows["co_rpbe450_sp"].zpe * 2 * 219474.63 == pytest.approx(2103.4)
    assert rows["co_pbe350_opt.vasprun"].zpe is None
    mismatched = dftcal.read([vasp / "co_rpbe450.log.vib.gz", vasp / "o2_rpbe450_sp.OUTCAR.gz"])
    assert [(row.status, row.zpe) for row in mismatched] == [("refused", None), ("ok", None)]

    (tmp_path / "O2").mkdir()
    shutil.copy(vasp / "o2_rpbe450_sp.OUTCAR.gz", tmp_path / "O2/OUTCAR.gz")
    shutil.copy(vasp / "o2_rpbe450.log.vib.gz", tmp_path / "O2/log.vib.gz")
    assert [(row.name, row.zpe) for row in dftcal.read(tmp_path)] == [
        ("O2", rows["o2_rpbe450_sp"].zpe)
    ] * 2


def test_a_fit_on_vasp_energies_serves_its_outputs_and_no_others(shared, made_up_table):
    """The table's energies are made up, on a zero at which the real O2 job is plausible."""
    zero = {"C": -9.1, "H": -3.5, "O": -4.9}
    potentials = {symbol: f"{symbol}: PAW_PBE {symbol} 08Apr2002" for symbol in zero}
    table = pd.concat(
        [made_up_table, pd.DataFrame({"smiles": ["O=O", "[C-]#[O+]"], "reference": [0, -110.5]})]
    )
    atoms = [dftcal.to_species(smiles).composition for smiles in table.smiles]
    frame = pd.DataFrame(
        {
            "smiles": table.smiles,
            "reference (kJ/mol)": table.reference,
            "calculated (eV)": table.reference / 96.485
            + [sum(zero[e] * n for e, n in a.items()) for a in atoms],
            "level": [f"RPBE/PAW 450 eV [{'; '.join(potentials[e] for e in a)}]" for a in atoms],
        }
    )
    model = dftcal.fit(frame, quantity="electronic-energy").correction
    names = "o2_rpbe450_sp.OUTCAR.gz", "co_pbe350_opt.vasprun.xml.gz"
    oxygen, other = dftcal.correct([shared / "outputs/vasp" / name for name in names], model)
    assert oxygen.raw == pytest.approx((-9.56887709 + 9.8) * 96.485, abs=0.05)
    assert oxygen.corrected == 0  # an element in its reference state
    assert "another level" in other.message


def test_several_models_in_one_call(shared):
    rows = dftcal.correct(shared / "outputs/gaussian", ["rmg-g4", "rmg-cbs-qb3"])
    assert [row.level for row in rows if row.status == "ok"] == ["CBS-QB3", "CBS-QB3", "G4"]
