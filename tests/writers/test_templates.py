import re

import ase.io
import numpy as np
import pytest
from ase.calculators.vasp.create_input import GenerateVaspInput

import dftcal
from dftcal.core.calculation import Calculation
from dftcal.readers.orca.level import build_input_level
from dftcal.readers.vasp.level import Tags, build_vasp_level
from dftcal.writers.templates import read_template

OXYGEN = Calculation("", None, (8, 8), np.array([[0, 0, 0], [0, 0, 1.2]]), 0, 3)
HYDROXIDE = Calculation("", None, (1, 8), np.array([[0, 0, 0], [0, 0, 1.0]]), -1, 1)
SLAB = """SYSTEM = CO on Pt(111)   ! made up
encut = 450; GGA = BF
LUSE_VDW = .TRUE.
Zab_VDW = -1.8867  # BEEF
LASPH = T
ISMEAR = 1
SIGMA = 0.2
NELECT = 171
MAGMOM = 16*0.6 2*0
LDIPOL = .TRUE.
IBRION = 3
IMAGES = 5
"""


def build_potcar(*labels):
    """Return a stub POTCAR with the first and last line of each potential, and no data."""
    body = " PAW_PBE {} 08Apr2002\n   ENMAX  =  400.000; ENMIN = 300\n End of Dataset\n"
    return "".join(body.format(label) for label in labels)


def render_inputs(tmp_path, name, text, molecule=OXYGEN):
    (tmp_path / name).write_text(text)
    return read_template(tmp_path / name).render_files("m", molecule)


def test_a_slab_gives_its_level_and_nothing_else(tmp_path):
    (tmp_path / "INCAR").write_text(SLAB)
    (tmp_path / "POTCAR").write_text(build_potcar("Pt", "C", "O_s"))
    dftcal.suggest("C,H,O", 5, like=tmp_path, folder=tmp_path / "jobs")
    parser = GenerateVaspInput()
    parser.read_incar(tmp_path / "jobs/oxygen_molecule/INCAR")
    tags = parser.float_params | parser.int_params | parser.bool_params | parser.string_params
    copied = {"encut": 450, "gga": "BF", "luse_vdw": True, "zab_vdw": -1.8867, "lasph": True}
    overridden = {"ismear": 0, "sigma": 0.01, "ispin": 2, "nupdown": 2, "ibrion": 2}
    dropped = dict.fromkeys(("nelect", "ldipol", "images"))
    assert {
        key: tags.get(key) for key in copied | overridden | dropped
    } == copied | overridden | dropped

    directory = tmp_path / "jobs/carbon_dioxide"
    atoms = ase.io.read(directory / "POSCAR")
    assert (directory / "POTCAR").read_text() == build_potcar("O_s", "C")
    assert atoms.get_chemical_symbols() == ["O", "O", "C"]
    assert (atoms.cell.lengths() - np.ptp(atoms.positions, axis=0)).min() > 11.9
    assert atoms.get_distance(0, 2) == pytest.approx(1.16, abs=0.04)
    assert "ISPIN = 1" in (directory / "INCAR").read_text()
    assert "1 1 1" in (directory / "KPOINTS").read_text()
    assert (tmp_path / "jobs/water/POTCAR.spec").read_text() == "O_s\nH\n"


def test_the_cutoff_and_hubbard_terms_are_made_explicit(tmp_path):
    (tmp_path / "POTCAR").write_text(build_potcar("Ti", "O"))
    incar = "LDAU = T\nLDAUL = 2 {}\nLDAUU = 4.2 {}\nLDAUJ = 0 0\n"
    on_metal = render_inputs(tmp_path, "INCAR", incar.format(-1, 0))["m/INCAR"]
    assert "ENCUT = 400" in on_metal
    assert "LDAU" not in on_metal
    on_both = render_inputs(tmp_path, "INCAR", incar.format(1, 6), HYDROXIDE)["m/INCAR"]
    assert "LDAUL = 1 -1\nLDAUU = 6 0\n" in on_both


@pytest.mark.parametrize(
    "name", ["co_pbe350", "co_rpbe450_sp", "h_atom_pw91", "water_lda_ibrion5."]
)
def test_a_real_vasp_job_keeps_its_level(shared, name):
    (path,) = (shared / "outputs/vasp").glob(f"{name}*")
    template = read_template(path)
    incar = template.render_files("m", OXYGEN)["m/INCAR"]
    level = build_vasp_level(Tags(re.findall(r"(\w+) = (.*)", incar.upper())), template.titles)
    assert str(level) == dftcal.read(path)[0].level


