import gzip
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import fcc111, molecule
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.calculators.vasp import Vasp
from ase.db import connect
from ase.io import write
from ase.optimize import BFGS
from ase.vibrations import Vibrations

import dftcal
from dftcal.core.errors import InputError
from dftcal.core.level import Level
from dftcal.readers.ase.atoms import from_atoms
from dftcal.readers.ase.level import build_calculator_level
from dftcal.readers.geometries import extract_geometry, read_geometries
from dftcal.readers.outputs import find_reader, read_output

DATA = Path(__file__).parents[1] / "data/outputs/ase"
EV = 27.211386245988  # in a hartree, CODATA 2018
FORMATS = ["traj", "extxyz", "db", "json"]


def read(path):
    return read_output(path, find_reader(path))


def build_atoms_with_results(name, energy=-10.0, info=None, results=None, **options):
    """A molecule with made-up results."""
    atoms = molecule(name, magmoms=None, **options)
    atoms.set_initial_magnetic_moments(None)
    atoms.info.update(info or {})
    atoms.calc = SinglePointCalculator(atoms, energy=energy, **(results or {}))
    return atoms


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_format_gives_a_row_for_each_molecule(tmp_path, suffix):
    path = tmp_path / f"set.{suffix}"
    write(
        path,
        [
            build_atoms_with_results("H2O", -14.0),
            build_atoms_with_results("O2", -9.0, results={"magmom": 2.0}),
        ],
    )
    path.write_bytes(gzip.compress(path.read_bytes()))
    jobs = read(path)
    assert [job.energy * EV for job in jobs] == pytest.approx([-14, -9])
    assert [(job.multiplicity, job.level, job.fault) for job in jobs] == [
        (1, None, ""),
        (3, None, ""),
    ]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_truncated_file_never_gives_another_number(tmp_path, suffix):
    path = tmp_path / f"water.{suffix}"
    write(path, build_atoms_with_results("H2O", -14.125))
    content, (expected,) = path.read_bytes(), read(path)
    for cut in [*range(20, len(content), len(content) // 15), len(content) - 9]:
        path.write_bytes(content[:cut])
        try:
            jobs = read(path) if find_reader(path) else []
        except InputError:
            continue
        for job in jobs:
            assert job.fault or job.energy == expected.energy
            assert job.fault or np.array_equal(job.positions, expected.positions)


def test_an_optimisation_and_its_vibrations(tmp_path):
    from ase.io import read as ase_read

    atoms = molecule("N2", calculator=EMT())
    with BFGS(atoms, trajectory=str(tmp_path / "n2.traj"), logfile=None) as optimiser:
        optimiser.run(0.001)
    write(tmp_path / "n2.xyz", ase_read(tmp_path / "n2.traj", ":"))
    for name in ("n2.traj", "n2.xyz"):
        (job,) = read(tmp_path / name)
        assert job.energy * EV == pytest.approx(atoms.get_potential_energy())
        assert job.largest_force < 0.001 / 51.4
    vibrations = Vibrations(atoms, name=str(tmp_path / "vib"))
    vibrations.run()
    with (tmp_path / "n2.log").open("w") as log:
        vibrations.summary(log=log)
    (job,) = read(tmp_path / "n2.log")
    assert (job.program, job.level, job.fault) == ("ASE vibrations", None, "")
    assert abs(job.all_modes) == pytest.approx(abs(vibrations.get_frequencies()), abs=0.06)


def test_a_real_summary(edited_output):
    path = edited_output("vasp/co_rpbe450.log.vib")
    assert read(path)[0].all_modes.tolist() == [-6.4, -6.4, -0.4, 29.1, 29.1, 2103.4]
    text = path.read_text()
    path.write_text(text[: text.index("03.4")])
    assert "cut off" in read(path)[0].fault
    path.write_text(text + text.replace("2103", "1545"))
    assert "several" in read(path)[0].fault


def test_isomers_in_one_xyz_file_each_get_a_row(tmp_path):
    ethanol, ether = (build_atoms_with_results(name) for name in ("CH3CH2OH", "CH3OCH3"))
    frames = [atoms[np.argsort(atoms.numbers)] for atoms in (ethanol, ether)]
    for energy, atoms in enumerate(frames):
        atoms.calc = SinglePointCalculator(atoms, energy=energy)
    write(tmp_path / "isomers.xyz", frames)
    assert [job.energy * EV for job in read(tmp_path / "isomers.xyz")] == pytest.approx([0, 1])


def test_database_keys_and_data(tmp_path):
    database = connect(tmp_path / "rows.db")
    database.write(
        build_atoms_with_results("OH"),
        level="pbe/def2tzvp",
        multiplicity=2,
        data={"frequencies": [3600]},
    )
    database.write(build_atoms_with_results("H2O"), level="a/b//c//d")
    good, bad = read(tmp_path / "rows.db")
    assert (good.level, good.multiplicity, good.fault) == (Level("PBE", "def2-TZVP"), 2, "")
    assert good.frequencies.tolist() == [3600]
    assert "not a level" in bad.fault


def test_ions_and_all_modes_in_info():
    job = from_atoms(
        build_atoms_with_results("OH", info={"charge": -1, "frequencies": [9j, 1, 2, 30, 31, 3700]})
    )
    assert (job.charge, job.multiplicity, job.fault) == (-1, 1, "")
    assert job.frequencies.tolist() == [3700]


def test_no_calculation_is_started_and_stale_results_are_refused():
    atoms = molecule("N2", calculator=EMT())
    assert from_atoms(atoms).energy is None
    assert not atoms.calc.results
    atoms.get_potential_energy()
    atoms.positions[0, 2] += 0.1
    assert "have changed" in from_atoms(atoms).fault


@pytest.mark.parametrize(
    ("atoms", "cause"),
    [
        (build_atoms_with_results("O2"), "without spin"),
        (build_atoms_with_results("CH3", results={"magmom": 0.7}), "fractional"),
        (
            build_atoms_with_results("O2", info={"multiplicity": 3}, results={"magmom": 0.0}),
            "stated multiplicity",
        ),
        (
            build_atoms_with_results("OH", info={"charge": -1}, cell=[15] * 3, pbc=True),
            "charge of -1",
        ),
        (build_atoms_with_results("H2O", cell=[6] * 3, pbc=True), "too small"),
        (build_atoms_with_results("H2O", masses=[16, 2.014, 1.008]), "isotopes"),
        (build_atoms_with_results("H2O", momenta=np.ones((3, 3))), "molecular dynamics"),
    ],
)
def test_faults(atoms, cause):
    assert cause in from_atoms(atoms).fault


def test_a_slab_is_not_corrected():
    slab = fcc111("Cu", (2, 2, 2), vacuum=8)
    slab.calc = SinglePointCalculator(slab, energy=-20.0)
    (row,) = dftcal.correct(slab)
    assert row.status == "refused"
    assert "slab" in row.message


@pytest.mark.parametrize("suffix", ["traj", "extxyz", "db"])
def test_an_isotope_is_not_taken_for_a_step_of_the_next_molecule(tmp_path, suffix):
    write(
        tmp_path / f"set.{suffix}",
        [
            build_atoms_with_results("H2O", masses=[16, 2.014, 2.014]),
            build_atoms_with_results("H2O"),
        ],
    )
    assert ["isotopes" in job.fault for job in read(tmp_path / f"set.{suffix}")] == [True, False]


def test_isotopes_are_not_dropped_from_a_geometry(tmp_path):
    assert extract_geometry(Atoms("HBr", masses=[1.008, 78.918])).numbers == (1, 35)
    with pytest.raises(InputError, match="isotopes"):
        extract_geometry(Atoms("HBr", masses=[1.008, 80.916]))
    write(tmp_path / "masses.xyz", molecule("H2O", masses=[18, 1.008, 1.008]))
    (tmp_path / "symbol.xyz").write_text("2\n\nH 0 0 0\nD 0 0 0.74\n")
    for name in ("masses.xyz", "symbol.xyz"):
        with pytest.raises(InputError, match="isotopes"):
            read_geometries(tmp_path / name)


def test_a_dimer_search_is_a_saddle_point(tmp_path):
    from ase.mep import DimerControl, MinModeAtoms, MinModeTranslate

    control = DimerControl(logfile=None, displacement_method="vector", mask=[1] * 4)
    dimer = MinModeAtoms(molecule("NH3", calculator=EMT()), control, random_seed=0)
    dimer.displace(displacement_vector=0.01 * np.eye(4, 3))
    with MinModeTranslate(dimer, trajectory=str(tmp_path / "dimer.traj"), logfile=None) as search:
        search.run(steps=1)
    assert read(tmp_path / "dimer.traj")[0].kind == "saddle point"


def test_printing_and_convergence_are_no_part_of_a_level():
    plain = {"ecutwfc": 40, "pseudopotentials": {"H": "H.UPF"}}
    extra = {"iprint": 1, "diago_david_ndim": 4, "wf_collect": True, "scf_must_converge": False}
    levels = [build_calculator_level("espresso", p, ["H"]) for p in (plain, plain | extra)]
    assert (
        levels[0]
        == levels[1]
        != build_calculator_level("espresso", plain | {"vdw_corr": "d3"}, ["H"])
    )


def test_levels_of_calculators():
    vasp = build_calculator_level("vasp", Vasp(xc="beef-vdw", encut=400).todict(), ["O"])
    assert str(vasp) == "BEEF-vdW/PAW 400 eV [O: PBE O minimal; VASP through ASE]"
    assert build_calculator_level("vasp", Vasp(xc="pbe").todict(), ["O"]) is None
    assert build_calculator_level("tblite", {"method": "GFN2-xTB", "charge": 1}, []) == Level(
        "GFN2-xTB"
    )
    parameters = {"xc": "PBE", "mode": {"name": "pw", "ecut": 400}, "setups": {"O": ":p,5.0"}}
    gpaw = build_calculator_level("gpaw", parameters, ["O"])
    assert gpaw.settings == ("GPAW", "setups=O p 5.0")
    assert Level.parse(str(gpaw)) == gpaw


# The energies are those that each job's script or program printed.
REAL = {
    "h2_gpaw25.txt": ("PBE/PAW 250 eV [GPAW]", 1, -6.488356 / EV),
    "h2_gpaw26.txt": ("PBE/PAW 250 eV [GPAW]", 1, -6.488357 / EV),
    "h_gpaw26.txt": ("RPBE/PAW LCAO dzp h=0.25 [GPAW]", 2, -0.895733 / EV),
    "h2_relax.pwo": ("PBE/PW 16 Ry [ecutrho=64; H: H.pbe.UPF; Quantum ESPRESSO]", 1, -1.1311822),
}


@pytest.mark.parametrize("name", REAL)
def test_real_text_outputs_complete_and_truncated(tmp_path, name):
    (job,) = read(DATA / f"{name}.gz")
    level, multiplicity, energy = REAL[name]
    assert (str(job.level), job.multiplicity, job.fault) == (level, multiplicity, "")
    assert job.energy == pytest.approx(energy, abs=1e-9)
    text, path = gzip.decompress((DATA / f"{name}.gz").read_bytes()), tmp_path / name
    for cut in range(1500, len(text), len(text) // 40):
        path.write_bytes(text[:cut])
        (part,) = read(path)
        assert part.fault or part.energy == job.energy


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("h2_scf_gpaw26.txt", "SCF did not"),
        ("h2_scf.pwo", "SCF did not"),
        ("h2_two_steps.pwo", "optimisation did not"),
    ],
)
def test_real_failures(name, cause):
    assert cause in read(DATA / f"{name}.gz")[0].fault


def test_named_conformers_each_get_a_row(tmp_path):
    from ase.build import molecule
    from ase.calculators.singlepoint import SinglePointCalculator
    from ase.io import write

    import dftcal

    frames = [molecule("H2O"), molecule("H2O")]
    for frame, name, energy in zip(frames, ("low", "high"), (-14.2, -14.1), strict=True):
        frame.info["name"] = name
        frame.calc = SinglePointCalculator(frame, energy=energy)
    write(tmp_path / "both.extxyz", frames)
    assert [row.name for row in dftcal.read(tmp_path / "both.extxyz")] == ["low", "high"]


@pytest.mark.parametrize(
    ("keys", "stated", "expected"),
    [
        ({"xc": "PBE", "pw": 550.0}, None, "PBE/PW 550 eV"),
        ({"Functional": "BF", "ENCUT": "400 eV", "ldau": False}, None, "BEEF-vdW/PW 400 eV"),
        ({"xc": "PBE", "functional": "PBE-D3", "ecutwfc": 40}, None, "PBE-D3/PW 40 Ry"),
        ({"xc": "PBE", "ecut": 40, "psp": "gbrv"}, None, "PBE/PW ecut=40 [psp=gbrv]"),
        ({"xc": "PBE", "pw": 550}, "PBE-D3/PAW", "PBE-D3/PAW 550 eV"),
        ({"level": "PBE/PAW", "pw": 300}, None, "PBE/PAW 300 eV"),
        ({"encut": 300}, "PBE/PAW", "PBE/PAW 300 eV"),
        ({"encut": 300}, None, "None"),
    ],
)
def test_levels_from_keys(keys, stated, expected):
    job = from_atoms(build_atoms_with_results("H2O", info=keys)).apply_stated_level(
        stated and Level.parse(stated)
    )
    assert (str(job.level), job.fault) == (expected, "")


@pytest.mark.parametrize("stated", ["RPBE/PAW", "PBE/PAW 400 eV"])
def test_a_stated_level_cannot_override_the_keys(stated):
    with pytest.raises(InputError, match="keys say PBE/PW 550 eV"):
        from_atoms(
            build_atoms_with_results("H2O", info={"xc": "PBE", "pw": 550})
        ).apply_stated_level(Level.parse(stated))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"xc": "PBE", "functional": "RPBE"}, "different functionals"),
        ({"pw": 400, "encut": 500}, "different cutoffs"),
        ({"level": "PBE/PAW 400 eV", "pw": 500}, "other keys"),
        ({"implicit": True}, "solvent"),
        ({"tot_charge": 9}, "tot_charge=9"),
        ({"frequencies": "high"}, "not a number"),
    ],
)
def test_faulty_keys(keys, cause):
    assert (
        cause
        in from_atoms(build_atoms_with_results("H2O", info=keys, cell=[15] * 3, pbc=True)).fault
    )


