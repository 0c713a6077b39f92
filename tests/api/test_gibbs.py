import shutil

import pytest

import dftcal
from dftcal.fragments.flexibility import has_conformers


def correct_example(root, name, **options):
    return dftcal.correct(root / "examples" / f"{name}.json", **options)[0]


@pytest.mark.parametrize(
    ("name", "temperature", "enthalpy", "gibbs", "entropy"),
    [  # JANAF
        ("water", 298.15, -241.826, -228.582, 188.834),
        ("water", 1000, -247.857, -192.590, 232.738),
        ("methane", 1500, -92.553, 74.918, 279.763),
        ("ammonia", 1000, -55.013, 61.910, 246.486),
        ("carbon_dioxide", 1000, -394.623, -395.886, 269.299),
    ],
)
def test_intervals_hold_published_values(root, name, temperature, enthalpy, gibbs, entropy):
    row = correct_example(root, name, temperature=temperature)
    assert row.lower < enthalpy < row.upper
    assert row.gibbs_lower < gibbs < row.gibbs_upper
    assert row.entropy_lower < entropy < row.entropy_upper
    assert row.gibbs - row.corrected == pytest.approx(gibbs - enthalpy, abs=temperature * 2.5e-3)


def test_intervals_widen_with_temperature(root):
    cold, hot = (correct_example(root, "methanol", temperature=t) for t in (298.15, 1500))
    assert hot.uncertainty > cold.uncertainty
    assert hot.entropy_uncertainty > cold.entropy_uncertainty


def test_pressure(root):
    low, high = (correct_example(root, "ammonia", pressure=p) for p in (1, 10))
    assert high.entropy - low.entropy == pytest.approx(-19.145, abs=1e-3)
    assert high.gibbs - low.gibbs == pytest.approx(-5.708, abs=1e-3)  # one mole of gas is lost


@pytest.mark.parametrize(
    ("smiles", "flexible"),
    [
        *((s, False) for s in ("O=C=O", "c1ccccc1", "C1CC1", "CC#N", "C=C", "CC", "CC#CC")),
        ("CCCO", True),
        ("C1CCCC1", True),
    ],
)
def test_which_molecules_have_conformers(smiles, flexible):
    assert has_conformers(dftcal.to_species(smiles)) == flexible


def test_atom_jobs_change_the_raw_value_only(root, tmp_path, edited_example):
    shutil.copy(root / "examples/water.json", tmp_path)
    for symbol, multiplicity, energy in (("H", 2, -0.5), ("O", 3, -75.1)):  # made-up energies

        def convert_to_atom(record, symbol=symbol, multiplicity=multiplicity, energy=energy):
            record["molecule"].update(symbols=[symbol], geometry=[0, 0, 0])
            record["molecule"].update(molecular_multiplicity=multiplicity)
            record.update(driver="energy", return_result=energy, properties={})

        edited_example("water", convert_to_atom, to=symbol)
    hydrogen, _, water = dftcal.correct(tmp_path, explain=True)
    reading = dftcal.read(tmp_path)[-1]
    # JANAF: the atoms at 0 K, and the elements' heat content.
    expected = (reading.enthalpy + 76.1) * 2625.4996 + 2 * (216.035 - 4.2335) + 246.79 - 4.3415
    assert [water.raw, reading.atomization_dfh_kj_mol] == pytest.approx([expected] * 2, abs=0.02)
    assert water.corrected == pytest.approx(correct_example(root, "water").corrected)
    assert sum(term.contribution for term in water.explanation) == pytest.approx(water.correction)
    assert "atomization" in water.message
    assert hydrogen.corrected == 217.998


def test_a_table_is_known_at_298_k_only():
    (row,) = dftcal.correct({"CC": -84}, "rmg-g4", input_unit="kJ/mol", temperature=500)
    assert "only at 298.15 K" in row.message


def test_a_pressure_in_pascals_is_refused(root):
    with pytest.raises(dftcal.DftcalError, match="in bar"):
        correct_example(root, "water", pressure=101325)


def test_a_mirror_conformer_is_counted_once(shared):
    (row,) = dftcal.correct(shared / "outputs/gaussian/h2o2_wb97xd_def2tzvp.log.gz")
    assert row.entropy == pytest.approx(232.99, abs=1.5)  # JANAF


def test_ase_atoms(root):
    from ase import Atoms
    from ase.calculators.singlepoint import SinglePointCalculator

    from dftcal.inputs.results import read_results

    (entry,) = read_results(root / "examples/water.json")
    info = {"level": entry.level, "frequencies": entry.job.frequencies, "name": "water"}
    atoms = Atoms(entry.job.numbers, entry.job.positions, info=info)
    atoms.calc = SinglePointCalculator(atoms, energy=entry.job.energy * 27.211386245988)
    assert dftcal.correct(atoms)[0].gibbs == pytest.approx(
        correct_example(root, "water").gibbs, abs=1e-4
    )
