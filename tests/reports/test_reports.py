import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dftcal
from dftcal.fragments.terms import FragmentTerm

INJECTION_NAME = "<script>document.title='ran'</script> $\\frac{$ 水"


@pytest.fixture(scope="module")
def table(made_up_table):
    names = made_up_table.smiles.where(np.arange(49) != 24, INJECTION_NAME)
    reference = made_up_table.reference + 5 * (np.arange(49) == 24)
    return made_up_table.assign(name=names, reference=reference, fold=np.arange(49) % 3)


@pytest.fixture(scope="module")
def lasso(table):
    return dftcal.fit(table, method="lasso", resamples=8, max_bonds=3)


@pytest.fixture(scope="module")
def pages(table, lasso, root):
    errors = np.random.default_rng(0).normal(size=(2, 20, 2))
    systems = [f"s{number}" for number in range(20)]
    wide = [
        pd.DataFrame(part, systems, [INJECTION_NAME, "_B"]).assign(reference=0) for part in errors
    ]
    results = {
        "lasso": lasso,
        "neural": dftcal.fit(table, method="neural", hidden=2, descriptors=["atoms"]),
        "calibrate": dftcal.calibrate(table[:12]),
        "correct": dftcal.correct(table, lasso.correction, explain=True),
        "reaction": dftcal.reaction(["CO2 + H2 -> CO + H2O", INJECTION_NAME], root / "examples"),
        "compare": dftcal.compare(
            {"a": wide[0], INJECTION_NAME: wide[1]}, {"a": 1, INJECTION_NAME: 1}
        ),
    }
    assert all("<script" not in result._repr_html_() for result in results.values())
    return {name: dftcal.report(result) for name, result in results.items()}


def test_pages_are_self_contained_and_names_stay_text(pages):
    for page in pages.values():
        assert "<script" not in page
        assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "&lt;script&gt;" in pages["correct"]
    assert pages["lasso"].count("<figure>") == 13
    answer = re.search("<p>(.*?)</p>", pages["reaction"])[1]
    assert re.fullmatch(
        r"CO2 \+ H2 -&gt; CO \+ H2O: ΔrH is 41\.1\d ± 0\.\d+ kJ/mol.*trusted\.", answer
    )


def test_a_page_in_chromium(pages, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("needs Chromium")
    (tmp_path / "page.html").write_text(pages["correct"], encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    files = f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={tmp_path / 'page.png'}"
    command = [browser, *flags.split(), *files, (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=120, check=True
    ).stdout
    assert "<title>Corrected values</title>" in dom
    assert '"name">&lt;script&gt;document.title' in dom


def test_a_figure_draws_the_result_s_own_numbers_and_saves(lasso, table, tmp_path):
    ax = Figure().subplots()
    assert dftcal.figures.parity(lasso, ax, unit="kcal/mol") is ax
    raw = table[["reference", "calculated"]].to_numpy() / 4.184
    assert np.asarray(ax.collections[0].get_offsets()) == pytest.approx(raw)
    for name, start in (("a.svg", b"<?xml"), ("a.png", b"\x89PNG")):
        ax.figure.savefig(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    outlier_ax = dftcal.figures.outliers(lasso, Figure().subplots())
    assert outlier_ax.get_yticklabels()[0].get_text().startswith("<script>")


def test_the_command_writes_a_page_but_never_over_an_input(root, run, tmp_path):
    job = shutil.copy(root / "examples/water.json", tmp_path)
    assert run("correct", job, "--report", tmp_path / "r.html").status == 0
    (row,) = dftcal.correct(job)
    assert f"water: {row.corrected:.1f} ± {row.uncertainty:.1f} kJ/mol" in (
        tmp_path / "r.html"
    ).read_text(encoding="utf-8")
    assert run("correct", job, "--report", job).status == 2
    assert run("correct", job, "--report", tmp_path / "a", "-o", tmp_path / "a").status == 2


def test_a_page_of_refusals_alone(tmp_path):
    assert "0 of 1 values are corrected" in dftcal.report(dftcal.correct(tmp_path / "none.log"))


def test_a_page_of_outputs_has_their_molecules_and_curves(root):
    rows = dftcal.correct([root / "examples/methanol.json", root / "examples/hydrogen.json"])
    page = dftcal.report(rows)
    assert all(caption in page for caption in ("methanol: -20", "S of methanol", "Cp of hydrogen"))
    ax = dftcal.figures.heat_capacity(rows, Figure().subplots())
    band = ax.collections[0].get_paths()[0]
    assert band.contains_point((1000, 89.9))  # TRC
    assert not band.contains_point((1000, 100))


def test_the_highlights_are_on_the_atoms_of_the_largest_fragment():
    (row,) = dftcal.correct({"CCCC=O": -205.0}, "rmg-g4", input_unit="kJ/mol")
    row.explanation = [FragmentTerm("pooling", 1, 5.0), FragmentTerm("C=O", 1, 2.0)]
    ax = dftcal.figures.molecule(row, Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["C=O ×1: +2 kJ/mol"]
    (bond,) = (line.get_xydata() for line in ax.lines if line.get_linewidth() > 5)
    (oxygen,) = (text.get_position() for text in ax.texts if text.get_text() == "O")
    assert list(oxygen) in bond.tolist()


def test_k_is_plotted_as_the_tables_have_it(root):
    rows = dftcal.reaction("CO2 + H2 -> CO + H2O", root / "examples")
    x, y = dftcal.figures.equilibrium(rows, Figure().subplots()).lines[0].get_data()
    assert y[np.argmin(abs(x - 1))] == pytest.approx(10.461 + 10.060 - 20.679, abs=0.03)  # JANAF


def test_an_arrhenius_plot_has_the_rows_intervals(root):
    rows = dftcal.rate(None, [root / "examples", root / "data/saddle_points"], temperature=300)
    band = dftcal.figures.arrhenius(rows, Figure().subplots()).collections[0].get_paths()[0]
    bounds = band.vertices[np.isclose(band.vertices[:, 0], 1000 / 300), 1]
    assert [bounds.min(), bounds.max()] == pytest.approx(
        np.log10([rows[0].k_lower, rows[0].k_upper])
    )
    assert "Arrhenius plots" in dftcal.report(rows)
