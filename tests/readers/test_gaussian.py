import gzip

import numpy as np
import pytest

import dftcal
from dftcal.readers import gaussian
from dftcal.readers.gaussian.basis import read_basis
from dftcal.readers.gaussian.route import build_scf_level, classify_route, find_composite_method
from dftcal.readers.outputs import check_job

H2O2 = "gaussian/h2o2_wb97xd"


@pytest.mark.parametrize(
    ("route", "label", "expected"),
    [
        ("#p b3lyp/def2tzvp em=gd3bj opt", "RB3LYP", "B3LYP-D3(BJ)/def2-TZVP"),
        ("# B3LYP def2TZVP EmpiricalDispersion = (GD3)", "UB3LYP", "B3LYP-D3/def2-TZVP"),
        ("#pbe1pbe/def2tzvp iop(7/33=1,2/9=2000)", "RPBE1PBE", "PBE0/def2-TZVP"),
        ("# b97d3/def2tzvp/auto", "RB97D3", "B97-D3(BJ)/def2-TZVP"),
        ("# b2plyp/def2tzvp empiricaldispersion=gd3bj", "RB2PLYP", "B2PLYP-D3(BJ)/def2-TZVP"),
        ("# b2plypd3(full)/def2tzvp", "RB2PLYPD3", "B2PLYP-D3(BJ)/def2-TZVP [all-electron]"),
        ("# rom062x/def2tzvp", "ROM062X", "M06-2X/def2-TZVP [restricted open-shell]"),
        ("# o3lyp/def2tzvp", "RO3LYP", "O3LYP/def2-TZVP [as in gaussian]"),
        ("# wb97x/def2tzvp em=gd2", "RwB97X", "wB97X-D/def2-TZVP [added dispersion]"),
        ("# wb97xd/def2tzvp td=(root=1)", "RwB97XD", "wB97X-D/def2-TZVP [td]"),
        ("# wb97xd/def2tzvp field=x+10", "RwB97XD", "wB97X-D/def2-TZVP [field]"),
        ("# wb97xd/def2tzvp iop(3/107=01000)", "RwB97XD", "wB97X-D/def2-TZVP [IOp(3/107=01000)]"),
        ("# ccsd(t)/def2tzvp", "RHF", "CCSD(T)/def2-TZVP"),
        ("# ccsd(maxcyc=99,t)/def2tzvp", "RHF", "CCSD(T)/def2-TZVP"),
        ("# ccsd=t1diag def2tzvp", "RHF", "CCSD/def2-TZVP"),
        ("# mp4=sdq/def2tzvp", "RHF", "MP4(SDQ)/def2-TZVP"),
        ("# b3lyp/def2tzvp iop(3/33=1,3/36=-1,3/24=10,5/13=1)", "RB3LYP", "B3LYP/def2-TZVP"),
        ("# ump2/def2tzvp pop=full", "UHF", "MP2/def2-TZVP"),
    ],
)
def test_levels(route, label, expected):
    assert str(build_scf_level(route, label, "def2TZVP", (), 2)) == expected


def test_composites_are_told_apart():
    routes = ["#p g4 scf=tight", "# G4MP2", "#rocbs-qb3", "# g4=noopt", "# b3lyp/6-31g(d)"]
    assert list(map(find_composite_method, routes)) == [
        "G4",
        "G4MP2",
        "ROCBS-QB3",
        "G4=NOOPT",
        None,
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Normal termination", "", "cut off"),
        ("Normal termination", "Error termination", "crashed"),
        (" SCF Done:", " >>>>>>>>>> Convergence criterion not met.\n SCF Done:", "SCF did not"),
        ("guess=mix", "scrf=smd ", "solvent"),
        ("mass   1.00783", "mass   2.01410", "isotopes"),
        ("Max     0.000007686", "Max     0.017686000", "not optimised"),
        ("guess=mix", "casscf   ", "CASSCF, which is not supported"),
        ("guess=mix", "uff      ", "UFF, which is not supported"),
        ("Multiplicity = 1", "Multiplicity = 2", "cannot have multiplicity 2"),
        ("Harmonic frequencies", "", "no frequencies"),
        ("-151.566948079", "-151.466948079", "no electronic energy"),
    ],
)
def test_faults(edited_output, old, new, cause):
    (row,) = dftcal.correct(edited_output(H2O2, (old, new)))
    assert (row.status, row.corrected) == ("refused", None)
    assert cause in row.message
    assert "h2o2_wb97xd" in row.message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(5D, 7F)", "(6D, 10F)", "differs in settings"),
        ("Standard basis: def2TZVP", "Standard basis: def2TZVPP", "differs in basis"),
    ],
)
def test_other_levels_never_get_the_fitted_correction(edited_output, old, new, cause):
    (row,) = dftcal.correct(edited_output(H2O2, (old, new)))
    assert (row.status, row.energy_share) == ("estimated", 0)
    assert cause in row.message


