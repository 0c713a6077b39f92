import json
import shutil

import numpy as np
import pytest

import dftcal
from dftcal.core.level import Level
from dftcal.core.units import GAS_CONSTANT, WAVENUMBER
from dftcal.kinetics.arrhenius import fit_arrhenius
from dftcal.kinetics.barriers import BARRIERS, BarrierFile, BarrierModel
from dftcal.kinetics.tunnelling import compute_eckart_factor
from dftcal.model.store import load_packed

FORWARD, REVERSE = "CH4 + OH -> CH3 + H2O", "CH3 + H2O -> CH4 + OH"
TEMPERATURES = [300.0, 1000.0, 2000.0]


@pytest.fixture
def job_directory(root, tmp_path):
    for name in ("methane", "hydroxyl", "methyl", "water"):
        shutil.copy(root / "examples" / f"{name}.json", tmp_path)
    shutil.copy(root / "data/saddle_points/methane_and_hydroxyl.json", tmp_path / "ts.json")
    return tmp_path


def patch_record(path, change, target_path=None):
    record = json.loads(path.read_text())
    change(record)
    (target_path or path).write_text(json.dumps(record))


def shift_energy(energy_shift):
    return lambda record: record["properties"].update(
        return_energy=record["properties"]["return_energy"] + energy_shift / 2625.5
    )


# Johnston and Heicklen, J. Phys. Chem. 66, 532 (1962), by α1 = α2 and u*.
@pytest.mark.parametrize(
    ("alpha", "u", "factor"),
    [(0.5, 2, 1.16), (0.5, 16, 3.26), (2, 4, 1.91), (2, 16, 34.0), (4, 10, 17.3), (8, 12, 307)],
)
def test_eckarts_factor_is_the_published_one(alpha, u, factor):
    quantum = 1000 * WAVENUMBER
    height = alpha * quantum / (2 * np.pi)
    assert compute_eckart_factor(height, height, 1000, quantum / GAS_CONSTANT / u) == pytest.approx(
        factor, rel=0.015
    )


def test_a_high_barrier_tunnels_as_a_parabola():
    half = 600 * WAVENUMBER / (GAS_CONSTANT * 400) / 2
    assert compute_eckart_factor(900, 2500, 600, 400) == pytest.approx(
        half / np.sin(half), rel=0.005
    )


def test_an_arrhenius_expression_is_recovered():
    temperatures = np.geomspace(300, 2000, 30)
    (term,) = fit_arrhenius(
        temperatures, np.log(2e6 * temperatures**2.1) - 40 / GAS_CONSTANT / temperatures
    ).terms
    assert term == pytest.approx((2e6, 2.1, 40))


@pytest.mark.needs("cases/arkane")
def test_the_raw_rate_is_arkanes(shared):
    rows = dftcal.rate(
        "CH4 + NH2 -> CH3 + NH3", shared / "cases/arkane/rate", temperature=[300, 989]
    )
    assert [row.k_raw for row in rows] == pytest.approx([7.26e4, 3.94e10], rel=0.1)
    assert all(row.level.startswith("CCSD(T)-F12") for row in rows)
    assert rows[0].barrier == pytest.approx(rows[0].barrier_raw, abs=1)


def test_the_interval_contains_the_measured_rate(job_directory):
    # Baulch and others, J. Phys. Chem. Ref. Data 34, 757 (2005).
    for row in dftcal.rate(FORWARD, job_directory, temperature=TEMPERATURES):
        measured = 1.37e6 * row.temperature**2.18 * np.exp(-1350 / row.temperature)
        assert row.k_lower < measured < row.k_upper
        assert (row.k_unit, row.status) == ("cm3/(mol s)", "estimated")


def test_the_two_directions_give_exactly_k(job_directory):
    rates = dftcal.rate([FORWARD, REVERSE], job_directory, temperature=700)
    (constant,) = dftcal.reaction(FORWARD, job_directory, temperature=700)
    assert rates[0].k / rates[1].k == pytest.approx(constant.k, rel=1e-7)
    draws, species = rates.sample(2000, 700, seed=3), rates.species.at(700)
    gibbs = species.sample(2000, "gibbs", 3) @ rates.reactions[FORWARD].amounts
    assert draws[:, 0] / draws[:, 1] == pytest.approx(np.exp(-gibbs / GAS_CONSTANT / 700), rel=1e-6)
    assert np.mean(
        (rates[0].k_lower < draws[:, 0]) & (draws[:, 0] < rates[0].k_upper)
    ) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("to", ["cantera", "chemkin"])
