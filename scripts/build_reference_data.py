"""Rebuild the packaged tables of measured values.

    uv run python scripts/build_reference_data.py

The elements' reference states are NASA polynomials (McBride, Gordon and Reno, NASA TM-4513), as
Cantera distributes them. Formation enthalpies are as ``chemicals`` distributes them: from the
Active Thermochemical Tables 1.112, or else the CRC Handbook, JANAF or the NIST WebBook, in that
order. They are checked against G4, ccCA and the newer values in the reference data.
"""

import argparse
import json
import math
from pathlib import Path

import cantera
import pandas as pd

from dftcal.fragments.identity import Identity, compute_identity
from dftcal.thermo.formation import ELEMENTS_FILE
from dftcal.thermo.measured import MEASURED_FILE, format_group_key
from scripts.data_directory import require_tables_directory
from scripts.measured_sources import (
    COMPILATIONS,
    NOBLE_GASES,
    TheoryScreen,
    compute_theory_values,
    iter_atct_values,
    iter_cited_values,
    iter_compiled_values,
)
from scripts.measured_uncertainties import UncertaintyModel, read_newer_values

DIATOMIC_GASES = {"H", "N", "O", "F", "Cl", "Br", "I", "S", "P"}
VAPOURS = {"Li", "Na", "K", "Be", "Mg", "Ca", "B", "Al", "Si", "Zn", "Hg"}
CONDENSED_ELEMENTS = {"C", "S", "P", "Br", *VAPOURS}


def read_element_phases() -> dict[str, list[dict]]:
    """Return the polynomials of each element's candidate reference phases."""
    phases: dict[str, list[dict]] = {"I": [build_iodine_phase()]}
    for file, is_gas in (("nasa_condensed.yaml", False), ("nasa_gas.yaml", True)):
        for species in cantera.Species.list_from_file(file):
            (symbol, atom_count), *others = species.composition.items()
            gases = {1: VAPOURS | NOBLE_GASES, 2: DIATOMIC_GASES}.get(int(atom_count), set())
            if others or symbol not in (gases if is_gas else CONDENSED_ELEMENTS):
                continue
            thermo = species.input_data["thermo"]
            edges = [298.0 if edge == 300 else edge for edge in thermo["temperature-ranges"]]
            ranges = [list(part) for part in zip(edges, edges[1:], thermo["data"], strict=False)]
            phase = {
                "name": species.name,
                "atoms": int(atom_count),
                "gas": is_gas,
                "ranges": ranges,
            }
            phases.setdefault(symbol, []).append(phase)
    return phases


def build_iodine_phase() -> dict:
    """Return crystalline iodine, which NASA's table lacks, with JANAF's Cp and S at 298.15 K."""
    heat_capacity, entropy = 54.44 / 8.314463, 116.142 / 8.314463
    terms = [
        heat_capacity,
        0,
        0,
        0,
        0,
        -heat_capacity * 298.15,
        entropy - heat_capacity * math.log(298.15),
    ]
    return {"name": "I2(cr)", "atoms": 2, "gas": False, "ranges": [[250.0, 460.0, terms]]}


def build_measured_table(data_directory: Path) -> pd.DataFrame:
    """Return, for each species, the first value that is not proved wrong."""
    g4 = compute_theory_values(data_directory, {"rmg": "g42023", "ppe1694": "G4"})
    screen = TheoryScreen(g4, compute_theory_values(data_directory, {"ppe1694": "ccCA"}))
    # Where conformers are listed too, the lowest value is the one nearest the equilibrium gas.
    values = [*iter_cited_values(), *sorted(iter_atct_values(g4), key=lambda value: value.enthalpy)]
    values += [value for method in COMPILATIONS for value in iter_compiled_values(method, screen)]
    uncertainty_model = UncertaintyModel(read_newer_values(data_directory), values)
    factor, floor = uncertainty_model.factor, uncertainty_model.floor
    print(f"Unchecked rows: {factor:.1f} times as stated, or {floor:.1f} kJ/mol")
    rows: dict[Identity, dict[str, object]] = {}
    for value in values:
        name, species, enthalpy, _, source = value
        is_confirmed = screen.is_confirmed(species, enthalpy)
        if math.isfinite(
            uncertainty := uncertainty_model.estimate_uncertainty(value, is_confirmed)
        ):
            row = {"name": name, "smiles": species.smiles, "multiplicity": species.multiplicity}
            row |= {"enthalpy_kj_mol": round(enthalpy, 3), "uncertainty_kj_mol": uncertainty}
            row |= {"source": source, "screened": is_confirmed, "groups": format_group_key(species)}
            rows.setdefault(compute_identity(species), row)
    return pd.DataFrame(rows.values()).sort_values("name")


def main() -> None:
    """Write both tables."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    data_directory = require_tables_directory("rmg", "ppe1694")
    source = "McBride, Gordon and Reno, NASA TM-4513 (1993); entropies at 1 bar"
    ELEMENTS_FILE.write_text(json.dumps({"source": source, "phases": read_element_phases()}) + "\n")
    table = build_measured_table(data_directory)
    table.to_csv(MEASURED_FILE, index=False)
    print(table.groupby("source").uncertainty_kj_mol.agg(["size", "median"]))


if __name__ == "__main__":
    main()
