"""A DFT job is never taken for Hartree-Fock."""

import pytest

import dftcal
from dftcal.readers import common, orca, psi4, qchem
from dftcal.readers.orca.level import COMPOUND, build_input_level

PSI4_HEADING = "Composite Functional: B3LYP"


@pytest.mark.needs("cases/species")
def test_psi4_1_0_names_b3lyp(shared):
    (row,) = dftcal.read(shared / "cases/species/psi4_1_0_b3lyp.out.gz")
    assert (row.level, row.energy) == ("B3LYP/STO-3G", pytest.approx(-382.31415036, abs=1e-8))


@pytest.mark.parametrize(
    ("heading", "method"),
    [
        ("PBE0 Composite Functional", "PBE0"),
        ("B3LYP-D3BJ Composite Functional <=\n => -D3BJ: Empirical Dispersion", "B3LYP-D3(BJ)"),
        ("B3LYP Composite Functional <=\n => -D3ZERO: Empirical Dispersion", "B3LYP-D3"),
    ],
)
def test_the_headings_of_psi4_before_1_2(edited_output, heading, method):
    (job,) = psi4.read(edited_output("psi4/water_b3lyp", (PSI4_HEADING, heading)))
    assert (job.level.method, job.fault) == (method, "")


@pytest.mark.parametrize(
    ("reader", "name", "removed"),
    [(psi4, "psi4/water_b3lyp", PSI4_HEADING), (qchem, "qchem/co_m08so", "EXCHANGE M08SO")],
)
def test_dft_without_a_named_functional_is_refused(edited_output, reader, name, removed):
    (job,) = reader.read(edited_output(name, (removed, "")))
    assert (job.level.method, job.fault) == ("DFT", common.NO_FUNCTIONAL)


@pytest.mark.parametrize(
    ("deck", "printout", "method"),
    [
        ("! LDA", "", "DFT"),
        ("! RKS", "", "DFT"),
        ("! PWP1", "", "DFT"),
        ("%method functional gga_xc_xlyp end", "", "DFT"),
        ("! HF\n%method method dft end", "Method .... DFT(GTOs)", "DFT"),
        ("! def2-SVP", "", "HF"),
        ("! HF", "Method .... Hartree-Fock(GTOs)", "HF"),
    ],
)
def test_orca_jobs_without_a_known_functional(deck, printout, method):
    level = build_input_level([deck], "", printout, 1, (8, 1, 1))
    assert level.method == method


def test_an_orca_output_without_its_input_has_no_level(edited_output):
    (job,) = orca.read(edited_output("orca/water_b3lyp", ("\n|", "\n")))
    assert (job.level, "does not repeat its input" in job.fault) == (None, True)


def test_an_orca_compound_job_does_not_get_its_first_level(edited_output):
    edit = "****END OF INPUT****", "****END OF INPUT****\n   COMPOUND JOB  1"
    (job,) = orca.read(edited_output("orca/water_b3lyp", edit))
    assert (job.level, job.fault) == (None, COMPOUND)