def test_a_gaussian_input_keeps_its_method_and_drops_its_task(tmp_path):
    text = (
        "%chk=ts.chk\n%mem=8GB\n# opt=(ts, calcfc) freq=noraman rb3lyp/6-311+g(d,p) geom=check\n"
        "  scrf=(smd,solvent=water) em = gd3bj int=ultrafine guess=read\n\ntitle\n\n1 2\n\n"
    )
    (written,) = render_inputs(tmp_path, "ts.gjf", text).values()
    route = "#p ub3lyp/6-311+g(d,p) em=gd3bj int=ultrafine opt freq"
    assert written.startswith(f"%mem=8GB\n{route}\n\nm\n\n0 3\n")
    (tmp_path / "m.gjf").write_text(render_inputs(tmp_path, "ts.gjf", text, HYDROXIDE)["m.gjf"])
    atoms = ase.io.read(tmp_path / "m.gjf", attach_calculator=True)
    assert atoms.get_distance(0, 1) == pytest.approx(1.0)
    assert (atoms.calc.parameters["charge"], atoms.calc.parameters["mult"]) == (-1, 1)


@pytest.mark.parametrize(
    ("name", "route"),
    [
        ("ethane_link1_smd_sp", "#p B3LYP/6-31G* opt freq"),
        ("methanol_g4", "(?i)#p g4$"),
    ],
)
def test_a_real_gaussian_route(shared, name, route):
    (path,) = (shared / "outputs/gaussian").glob(f"{name}*")
    (line,) = re.findall("#.*", read_template(path).render_files("m", OXYGEN)["m.gjf"])
    assert line == route or ("G4" in line.upper() and "opt" not in line)


@pytest.mark.parametrize("name", ["water_b3lyp", "phenol_m062x", "oh_smd", "cl_atom"])
def test_a_real_orca_job_keeps_its_level(shared, name):
    (path,) = (shared / "outputs/orca").glob(f"{name}*")
    deck = read_template(path).render_files("m", OXYGEN)["m.inp"].partition("\n")[2]
    assert dftcal.read(path)[0].level == str(build_input_level([deck], "", "", 1))
    assert not re.search("(?i)cpcm|smd", deck)
    assert "* xyz 0 3\nO " in deck


def test_an_orca_input(tmp_path):
    text = (
        '! RKS PBE0 D4 6-31G* OptTS NumFreq MORead CPCM(water)\n%moinp "a.gbw"\n'
        "%pal nprocs 8 end\n%geom\n Constraints {B 0 1 C} end\nend\n* xyzfile 1 2 a.xyz\n"
    )
    head = render_inputs(tmp_path, "a.inp", text)["m.inp"].partition("* xyz")[0]
    assert head == "# m\n! UKS PBE0 D4 6-31G* Opt NumFreq\n%pal nprocs 8 end\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.gjf", "# b3lyp/gen opt\n\nt\n\n0 1\n", "to its own molecule"),
        ("a.gjf", "# td=(nstates=5) b3lyp/6-31g\n\nt\n\n0 1\n", "to its own molecule"),
        ("a.inp", "! def2-SVP\n%casscf nel 6 norb 6 end\n* xyz 0 1\n*", "to its own molecule"),
        ("INCAR", "ENCUT = 400; IVDW = 1; VDW_C6 = 19.46 1.75", "own elements"),
        ("INCAR", "ENCUT = 400; LDAU = T; LDAUU = 6.2 0", "needs the POTCAR"),
        ("INCAR", "GGA = PE\n", "ENCUT"),
        ("notes.txt", "hello", "no input or output"),
    ],
)
def test_a_job_that_cannot_be_copied(tmp_path, name, text, cause):
    with pytest.raises(dftcal.DftcalError, match=cause):
        render_inputs(tmp_path, name, text)


def test_hydrogen_that_caps_a_slab_is_not_used_and_two_potentials_are_refused(tmp_path):
    (tmp_path / "POTCAR").write_text(build_potcar("Zn", "O", "H", "H1.5", "H.5"))
    assert render_inputs(tmp_path, "INCAR", "ENCUT = 400", HYDROXIDE)["m/POTCAR"] == build_potcar(
        "O", "H"
    )
    (tmp_path / "POTCAR").write_text(build_potcar("O", "H.75"))
    assert render_inputs(tmp_path, "INCAR", "ENCUT = 400", HYDROXIDE)["m/POTCAR.spec"] == "O\nH\n"
    (tmp_path / "POTCAR").write_text(build_potcar("O", "O_s"))
    with pytest.raises(dftcal.DftcalError, match="both"):
        render_inputs(tmp_path, "INCAR", "ENCUT = 400")


def test_an_incar_is_copied_as_it_was_written(tmp_path):
    (tmp_path / "POTCAR").write_text(build_potcar("Ni", "C", "H", "O"))
    text = "ENCUT=400; GGA=BF; LUSE_VDW=T; VDW_RADIUS=30; LDAU=T; LDAUL=2 3*1; LDAUU=6.2 2*0 3"
    incar = render_inputs(tmp_path, "INCAR", text)["m/INCAR"]
    assert "ZAB_VDW" not in incar
    assert {"VDW_RADIUS = 30", "LDAUU = 3", "LDAUJ = 0"} <= set(incar.splitlines())


