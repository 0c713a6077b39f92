import csv
import gzip
import re

import numpy as np
import pytest
from ase.build import molecule
from ase.calculators.vasp.create_input import GenerateVaspInput
from ase.io import write

from dftcal.core.level import Level
from dftcal.fragments.perception import perceive_species
from dftcal.readers.outputs import check_job, find_reader, read_output
from dftcal.readers.vasp import outcar as vasp_outcar
from dftcal.readers.vasp import vasprun as vasp_xml
from dftcal.readers.vasp.level import Tags, build_vasp_level

WATER, CO, O2 = "vasp/water_lda_ibrion5.", "vasp/co_rpbe450_sp", "vasp/o2_rpbe450_sp"
XML = "vasp/co_pbe350_opt"
EV = 27.211386245988  # in a hartree, CODATA 2018
OXYGEN = [("O", "PAW_PBE O 08Apr2002")]
GGA_LINE = "   GGA     =    RP    GGA type\n"


def read(path):
    (job,) = read_output(path, find_reader(path))
    return job


def replace_in_file(path, pattern, new, count=0):
    text, match_count = re.subn(pattern, new, path.read_text(), count=count, flags=re.DOTALL)
    assert match_count
    path.write_text(text)
    return path


@pytest.mark.needs("outputs/expected.csv")
def test_real_outputs(shared):
    with (shared / "outputs/expected.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["program"] == "vasp"]
    assert rows
    for row in rows:
        job = read(shared / "outputs" / row["file"])
        species = perceive_species(job.numbers, job.positions, job.charge, job.multiplicity)
        assert (species.formula, job.multiplicity) == (row["formula"], int(row["multiplicity"]))
        if not row["method"]:
            assert (job.program, job.energy, species.smiles) == ("VASP POSCAR", None, row["smiles"])
            assert "no energy or frequencies" in job.fault
            continue
        assert (job.level.method, job.level.basis) == (row["method"], row["basis"])
        assert Level.parse(str(job.level)) == job.level
        assert job.energy == pytest.approx(float(row["electronic_energy_hartree"]), abs=6e-9)
        assert not check_job(job).fault
        assert (check_job(job).frequencies is not None) == (row["should"] == "read")


def test_water_has_its_printed_modes_whether_split_or_whole(edited_output):
    expected, split = (
        read(edited_output(WATER)),
        read(edited_output("vasp/water_lda_ibrion5_split")),
    )
    assert split.frequencies == pytest.approx(expected.frequencies, abs=0.01)
    # VASP's hydrogen weighs 1 u, which puts these modes 0.36% above those of the real isotope.
    assert expected.frequencies * 1.0036 == pytest.approx([1535.7, 3703.5, 3821.7], abs=0.7)
    assert expected.largest_force == pytest.approx(0.035804 / 51.422067)


def test_an_imaginary_mode_is_negative(edited_output):
    job = read(edited_output(WATER, ("3 f  =", "3 f/i=")))
    assert (job.fault, round(job.frequencies[0], -1)) == ("", -1530)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (CO, "General timing", "ZBRENT: fatal error", "crashed"),
        (CO, "because EDIFF is reached", "EDIFF was not reached (unconverged)", "SCF did not"),
        (CO, "NELECT =      10.0", "NELECT =      11.0", "charge of -1"),
        (CO, "NELECT =      10.0", "NELECT =      10.2", "fractional charge"),
        (CO, "Ediel_sol  =         0.00", "Ediel_sol  =        -0.02", "solvent"),
        (CO, "21.150340000", " 5.000000000", "too small"),
        (CO, "21.150340000", " 2.400000000", "slab"),
        (CO, "ICHARG =      0", "ICHARG =     11", "self-consistent"),
        (CO, "METAGGA=      F", "METAGGA=      T", "does not name"),
        (O2, "magnetization       2.0", "magnetization       1.6", "fractional"),
        (WATER, "IBRION =      5", "IBRION =      0", "molecular dynamics"),
        (WATER, "IBRION =      5", "IBRION =     44", "dimer"),
        (WATER, "ICHAIN            0", "ICHAIN            2", "dimer"),
        (WATER, "IBRION =      5", "IBRION =      2", "optimisation did not"),
        (WATER, "POMASS =   1.00 16.00", "POMASS =   2.01 16.00", "isotopes"),
        (WATER, "9 f/i=", "", "partial"),
        (XML, '"NSW">    20', '"NSW">     3', "optimisation did not"),
        (XML, '"EDIFFG">      0.001', '"EDIFFG">     -0.001', "optimisation did not"),
        (XML, '"EDIFF">      0.00010000', '"EDIFF">      0.00000010', "SCF did not"),
        (XML, '"IBRION">     2', '"IBRION">     0', "molecular dynamics"),
        (XML, "<incar>", '<incar><i name="LSOL"> T </i>', "solvent"),
        (XML, "<modeling>", '<!DOCTYPE m [<!ENTITY a "b">]><modeling>', "damaged"),
        (XML, "unknown system", "&a;", "damaged"),
    ],
)
def test_faults(edited_output, name, old, new, cause):
    job = read(edited_output(name, (old, new)))
    assert job.slab if cause == "slab" else cause in job.fault


