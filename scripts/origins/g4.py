"""G4 formation enthalpies: Zhao and Savoie's TCIT table, and the libraries of RMG-database."""

import ast
import math
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
from rdkit import Chem

from scripts.origins import rmg
from scripts.origins.formats import format_csv
from scripts.origins.repositories import Repositories, Source
from scripts.origins.split import drop_test_molecules

TCIT = Source("zhaoqy1996/TCIT-Hf", "e579a3f3896356ee579e8e9f4436502f5292c75e")
LIBRARIES = dict.fromkeys(["CHOBr", "CHOFCl", "CHOClBr", "CHOFClBr", "CHON", "2-BTP"], rmg.SOURCE)
LIBRARIES["CHOF"] = rmg.SOURCE._replace(commit="3a071a38d2fed1f7c80dbd9dbeca3c61f01917ab")
LIBRARIES["CHOCl"] = rmg.SOURCE._replace(commit="fb5a3d50700676772c5cd704d01bc9a46e0e1ef7")
_GAS_CONSTANT = 8.314462618  # J/(mol K)
_BOND_TYPES = {"S": 1, "D": 2, "T": 3, "B": 12}  # as RDKit numbers its types of bond
Polynomials = list[tuple[list[float], float]]  # the terms of each range, and its upper end


def build_tcit_table(repositories: Repositories) -> dict[str, str]:
    """Return the rows whose SMILES is a neutral closed shell with the stated InChIKey."""
    rows = []
    for line in repositories.read_file(TCIT, "database/Hf_G4.db").decode().splitlines():
        if len(fields := line.split()) != 4 or fields[0].startswith("#"):
            continue
        key, smiles, enthalpy_0k, enthalpy_298k = fields
        molecule = Chem.MolFromSmiles(smiles)
        if not molecule or Chem.GetFormalCharge(molecule):
            continue
        is_closed_shell = not any(atom.GetNumRadicalElectrons() for atom in molecule.GetAtoms())
        if is_closed_shell and Chem.MolToInchiKey(molecule)[:14] == key[:14]:
            rows.append(
                (
                    Chem.MolToSmiles(molecule),
                    1,
                    "kcal/mol",
                    float(enthalpy_298k),
                    float(enthalpy_0k),
                )
            )
    table = pd.DataFrame(rows, columns=["smiles", "multiplicity", "unit", "g4", "g4_0K"])
    return {"tcit.csv": format_csv(drop_test_molecules(table.round(3), fold_column_index=2))}


def build_rmg_library_table(repositories: Repositories) -> dict[str, str]:
    """Return the entries with a valid structure and NASA polynomials. No library is run."""
    rows = [
        row
        for name, source in LIBRARIES.items()
        for row in _parse_entries(
            name, repositories.read_file(source, f"input/thermo/libraries/{name}_G4.py")
        )
    ]
    return {
        "rmg_libraries.csv.gz": format_csv(
            drop_test_molecules(pd.DataFrame(rows).round(3), fold_column_index=2)
        )
    }


def _parse_entries(library: str, module: bytes) -> Iterator[dict[str, object]]:
    evaluate = ast.literal_eval
    for node in ast.parse(module).body:
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
            continue
        entry = _get_keyword_arguments(node.value)
        try:
            smiles, multiplicity = _parse_adjacency_list(evaluate(entry["molecule"]))
            ranges = map(
                _get_keyword_arguments, _get_keyword_arguments(entry["thermo"])["polynomials"].elts
            )
        except (KeyError, ValueError):
            continue
        polynomials = [(evaluate(part["coeffs"]), evaluate(part["Tmax"])[0]) for part in ranges]
        enthalpy, entropy, _ = _evaluate_polynomials(polynomials, 298.15)
        notes = evaluate(entry["longDesc"]) if "longDesc" in entry else ""
        atoms = re.findall(r"(?m)^\s*([A-Z][a-z]?(?: +-?\d+\.\d+){3}) *$", notes)
        modes = re.search(r"Frequencies \(cm\^-1\) = (.*)", notes)
        yield {
            "smiles": smiles,
            "multiplicity": multiplicity,
            "unit": "kcal/mol",
            "g4": enthalpy / 4184,
            "entropy": entropy,
            **{f"cp{t}": _evaluate_polynomials(polynomials, t)[2] for t in (300, 500, 1000, 1500)},
            "library": library,
            "method": evaluate(entry["shortDesc"]).strip(),
            "atoms": ";".join(" ".join(atom.split()) for atom in atoms),
            "frequencies": " ".join(modes[1].replace(",", " ").split()) if modes else "",
        }


def _get_keyword_arguments(call: ast.Call) -> dict[str | None, Any]:
    return {keyword.arg: keyword.value for keyword in call.keywords}


def _parse_adjacency_list(adjacency_list: str) -> tuple[str, int]:
    """Return the SMILES and multiplicity of lines such as ``1 O u0 p2 c0 {2,S} {3,S}``."""
    molecule = Chem.RWMol()
    atom_indices = {}
    bonds = []
    stated_multiplicity = 0
    for line in adjacency_list.strip().splitlines():
        label, *fields = line.split()
        if label == "multiplicity":
            stated_multiplicity = int(fields[0])
            continue
        atom = Chem.Atom(fields[0])
        atom.SetNoImplicit(True)
        atom.SetNumRadicalElectrons(int(fields[1][1:]))
        atom.SetFormalCharge(int(fields[3][1:]))
        atom_indices[label] = molecule.AddAtom(atom)
        bonds += [(label, *bond) for bond in re.findall(r"\{(\d+),(\w)\}", line)]
    for first, second, order in bonds:
        if int(first) < int(second):
            molecule.AddBond(
                atom_indices[first], atom_indices[second], Chem.BondType.values[_BOND_TYPES[order]]
            )
    multiplicity = stated_multiplicity or 1 + sum(
        atom.GetNumRadicalElectrons() for atom in molecule.GetAtoms()
    )
    Chem.SanitizeMol(molecule)
    return Chem.MolToSmiles(Chem.RemoveHs(molecule)), multiplicity


def _evaluate_polynomials(polynomials: Polynomials, t: float) -> tuple[float, float, float]:
    """Return H in J/mol, and S and Cp in J/(mol K)."""
    a = next(
        (terms for terms, max_temperature in polynomials if t <= max_temperature),
        polynomials[-1][0],
    )
    enthalpy = sum(a[i] * t ** (i + 1) / (i + 1) for i in range(5)) + a[5]
    entropy = a[0] * math.log(t) + sum(a[i] * t**i / i for i in range(1, 5)) + a[6]
    heat_capacity = sum(a[i] * t**i for i in range(5))
    return _GAS_CONSTANT * enthalpy, _GAS_CONSTANT * entropy, _GAS_CONSTANT * heat_capacity