def test_cantera_returns_our_rates(job_directory, to, run):
    ct = pytest.importorskip("cantera")
    from cantera import ck2yaml

    output_path = job_directory / ".mechanism"
    rates, path = (
        dftcal.rate([FORWARD, REVERSE], job_directory, temperature=TEMPERATURES),
        job_directory / "out.yaml",
    )
    assert run("rate", FORWARD, job_directory, "--to", to, "-o", output_path).status == 0
    if to == "chemkin":
        ck2yaml.convert(str(output_path), out_name=str(path), quiet=True)
    gas = ct.Solution(yaml=(path if to == "chemkin" else output_path).read_text())
    tolerance = rates.fits[FORWARD].error + 0.02
    for forward, reverse in zip(rates[:3], rates[3:], strict=True):
        gas.TP = forward.temperature, 1e5
        assert 1e3 * gas.forward_rate_constants.sum() == pytest.approx(forward.k, rel=tolerance)
        assert 1e3 * gas.reverse_rate_constants.sum() == pytest.approx(
            reverse.k, rel=tolerance + 0.02
        )


def test_rmg_gets_three_files(job_directory, run):
    from dftcal.mechanisms.reading import read_structures

    output_directory = job_directory / ".rmg"
    assert run("rate", FORWARD, job_directory, "--to", "rmg", "-o", output_directory).status == 0
    assert read_structures(output_directory / "dictionary.txt") == read_structures(
        output_directory / "thermo.py"
    )
    assert (
        "'methane + hydroxyl <=> methyl + water'" in (output_directory / "reactions.py").read_text()
    )


def test_a_directory_lists_its_reactions(job_directory, run):
    result = run("rate", job_directory, "--temperature", "300,1000", "--format", "csv")
    assert result.status == 0
    assert [float(row["k"]) for row in result.rows] == pytest.approx(
        [row.k for row in dftcal.rate(FORWARD, job_directory, temperature=[300, 1000])]
    )


def test_saddle_points_add_up_and_copies_do_not(job_directory):
    (single,) = dftcal.rate(FORWARD, job_directory, temperature=1000)
    shutil.copy(job_directory / "ts.json", job_directory / "copy.json")
    assert dftcal.rate(FORWARD, job_directory, temperature=1000)[0].k == single.k
    patch_record(job_directory / "copy.json", shift_energy(4))
    (both,) = dftcal.rate(FORWARD, job_directory, temperature=1000)
    assert both.k / single.k == pytest.approx(1 + np.exp(-4 / GAS_CONSTANT / 1000), rel=0.03)


def test_a_measured_product_needs_no_job(job_directory):
    (with_water_job,) = dftcal.rate(FORWARD, job_directory, temperature=1000)
    (job_directory / "water.json").unlink()
    (row,) = dftcal.rate(FORWARD, job_directory, temperature=1000)
    assert with_water_job.k_lower < row.k < with_water_job.k_upper


def add_imaginary_mode(record):
    hessian = np.reshape(record["return_result"], (21, 21))
    values, vectors = np.linalg.eigh(hessian)
    record["return_result"] = (
        (hessian - 1.1 * values[-8] * np.outer(vectors[:, -8], vectors[:, -8])).ravel().tolist()
    )


@pytest.mark.parametrize(
    ("equation", "change", "cause"),
    [
        (FORWARD, add_imaginary_mode, "2 imaginary modes"),
        (FORWARD, lambda record: record["model"].update(basis="def2-svp"), "levels are mixed"),
        (FORWARD, shift_energy(-40), "submerged"),
        (
            FORWARD,
            lambda record: record["molecule"].update(molecular_multiplicity=4),
            "changes spin",
        ),
        ("CH4 + OH -> CH3OH + H", dict, "another reaction's saddle point"),
        ("CH3 + OH -> CH3OH", dict, "without a barrier"),
        ("CH3 + OH + H2O -> CH3OH + H2O", dict, "one or two reactants"),
    ],
)
def test_what_gives_no_rate_is_refused_with_its_cause(job_directory, equation, change, cause):
    patch_record(job_directory / "ts.json", change)
    (row,) = dftcal.rate(equation, job_directory)
    assert (row.status, row.k) == ("refused", None)
    assert cause in row.message


def test_a_level_without_barriers_borrows_and_widens(job_directory):
    step = dftcal.rate(FORWARD, job_directory).reactions[FORWARD].step
    model = BarrierModel(load_packed(BARRIERS, BarrierFile))
    terms = model.compute_terms(
        step.saddles[0][0].job, [estimate.sample.job for estimate in step.reactants]
    )[None]
    texts = "B3LYP/def2-QZVP", "B3LYP/6-31G(d)", "BLYP/def2-QZVP", "CCSD(T)-F12/cc-pVTZ-F12"
    fitted, small, pure, exact = (model.predict(Level.parse(text), terms) for text in texts)
    assert (fitted.is_fitted, small.is_fitted, pure.is_fitted) == (True, False, False)
    assert exact.scale_matrix < fitted.scale_matrix < min(small.scale_matrix, pure.scale_matrix)
    # HTBH38 has B3LYP 4 kcal/mol too low for this barrier, and BLYP 9.
    assert exact.values == 0
    assert 10 < fitted.values < pure.values < 45