@pytest.mark.parametrize("name", [CO, WATER])
def test_an_outcar_without_its_timing_footer_is_complete(edited_output, name):
    path = edited_output(name)
    expected, text = read(path), path.read_text()
    path.write_text(text[: text.index("General timing")])
    assert (read(path).fault, read(path).energy) == ("", expected.energy)
    path.write_text(text[: text.rindex("energy(sigma->0)") + 28])
    assert "cut off" in read(path).fault


def test_a_relaxation_without_its_footer_must_have_converged(edited_output):
    edits = ("IBRION =      5", "IBRION =      2"), ("General timing", "")
    assert "cut off" in read(edited_output(WATER, *edits)).fault


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("IBRION =      5", "IBRION =      0", "path"),
        ("IBRION =      5", "IBRION =     40", "path"),
        ("IBRION =      5", "IBRION =     44", "saddle point"),
        ("ICHAIN            0", "ICHAIN            0\n Running the NEB", "path"),
        ("3 f  =", "3 f/i=", "saddle point"),
    ],
)
def test_kinds(edited_output, old, new, kind):
    job = check_job(read(edited_output(WATER, (old, new))))
    assert job.kind == kind
    assert job.fault


def test_a_solid_with_a_short_list_of_u_is_read_as_a_solid(shared):
    job = read(shared / "cases/outputs/vasprun_unconverged.xml.gz")
    assert job.slab
    assert "SCF did not converge" in job.fault


def test_vasp_5_does_not_say_when_it_runs_out_of_cycles(edited_output):
    limit = ("NELM   =     60", "NELM   =      4")
    assert not read(edited_output(CO, limit)).fault
    assert "SCF did not" in read(edited_output(CO, limit, ("= 0.1E-03", "= 0.1E-05"))).fault


def test_oxygen_needs_spin(edited_output):
    path = edited_output(O2, ("ISPIN  =      2", "ISPIN  =      1"))
    assert (
        "without spin" in read(replace_in_file(path, r"magnetization +\S+", "magnetization")).fault
    )


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("GGA = PE\n IVDW = 12\n VDW_S8 = 0.7875", "PBE-D3(BJ)"),
        ("GGA = BF\n LUSE_VDW = T  switch on vdW DFT\n Zab_VDW =******", "BEEF-vdW"),
        ("GGA = PE\n LHFCALC = T\n HFSCREEN= 0.2000 screening length", "HSE06"),
        ("GGA = --\n METAGGA = SCAN   LMAXTAU = 6", "SCAN"),
        ("GGA = --\n| set GGA = RE and IVDW = 11 |", "PBE"),
    ],
)
def test_tags_in_an_outcar(edited_output, lines, expected):
    edits = [(GGA_LINE, f" {lines}\n"), ("   LHFCALC =     F", ""), ("AEXX    =    0.0000", "")]
    level = read(edited_output(CO, *edits)).level
    assert level == Level(expected, "PAW 450 eV", read(edited_output(CO)).level.settings)


def test_outcar_and_xml_agree_on_the_level(edited_output):
    outcar = edited_output(CO, ("=    RP ", "=    -- "), ("ENCUT  =  450.0", "ENCUT  =  350.0"))
    assert read(outcar).level == read(edited_output(XML)).level