def test_windows_line_ends_and_stray_bytes(edited_output):
    path = edited_output(H2O2)
    (expected,) = dftcal.correct(path)
    path.write_bytes(b" caf\xe9 \x81\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert dftcal.correct(path) == [expected]


def test_linked_jobs_of_different_molecules_each_get_a_row(edited_output, tmp_path):
    both = tmp_path / "both.log"
    both.write_text(edited_output(H2O2).read_text() + edited_output("gaussian/nh_").read_text())
    assert [(row.name, row.smiles) for row in dftcal.correct(both)] == [
        ("both:1", "OO"),
        ("both:2", "[NH]"),
    ]


@pytest.mark.parametrize("name", ["methanol_g4", "ethane_cbsqb3", "ethyl_b2plypd3_def2tzvp"])
def test_a_truncated_file_never_gives_another_number(shared, tmp_path, name):
    text = gzip.decompress((shared / "outputs/gaussian" / f"{name}.log.gz").read_bytes()).decode()
    path = tmp_path / "cut.log"
    path.write_text(text)
    (expected,) = gaussian.read(path)
    step_ends = [i + 70 for i in range(len(text)) if text.startswith("Normal termination", i)]
    for cut in [*range(3000, len(text), len(text) // 40), *step_ends]:
        path.write_text(text[:cut])
        (job,) = gaussian.read(path)
        assert job.fault or job.energy in (None, expected.energy)


def test_linked_minima_of_one_molecule_are_all_returned(edited_output, tmp_path):
    first = edited_output(H2O2).read_text()
    higher = first.replace("-151.566948", "-151.565948").replace("-151.539813", "-151.538813")
    (tmp_path / "all.log").write_text(first + first + higher)
    energies = [row.energy for row in dftcal.read(tmp_path / "all.log")]
    assert energies == [-151.566948079, -151.565948079]


@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("h2o2_scan", "scan", "scan"),
        ("ethane_scan", "scan", "scan"),
        ("saddle_search_DERIVED", "scan", "scan"),
        ("ethane_oniom", "molecule", "ONIOM"),
        ("gaas_gaussian_periodic", "", "periodic"),
        ("formyloxyl_impossible_modes", "molecule", "(11864, 5778 cm-1) are impossible"),
    ],
)
def test_jobs_that_are_no_molecule(shared, name, kind, cause):
    path = shared / f"cases/outputs/{name}.log.gz"
    (row,), (corrected,) = dftcal.read(path), dftcal.correct(path)
    assert (row.kind, row.status, corrected.corrected) == (kind, "refused", None)
    assert cause in corrected.message.removeprefix(str(path))
    assert list(dftcal.read(path).to_records()[0])[-1] == "kind"


@pytest.mark.parametrize(
    ("name", "level", "energy"),
    [
        ("gaussian_terse", "B3LYP/6-31G(d) [6D]", -449.190801457),
        ("methanol_g4mp2", "G4(MP2)", -115.621516),
        ("water_mp4sdq", "MP4(SDQ)/STO-3G", -75.016013656),
    ],
)
def test_finished_jobs(shared, name, level, energy):
    (row,) = dftcal.read(shared / f"cases/outputs/{name}.log.gz")
    assert (row.status, row.level, row.energy) == ("ok", level, pytest.approx(energy, abs=1e-9))


def test_a_free_methyl_rotor_gives_toluene_its_entropy(shared):
    (row,) = dftcal.read(shared / "cases/outputs/toluene_20i.log.gz")
    assert (row.status, row.kind) == ("ok", "molecule")
    assert row.entropy == pytest.approx(321.1, abs=5)  # measured, from Yaws
    assert "free rotor" in row.message


@pytest.mark.parametrize(
    ("task", "kind"),
    [
        ("opt=ts", "saddle point"),
        ("Opt(CalcFC,QST2)", "saddle point"),
        ("opt=(saddle=2)", "saddle point"),
        ("opt=(saddle=0,maxpoints=9)", "molecule"),
        ("scan", "scan"),
        ("irc=(calcfc,forward)", "path"),
        ("BOMD(maxpoints=9)", "path"),
        ("admp", "path"),
    ],
)
def test_kinds(task, kind):
    assert classify_route(f"# b3lyp/6-31g(d) {task}") == kind


def test_frequencies_overrule_a_search_for_a_saddle_point(shared, edited_output):
    assert dftcal.read(edited_output(H2O2, ("guess=mix", "opt=ts   ")))[0].status == "ok"
    (job,) = map(check_job, gaussian.read(shared / "cases/arkane/rate/ts1/freq.out.gz"))
    assert (job.kind, len(job.numbers), job.frequencies[0]) == ("saddle point", 8, -1791.1825)
    assert job.energy is not None


def test_options_that_the_frequency_step_drops(shared, tmp_path):
    text = gzip.decompress((shared / "cases/outputs/toluene_m062x.log.gz").read_bytes()).decode()
    (tmp_path / "job.log").write_text(text.replace("freq=noraman", "freq iop(3/76=1)", 1))
    assert "dropped IOp(3/76=1)" in dftcal.read(tmp_path / "job.log")[0].message


def test_forces_are_turned_into_the_frame_of_the_positions(edited_output):
    """In any other frame they would have a torque."""
    (job,) = gaussian.read(edited_output("gaussian/ts_ch4_oh"))
    torque = np.cross(job.positions, job.gradient).sum(axis=0)
    assert np.abs(torque).max() < 1e-2 * np.abs(job.gradient).max()


def test_spin_contamination(edited_output):
    ethyl = "gaussian/ethyl_b2plypd3"
    (job,) = gaussian.read(edited_output(ethyl))
    printed = f"annihilation     {job.spin_squared:.4f}"
    (row,) = dftcal.correct(edited_output(ethyl, (printed, "annihilation     1.2500")))
    assert (job.spin_squared, row.status) == (pytest.approx(0.76, abs=0.01), "refused")
    assert "spin-contaminated" in row.message


def read_custom_level(edited_output, *echo):
    """The level of a real job, with a made-up echo of a custom basis in place of its own."""
    text = "General basis read from cards:  (5D, 7F)" + "".join(f"\n {line}" for line in echo)
    edit = "Standard basis: def2TZVP (5D, 7F)", text
    return gaussian.read(edited_output(H2O2, edit))[0].level


def test_custom_bases_are_named_for_each_element(edited_output):
    def format_shell(exponent):
        return "Centers:  3  4", "S 1 1.00", f"  Exponent= {exponent} Coefficients= 1.0D+00", "****"

    oxygen = "Centers:  1  2", "6-31G*", "****"
    first, same, other = (
        read_custom_level(edited_output, *oxygen, *format_shell(x))
        for x in ("1.5D-01", "0.15D+00", "1.6D-01")
    )
    assert "O: 6-31G(d)" in first.settings
    assert first == same != other
    assert first.merge_potentials(other) is None


def test_a_custom_basis_that_is_not_shown_is_like_no_other():
    steps = [f"General basis read from cards:  (5D, 7F)\n SCF Done: E = -76.0000{n}" for n in "12"]
    first, second = (read_basis(step, "# hf/gen", (8, 1, 1), None) for step in steps)
    assert first.settings != second.settings
    assert "#P" in first.note


@pytest.mark.parametrize(
    ("name", "first", "second", "same"),
    [
        ("6-31G(d)", "6D, 7F", "6D, 10F", True),
        ("6-31G(d)", "6D, 7F", "5D, 7F", False),
        ("6-31G", "6D, 7F", "5D, 7F", True),
        ("6-311G", "6D, 10F", "5D, 7F", True),
        ("6-31G(2df,p)", "6D, 7F", "6D, 10F", False),
        ("CC-pVTZ", "5D, 10F", "6D, 10F", False),
    ],
)
def test_cartesian_shells_count_only_where_the_basis_has_them(
    edited_output, name, first, second, same
):
    edits = [("def2TZVP (5D, 7F)", f"{name} ({shells})") for shells in (first, second)]
    assert (len({gaussian.read(edited_output(H2O2, edit))[0].level for edit in edits}) == 1) == same
