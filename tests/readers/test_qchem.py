import pytest

from dftcal.readers import common, qchem
from dftcal.readers.qchem.level import build_input_level, parse_rem_variables

CO = "qchem/co_m08so"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("method = b3lyp; dft_d d3_bj; xc_grid 3; mem_total 99", "B3LYP-D3(BJ)/def2-TZVP"),
        ("method b3lyp5; dft_d empirical_grimme3", "B3LYP-D3/def2-TZVP [VWN5]"),
        ("method pbe0; iprint 200; gdm_maxiter 9; esp_charges 1", "PBE0/def2-TZVP"),
        ("method pbe0; aux_basis gen; basis2 sto-3g", "PBE0/def2-TZVP"),
        ("method pbe0; basis cc-pvdz; purecart 2222", "PBE0/cc-pVDZ [6D]"),
        ("method b97-d3", "B97-D3/def2-TZVP"),
        ("exchange omegab97x-d; solvent_method false", "wB97X-D/def2-TZVP"),
        ("method wb97x; dft_d d2", "wB97X-D/def2-TZVP [added dispersion]"),
        ("exchange pbe; correlation pbe", "PBE/def2-TZVP"),
        ("exchange pbe", "PBE EXCHANGE/def2-TZVP"),
        ("exchange hf; correlation rimp2", "MP2/def2-TZVP [all-electron]"),
        ("method b2plyp; n_frozen_core fc", "B2PLYP/def2-TZVP"),
        ("method pbe0; purecart 2222", "PBE0/def2-TZVP [6D 10F]"),
        ("method pbe0; basis 6-31g*", "PBE0/6-31G(d) [6D]"),
        ("method pbe0; unrestricted false", "PBE0/def2-TZVP [restricted open-shell]"),
        ("method wb97x-d; omega 300", "wB97X-D/def2-TZVP [omega=300]"),
        ("method pbe0; $end; $multipole_field; z 0.1", "PBE0/def2-TZVP [multipole_field]"),
    ],
)
def test_levels(lines, expected):
    deck = f"$rem; basis def2-tzvp; {lines}; $end".replace("; ", "\n")
    assert str(build_input_level(deck, parse_rem_variables(deck), "", 2)) == expected


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("GUI=2", "SOLVENT_METHOD SMD", common.SOLVENT),
        ("GUI=2", "QM_MM_INTERFACE ONIOM", common.LAYERED),
        ("Thank you very much", "exit codes: 134", common.CRASHED.format(" (exit codes: 134)")),
        ("GUI=2", "PHESS 1", common.FROZEN),
        ("Has Mass   12.00000", "Has Mass   13.00335", common.ISOTOPES),
        ("Thank you very much", "SCF failed to converge", common.SCF_FAILED),
        ("Thank you very much", "Q-Chem fatal error", common.CRASHED.format("")),
        ("Job 2 of 2", "Job 2 of 3", common.CUT_OFF),
    ],
)
def test_faults(edited_output, old, new, fault):
    assert qchem.read(edited_output(CO, (old, new)))[-1].fault == fault


@pytest.mark.parametrize(("jobtype", "kind"), [("PES_SCAN", "scan"), ("RPATH", "path")])
def test_kinds(edited_output, jobtype, kind):
    (job,) = qchem.read(edited_output(CO, ("JOBTYPE Freq", f"JOBTYPE {jobtype}")))
    assert job.kind == kind


def test_a_saddle_search_names_the_frequency_job_after_it(edited_output):
    (job,) = qchem.read(edited_output("qchem/ts_c6"))
    assert (job.kind, job.energy, len(job.frequencies)) == ("saddle point", -234.5494300369, 42)


def test_a_typed_basis_is_told_by_its_shells(edited_output):
    def read_level(*edits):
        return qchem.read(edited_output(CO, *edits))[0].level

    assert read_level().covers(read_level())
    assert read_level().covers(
        read_level(("3.386500000000E+01", "99.0"))
    )  # hydrogen's, which CO lacks
    assert not read_level().covers(read_level(("O  0\nS", "O  0\nP")))


def test_unconverged_optimisation(edited_output):
    path = edited_output("qchem/pentyl_wb97mv_def2tzvpd_opt", ("OPTIMIZATION CONVERGED", ""))
    assert [job.fault for job in qchem.read(path)] == [common.NOT_OPTIMISED]


def test_wording_of_version_6(edited_output):
    (job,) = qchem.read(edited_output(CO, ("energy in the final basis set =", "energy =")))
    assert (job.energy, job.largest_force) == (-113.2746376179, 2.182e-05)


@pytest.mark.parametrize("edit", [(" Gradient of", " RIMP2\n Gradient of"), ("M08SO", "XYG3")])
def test_the_scf_part_of_a_double_hybrid_is_not_its_energy(edited_output, edit):
    (job,) = qchem.read(edited_output(CO, edit))
    assert job.energy is None