@pytest.mark.parametrize(
    "name",
    [
        *("PW91", "PBEsol", "revPBE", "RPBE", "SCAN", "r2SCAN", "PBE0", "HSE06", "HSE03", "HF"),
        *("B3LYP", "BEEF-vdW", "vdW-DF", "vdW-DF2", "rev-vdW-DF2", "optB88-vdW", "optB86b-vdW"),
        *("optPBE-vdW", "rVV10", "SCAN+rVV10"),
    ],
)
def test_functionals_as_ase_spells_them_out(name):
    parameters = GenerateVaspInput.xc_defaults[name.lower()] | {"encut": 400}
    tags = Tags({key.upper(): str(value).upper() for key, value in parameters.items()})
    assert str(build_vasp_level(tags, OXYGEN)) == f"{name}/PAW 400 eV [O: PAW_PBE O 08Apr2002]"


@pytest.mark.parametrize(
    ("tags", "setting"),
    [
        ({"LASPH": ".TRUE."}, "LASPH"),
        ({"LSORBIT": "T"}, "spin-orbit"),
        ({"EFIELD": "0.5"}, "EFIELD=0.5"),
        ({"LHFCALC": "T", "AEXX": "0.32"}, "AEXX=0.32"),
        ({"IVDW": "11", "VDW_S8": "1.0"}, "VDW_S8=1"),
        ({"GGA": "BF", "LUSE_VDW": "T", "ZAB_VDW": "-0.8491"}, "ZAB_VDW=-0.8491"),
        (
            {"LDAU": "T", "LDAUL": "1", "LDAUU": "5", "LDAUJ": "0"},
            "DFT+U type 2 on O l=1 U=5.0 J=0.0",
        ),
    ],
)
def test_settings(tags, setting):
    level = build_vasp_level(Tags(tags, ENCUT="400"), OXYGEN)
    assert set(level.settings) == {setting, "O: PAW_PBE O 08Apr2002"}
    assert Level.parse(str(level)) == level


def test_dispersion_is_added_to_the_xml_energy(edited_output):
    old = '\n   <i name="e_fr_energy">    -14.81156628'
    path = edited_output(XML, (old, old.replace("14.8", "14.9")))
    assert read(path).energy * EV == pytest.approx(-14.91175954, abs=1e-8)
    assert read(path).level.method == "PBE-unnamed dispersion"


def test_the_xml_moment_comes_from_the_occupations(edited_output):
    def format_spin_block(electrons):
        return "<set><set>" + "<r>-9 1.0</r>" * electrons + "<r>1 0.0</r></set></set>"

    path = edited_output(XML, ('"ISPIN">     1', '"ISPIN">     2'))
    spin_blocks = format_spin_block(6) + format_spin_block(4)
    block = f"<eigenvalues><array><set>{spin_blocks}</set></array></eigenvalues>"
    assert read(replace_in_file(path, "<eigenvalues>.*</eigenvalues>", block)).multiplicity == 3


@pytest.mark.parametrize(("unit", "scale"), [("", 1), ('<i name="unit">THz^2 </i>', 15.633302**2)])
def test_a_synthetic_hessian_in_the_xml(edited_output, unit, scale):
    stretch = np.array([12.011**-0.5, 0, 0, -(16**-0.5), 0, 0])
    matrix = -116 * scale * np.outer(stretch, stretch) - 1e-6 * np.eye(6)
    rows = "".join(f"<v>{' '.join(map(str, row))}</v>" for row in matrix)
    block = f'<dynmat>{unit}<varray name="hessian">{rows}</varray></dynmat></calculation>'
    path = edited_output(XML, ('"IBRION">     2', '"IBRION">     5'))
    job = read(replace_in_file(path, r"</calculation>(?=\s*<structure)", block))
    assert job.frequencies == pytest.approx([521.4708 * (116 / 6.856209) ** 0.5], abs=0.01)
    assert np.ptp(job.positions[:, 0]) == pytest.approx(1.1)  # the first geometry, not the last


