"""Run each main command once, in a temporary directory, with whichever versions are installed."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import LocalCluster
from tblite.ase import TBLite

import dftcal
from dftcal.cli import main

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = """
--help
models
read examples/
correct examples/ --explain --report results.html
reaction "CO2 + H2 -> CO + H2O" examples/ --temperature 800
export examples/ --to cantera -o thermo.yaml
export examples/ --to chemkin -o thermo.dat
export examples/ --to rmg -o library.py
rate "CH4 + OH -> CH3 + H2O" examples/ saddle_points/ --to cantera -o rates.yaml
audit rates.yaml --update repaired.yaml
compute CCO "[CH2]C=C" "FCl(F)F" --jobs 2
compute "[H][H]" --level b3lyp-d3bj/def2-tzvp
compute O --level pbe/def2-svp//gfn2-xtb
fit table.csv -o fitted.json --report fit.html
fit table.csv --method lasso -o lasso.json
correct table.csv --model fitted.json
suggest --elements C,H,O -n 5 -o inputs
calibrate gpaw/calibration.xyz -o calibrated.json
correct gpaw/test.xyz --model calibrated.json
compare lengths.csv --tolerance length=3pm
"""


def write_tables() -> None:
    """Write a synthetic table of molecules, and one of two methods."""
    end_groups = {"": -41, "O": -192, "C=O": -145, "OC": -173}
    rows = [
        ("C" * n + end, group - 21.0 * n) for n in range(2, 8) for end, group in end_groups.items()
    ]
    table = pd.DataFrame(rows, columns=["smiles", "reference"]).assign(unit="kJ/mol")
    table["calculated"] = table.reference - 2 * table.smiles.str.count("C") + np.sin(table.index)
    table.to_csv("table.csv", index=False)
    lengths = [
        (system, "length", "angstrom", method, length * (1 + bias + 0.004 * np.sin(system)), length)
        for method, bias in (("PBE", 0.01), ("LDA", -0.005))
        for system, length in enumerate(np.linspace(4, 6, 12))
    ]
    header = ["system", "property", "unit", "method", "calculated", "reference"]
    pd.DataFrame(lengths, columns=header).to_csv("lengths.csv", index=False)


def run_commands() -> None:
    """Stop at the first command that fails, or that refuses a row."""
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "data/gpaw", "gpaw")
    shutil.copytree(ROOT / "data/saddle_points", "saddle_points")
    write_tables()
    for command in COMMANDS.strip().splitlines():
        print("$ dftcal", command, flush=True)
        try:
            main(shlex.split(command))
        except SystemExit as system_exit:
            if system_exit.code:
                raise
    rows = list(dftcal.compute("[CH3]", calculator=TBLite(method="GFN2-xTB", verbosity=0)))
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        rows += dftcal.compute("N", scheduler=cluster)
    if refused := [row.message for row in rows if row.status == "refused"]:
        raise SystemExit(refused[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        run_commands()
        os.chdir(ROOT)
