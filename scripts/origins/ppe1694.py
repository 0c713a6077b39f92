"""PPE1694: Das, Chakraborty and Ramakrishnan, J. Chem. Phys. 154, 044113 (2021)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
from ase.data import atomic_numbers
from numpy.typing import NDArray

from scripts.origins.formats import format_csv, format_xyz_frame
from scripts.origins.repositories import Repositories, Source
from scripts.origins.split import drop_test_molecules
from scripts.origins.structures import perceive_smiles

SOURCE = Source("moldis-group/prunedhof", "ef6b8834b1051d80a4b7bab8716982d7e3552daf")
# The published values of these include a constant for each element, listed in this order.
_FUNCTIONALS = (
    "BLYP PW91 PBE TPSS B3LYP B3LYP-D3 O3LYP X3LYP PBE0 TPSS0 TPSS0-D3 M06-2X M06-2X-D3 wB97X "
    "wB97X-D3 wB97X-V wB97X-D3BJ CAM-B3LYP B2PLYP B2PLYP-D3 mPW2PLYP-D wB97M-D3BJ wB97M-V"
)
# Model-labelled: the triplets, and the structures that the geometry does not give.
_TRIPLETS = {
    "Oxygen",
    "Disulfur",
    "Sulfur monoxide",
    "Disilicon",
    "Imidogen",
    "Methylene",
    "Silylene radical",
}
_SMILES = {
    "Disilicon": "[Si]=[Si]",
    "Dinitrogen trioxide": "O=N[N+](=O)[O-]",
    "Perfluoroperoxide": "FOOF",
    "Borane carbonyl": "[BH3-]C#[O+]",
    "Phenyl radical": "[c]1ccccc1",
    "Hydrazoic acid": "N=[N+]=[N-]",
    "1-Azidoadamantane": "[N-]=[N+]=NC12CC3CC(CC(C3)C1)C2",
}


def build_tables(repositories: Repositories) -> dict[str, str]:
    """Return the raw formation enthalpies and geometries of those with a Lewis structure."""
    published, program, xyz = (
        repositories.read_file(SOURCE, f"data/{name}").decode()
        for name in ("SI_review_23_12_2020.txt", "atomic_bias.f90", "1694prunedHOF_geom_01.xyz")
    )
    header, *lines = map(str.split, published.strip().splitlines())
    columns = header[2:]
    constants = _parse_element_constants(program)
    rows, frames = [], {}
    for fields, (symbols, positions) in zip(lines, _parse_geometries(xyz), strict=False):
        molecule_id = int(fields[0])
        name = " ".join(fields[1 : -len(columns)]).replace("\u2010", "-")
        electron_count = sum(atomic_numbers[symbol] for symbol in symbols)
        multiplicity = 3 if name in _TRIPLETS else 1 + electron_count % 2
        if not (smiles := _SMILES.get(name) or perceive_smiles(symbols, positions, multiplicity)):
            continue
        cells = zip(columns, fields[-len(columns) :], strict=True)
        values = {column: np.nan if cell == "failed" else float(cell) for column, cell in cells}
        for index, functional in enumerate(_FUNCTIONALS.split()):
            values[functional] -= sum(constants[symbol][index] for symbol in symbols)
        row = {"id": molecule_id, "name": name, "smiles": smiles, "charge": 0}
        row |= {"multiplicity": multiplicity, "unit": "kcal/mol", "reference": values.pop("Expt")}
        rows.append(row | values)
        frames[molecule_id] = format_xyz_frame(symbols, positions, id=molecule_id)
    table = drop_test_molecules(pd.DataFrame(rows).round(3), fold_column_index=5)
    geometries = "".join(frames[molecule_id] for molecule_id in table.id)
    return {"enthalpies.csv": format_csv(table), "geometries.xyz.gz": geometries}


def _parse_element_constants(program: str) -> dict[str, list[float]]:
    """Return each element's constants, from the arrays of the authors' Fortran program."""
    constants: dict[str, list[float]] = defaultdict(list)
    for symbol, array in re.findall(r"(?s)(\w+)_c1?\(\d+:\d+\)\s*=\(/(.*?)/\)", program):
        constants[symbol] += [float(number) for number in re.findall(r"(-?\d+\.\d+)d0", array)]
    return constants


def _parse_geometries(xyz: str) -> Iterator[tuple[list[str], NDArray[np.float64]]]:
    lines = iter(xyz.splitlines())
    for atom_count in lines:
        _, *atoms = map(str.split, islice(lines, int(atom_count) + 1))
        yield [atom[0] for atom in atoms], np.array([atom[1:4] for atom in atoms], float)