@pytest.mark.parametrize(("name", "reader"), [(WATER, vasp_outcar), (XML, vasp_xml)])
def test_a_truncated_file_never_gives_another_number(edited_output, name, reader):
    path = edited_output(name)
    expected, text = read(path), path.read_text()
    for cut in [*range(300, len(text), len(text) // 60), *range(len(text) - 3000, len(text), 150)]:
        path.write_text(text[:cut])
        (job,) = reader.read(path)
        assert job.fault or job.energy == expected.energy
        assert job.fault or np.array_equal(job.frequencies, expected.frequencies)


def test_gzip_and_windows_line_ends(edited_output):
    path = edited_output(WATER)
    expected = read(path)
    path.write_bytes(gzip.compress(path.read_bytes().replace(b"\n", b"\r\n")))
    assert (read(path).energy, read(path).level) == (expected.energy, expected.level)


@pytest.mark.parametrize("direct", [True, False])
def test_a_poscar_is_a_geometry_and_an_xdatcar_is_nothing(tmp_path, direct):
    atoms = molecule("CH3OH", cell=[12, 13, 14], pbc=True)
    atoms.wrap()
    write(tmp_path / "POSCAR", atoms, direct=direct)
    job = read(tmp_path / "POSCAR")
    assert (job.program, perceive_species(job.numbers, job.positions).smiles) == (
        "VASP POSCAR",
        "CO",
    )
    write(tmp_path / "XDATCAR", [atoms, atoms])
    assert find_reader(tmp_path / "XDATCAR") is None


@pytest.mark.parametrize(
    "text",
    [
        "SYSTEM = water\nENCUT = 400\n",
        "smiles,calculated\nO,-1\n",
        " running on 4 total cores\n vasp.6.4.2 20Jul23 complex\n POSCAR found\n",
        "2\nenergy: -1.17\nH 0 0 0\nH 0 0 0.74\n",
        "2\nenergy=-1.17\nH 0 0 0\nH 0 0 0.74\n",
        '{"schema": "model", "weights": {"1": {"a": 2}}}',
    ],
)
def test_other_files_are_not_recognised(tmp_path, text):
    (tmp_path / "file").write_text(text)
    assert find_reader(tmp_path / "file") is None


@pytest.mark.parametrize("tags", [{"AGGAC": "0"}, {"ALDAC": "0"}, {"AGGAC": "0.1", "ALDAC": "0"}])
def test_full_exact_exchange_with_correlation_is_not_hartree_fock(tags):
    assert build_vasp_level(Tags(tags, LHFCALC="T", AEXX="1", ENCUT="400"), OXYGEN).method != "HF"


# These blocks are typed in the layout of the dftd3 program, and are no real output.
@pytest.mark.parametrize(
    ("block", "method", "settings"),
    [
        ("DFT-D V3\n s6 : 1.0000\n s8 : 0.5140\n rs6 : 0.8720\n rs18 : 1.0000", "RPBE-D3", set()),
        ("DFT-D V3(BJ)\n s8 : 0.8318\n a1 : 0.1820\n a2 : 4.0094", "RPBE-D3(BJ)", set()),
        ("s8 = 0.9000\n a1 = 0.1820", "RPBE-D3(BJ)", {"VDW_S8=0.9"}),
        ("IVDW = 11", "RPBE-D3", set()),
        ("", "RPBE-D3 of unknown damping", set()),
    ],
)
def test_the_dftd3_banner(edited_output, block, method, settings):
    mark = "FREE ENERGIE OF THE ION"
    banner = f"DFTD3 V3.0 Rev 1\n {block}\n Edisp (eV) -0.001\n {mark}"
    level = read(edited_output(CO, (mark, banner))).level
    assert level.method == method
    assert {setting for setting in level.settings if ": " not in setting} == settings


@pytest.mark.parametrize("dimer_tags", ["IBRION = 44", "IBRION = 3\n ICHAIN = 2"])
@pytest.mark.parametrize(
    ("tag", "cause"),
    [
        ("LSOL = T", "solvent"),
        ("ICHARG = 11", "self-consistent"),
        ("ML_LMLFF = T", "self-consistent"),
        ("PSTRESS = 10.0", "under pressure"),
        ("LSOL = F", ""),
    ],
)
def test_a_dimer_job_on_a_slab_has_its_tags_checked(edited_output, dimer_tags, tag, cause):
    header_end = "- Iteration"
    path = edited_output(CO, ("21.150340000", " 2.400000000"))  # bonds cross the cell
    replace_in_file(path, header_end, f"\n {dimer_tags}\n {tag}\n{header_end}", count=1)
    job = check_job(read(path))
    assert job.slab
    assert job.kind == "saddle point"
    assert cause in job.fault if cause else not job.fault