@pytest.mark.parametrize(("name", "value", "charge"), [("H2O", 8, 0), ("H2", 2, 0), ("OH", -1, -1)])
def test_tot_charge_may_count_electrons(name, value, charge):
    job = from_atoms(build_atoms_with_results(name, info={"tot_charge": value}))
    assert (job.charge, job.fault) == (charge, "")


def test_unset_masses_are_no_isotopes():
    assert not from_atoms(build_atoms_with_results("H2O", masses=[0, 0, 0])).fault


def test_frames_at_two_levels_are_not_one_trajectory(tmp_path):
    write(
        tmp_path / "set.xyz",
        [build_atoms_with_results("H2O", info={"xc": xc}) for xc in ("PBE", "RPBE")],
    )
    assert [job.level.method for job in read(tmp_path / "set.xyz")] == ["PBE", "RPBE"]


def test_a_slab_without_pbc():
    slab = fcc111("Cu", (3, 3, 3), vacuum=8)
    slab.pbc = False
    assert "pbc unset" in from_atoms(slab).fault
    assert not from_atoms(build_atoms_with_results("C6H6", vacuum=0.2)).fault
    slab.cell = None
    slab.calc = SinglePointCalculator(slab, energy=-90.0, magmom=1.0)
    assert "metal cluster" in dftcal.read(slab)[0].message


