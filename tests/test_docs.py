"""The commands and Python snippets that the manual shows must run."""

import re
import shlex
import shutil
from pathlib import Path

import cantera
import numpy as np
import pandas as pd
import pytest

import dftcal

ROOT = Path(__file__).parents[1]
PAGES = [
    "correct",
    "reactions",
    "export",
    "inputs",
    "compute",
    "calibrate",
    "fit",
    "compare",
    "reports",
    "estimates",
    "rates",
    "audit",
]
# These wait for jobs in the user's own program, or take many minutes. Other tests cover them.
NOT_RUN = re.compile(r"calibrate calibration |my_jobs/|--run|-o inputs|species_dictionary|slabs/")


@pytest.fixture
def users_files(tmp_path, monkeypatch, made_up_table):
    """Work in a directory with the files that the manual names; the tables are made up."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "examples", tmp_path / "jobs")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    small = Path(cantera.__file__).with_name("data") / "h2o2.yaml"
    shutil.copy(small, tmp_path / "mechanism.yaml")
    monkeypatch.chdir(tmp_path)
    table = made_up_table.assign(PBE=made_up_table.calculated, fold=np.arange(49) % 2, zpe=100.0)
    table = table.assign(dGf_calc=table.calculated, dGf_exp=table.reference)[:28]
    for name in ("table.csv", "new.csv"):
        table.to_csv(name, index=False)
    rows = [
        (system, name, unit, method, size * (1 + bias + 0.004 * np.sin(system)), size)
        for name, unit, base in (("lattice_constant", "angstrom", 4), ("bulk_modulus", "GPa", 80))
        for method, bias in (("PBE", 0.01), ("LDA", -0.005))
        for system, size in enumerate(base * np.linspace(1, 1.5, 12))
    ]
    header = ["system", "property", "unit", "method", "calculated", "reference"]
    pd.DataFrame(rows, columns=header).to_csv("crystals.csv", index=False)
    pd.DataFrame(rows[:3], columns=header).to_csv("new_crystals.csv", index=False)
    Path("my_slab").mkdir()
    Path("my_slab/INCAR").write_text("ENCUT = 400\nGGA = RP\n")


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.usefixtures("users_files")
def test_examples_in_the_manual(page, run):
    if page in ("compute", "calibrate"):
        pytest.importorskip("pyscf")
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8").replace("\\\n", "")
    if shown := re.search(r"(?s)```csv\n(.*?)```", text) if page == "correct" else None:
        Path("table.csv").write_text(shown[1])
    lines = re.findall(r"(?m)^dftcal (.*)", "".join(re.findall(r"(?s)```sh\n(.*?)```", text)))
    commands = [line for line in lines if not NOT_RUN.search(line)]
    assert commands
    for command in commands:
        result = run(*shlex.split(command, comments=True))
        # CatMAP takes no ion, and one of the examples is one.
        expected = "catmap" in command and "examples" in command
        assert result.status in ((0, 1) if page == "audit" else (expected,)), result.err
        if 'add a column "reference' in command:
            known = [row.experiment for row in dftcal.correct("jobs")]
            jobs = pd.read_csv("jobs.csv").assign(**{"reference (kJ/mol)": known})
            jobs.to_csv("jobs.csv", index=False)
    for snippet in re.findall(r"(?s)```python\n(.*?)```", text):
        exec(snippet, {})


def test_the_readme_shows_what_the_command_prints(run):
    shown = re.search(r"(?s)```text\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"))[1]
    assert set(shown.splitlines()) <= set(
        run("correct", ROOT / "data/gpaw/test.xyz").out.splitlines()
    )


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(
            r"\]\(([\w/.]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")
        ):
            text = (page.parent / (name or page.name)).read_text(encoding="utf-8")
            headings = [
                re.sub(r"[^\w -]", "", h.casefold()) for h in re.findall(r"(?m)^#+ (.*)", text)
            ]
            assert not anchor or anchor in [h.replace(" ", "-") for h in headings], (page, anchor)