@pytest.mark.parametrize("route", ["hf/3-21g opt (ts, calcfc) out=wfx", "opt/hf/3-21g"])
def test_other_spellings_of_a_task(tmp_path, route):
    assert render_inputs(tmp_path, "a.gjf", f"# {route}\n\nt\n")["m.gjf"].startswith(
        "#p hf/3-21g opt\n"
    )


def render_routes(tmp_path, *input_routes):
    text = "--Link1--\n".join(f"# {route}\n\nt\n\n0 1\n\n" for route in input_routes)
    return re.findall("#p (.*)", render_inputs(tmp_path, "a.gjf", text)["m.gjf"])


# Which methods have analytic gradients is from the table of capabilities in Gaussian 16's manual.
@pytest.mark.parametrize(
    "method",
    [
        *("ccsd(t)", "UCCSD(T,full)", "ccsd=(maxcyc=99,t)", "ccsd=t", "qcisd(t)", "bd(tq)"),
        *("mp4", "mp4(sdtq)", "mp4=full", "mp5", "romp2", "roccsd", "rob2plyp"),
    ],
)
def test_gaussian_is_not_asked_for_a_gradient_that_it_lacks(tmp_path, method):
    assert render_routes(tmp_path, f"{method}/cc-pvtz freq") == [f"{method}/cc-pvtz"]
    assert read_template(tmp_path / "a.gjf").list_notes(set())


@pytest.mark.parametrize(
    "method", ["ccsd", "ccsd(t1diag)", "qcisd", "mp4(sdq)", "mp4sdq", "mp3", "mp2=full", "rohf"]
)
def test_a_method_with_a_gradient_is_optimised(tmp_path, method):
    assert render_routes(tmp_path, f"{method}/cc-pvtz") == [f"{method}/cc-pvtz opt"]


@pytest.mark.parametrize("method", ["g3mp2b3", "w1bd", "cbs-q", "ccsd(t)/6-31g//mp2/6-31g"])
def test_a_composite_method_gets_no_opt_keyword(tmp_path, method):
    assert render_routes(tmp_path, f"opt freq {method}") == [method]
    assert render_routes(tmp_path, "g4=restart") == ["g4"]


@pytest.mark.parametrize("input_routes", [["{} opt freq"], ["{} opt", "{} freq geom=allcheck"]])
def test_each_step_has_the_iops(tmp_path, input_routes):
    method = "blyp/6-31g IOp(3/76=1000001500,3/77=0720008500)"
    assert render_routes(tmp_path, *(route.format(method) for route in input_routes)) == [
        f"{method} opt",
        f"{method} freq geom=check guess=read",
    ]
    written = read_template(tmp_path / "a.gjf").render_files("m", OXYGEN)["m.gjf"]
    first, second = written.split("\n\n--Link1--\n")
    assert first.startswith("%chk=m.chk\n")
    assert second.startswith("%chk=m.chk\n")
    assert second.endswith("\n\nm\n\n0 3\n\n")


def test_a_linked_single_point_is_part_of_the_level(tmp_path):
    input_routes = (
        "b3lyp/6-31g opt freq",
        "ccsd(t)/cc-pvtz geom=allcheck",
        "td pbe1pbe/6-31g geom=check",
    )
    assert render_routes(tmp_path, *input_routes) == [input_routes[0], "ccsd(t)/cc-pvtz geom=check"]


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ("DLPNO-CCSD(T) def2-TZVP def2-TZVP/C", "DLPNO-CCSD(T) def2-TZVP def2-TZVP/C"),
        ("CCSD(T) cc-pVTZ SP", "CCSD(T) cc-pVTZ"),
        ("CCSD(T) cc-pVTZ NumGrad Opt NumFreq", "CCSD(T) cc-pVTZ Opt NumGrad NumFreq"),
        ("B2PLYP def2-SVP Freq", "B2PLYP def2-SVP Opt NumFreq"),
        ("wB97M-V def2-SVP Freq", "wB97M-V def2-SVP Opt NumFreq"),
        ("RI-MP2 cc-pVDZ-F12", "RI-MP2 cc-pVDZ-F12 Opt"),
        ("B3LYP def2-SVP Freq", "B3LYP def2-SVP Opt Freq"),
    ],
)
def test_orca_is_asked_only_for_derivatives_that_it_has(tmp_path, keywords, expected):
    text = f"! {keywords}\n* xyz 0 1\nHe 0 0 0\n*\n"
    assert f"\n! {expected}\n" in render_inputs(tmp_path, "a.inp", text)["m.inp"]