def test_gpts_counts_only_as_a_grid_spacing():
    def get_level(mode, point_count, length):
        parameters = {"xc": "PBE", "mode": mode, "gpts": [point_count] * 3}
        return build_calculator_level("gpaw", parameters, ["H"], [length] * 3)

    assert get_level("pw", 40, 10) == get_level("pw", 80, 10)
    assert get_level("fd", 48, 10) == get_level("fd", 64, 12.5) != get_level("fd", 96, 10)


@pytest.mark.parametrize("key", ["xc", "exchange", "dft_functional"])
def test_a_functional_beside_method_hf_is_dft(key):
    level = build_calculator_level("qchem", {"method": "hf", key: "b3lyp", "basis": "6-31G"}, ["H"])
    assert level.method == "B3LYP"


@pytest.mark.parametrize(("stress", "is_refused"), [("0.00", False), ("0.25", True)])
def test_a_stress_row_is_a_solvent_only_if_it_is_not_zero(tmp_path, stress, is_refused):
    text = gzip.decompress((DATA / "h2_relax.pwo.gz").read_bytes()).decode()
    (path := tmp_path / "h2.pwo").write_text(f"{text}\n 3D-RISM stress (kbar) {stress} 0.00 0.00\n")
    assert ("solvent" in read(path)[0].fault) == is_refused


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_bug_in_the_reader_is_not_called_damage(tmp_path, monkeypatch, suffix):
    from dftcal.readers.ase import files

    write(path := tmp_path / f"water.{suffix}", build_atoms_with_results("H2O"))
    monkeypatch.setattr(files, "from_atoms", None)
    with pytest.raises(TypeError):
        files.read(path)
