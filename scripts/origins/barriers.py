"""Barrier heights: RDB7, and GSCDB137 with its atomization energies."""

import io
import re
from collections import defaultdict

import pandas as pd
from rdkit import Chem

from scripts.origins.formats import format_csv
from scripts.origins.repositories import Repositories, Source
from scripts.origins.split import drop_test_molecules, drop_test_rows

RDB7_DFT = Source(
    "kspieks/reactants_products_ts_refined", "0adbd8ad991adb0cd936657f9edb9b3b137f8025"
)
RDB7_REFERENCES = Source("lcmd-epfl/EquiReact", "9fee37960436fca1956f816b098ecccf06dd3da0")
RDB7_GEOMETRIES = RDB7_REFERENCES._replace(commit="0f2702b1235a2184cfef8f9f4e126e8c4aff2d18")
GSCDB = Source("JiashuLiang/GSCDB", "c6da4d8dbcd19a468c7006e006f7e344d3102959")
_BOHR = 0.529177211  # Å


def build_rdb7_tables(repositories: Repositories) -> dict[str, str]:
    """Return the reactions with their geometries. The folds go by the reactant."""
    dft, references = (
        pd.read_csv(io.BytesIO(repositories.read_file(source, path)))
        for source, path in (
            (RDB7_DFT, "wb97xd3/wb97xd3_cleaned.csv"),
            (RDB7_REFERENCES, "data/gdb7-22-ts/rxnmapper.csv"),
        )
    )
    reactions = dft.merge(references[["idx", "dE0"]], on="idx")
    geometries = defaultdict(list)
    for path, xyz in sorted(
        repositories.read_directory(RDB7_GEOMETRIES, "data/gdb7-22-ts/xyz").items()
    ):
        if match := re.match(r"(\d+)/([a-z]+)", path):
            geometries[int(match[1]), match[2]].append(_format_atoms(xyz, _BOHR))
    columns = {
        "id": reactions.idx,
        "smiles": reactions.rsmi.map(_remove_atom_maps),
        "reactant": reactions.rsmi,
        "product": reactions.psmi,
        "unit": "kcal/mol",
        "reference": reactions.dE0,
        "calculated": reactions.ea,
        "calculated_reaction": reactions.dh,
    }
    for name, prefix in (("reactant", "r"), ("saddle", "ts"), ("product", "p")):
        columns[f"{name}_atoms"] = [
            "|".join(geometries[reaction_id, prefix]) for reaction_id in reactions.idx
        ]
    return {
        "rdb7.csv.gz": format_csv(
            drop_test_molecules(pd.DataFrame(columns).round(3), fold_column_index=2)
        )
    }


def build_gscdb_tables(repositories: Repositories) -> dict[str, str]:
    """Return the reactions, and the molecules that they name. The folds go by the saddle point."""

    def read_sheet(name: str) -> pd.DataFrame:
        return pd.read_excel(io.BytesIO(repositories.read_file(GSCDB, f"{name}.xlsx")))

    data_types = read_sheet("Info/Datasets").dropna(subset="Name").set_index("Name").Datatype_Short
    terms = read_sheet("Info/DatasetEval")[["Reaction", "Stoichiometry"]]
    headers = {
        "Reaction": "id",
        "Dataset": "set",
        "Reference": "reference",
        "Stoichiometry": "terms",
    }
    table = read_sheet("Analysis/Reaction_Energies").merge(terms).rename(columns=headers)
    table = table[(table["set"].map(data_types) == "BH") | table["set"].str.contains("TAE_W4")]
    keys = table.terms.map(_find_saddle_point).where(~table["set"].str.contains("TAE"), table.id)
    table = drop_test_rows(table.round(4), keys, fold_column_index=2)

    molecule_names = {name for text in table.terms for name in text.split(",")[1::2]}
    molecules = read_sheet("Analysis/Molecule_Energies").rename(columns={"Unnamed: 0": "name"})
    molecules = molecules[molecules.name.isin(molecule_names)].drop_duplicates("name")
    xyz_files = repositories.read_directory(GSCDB, "xyz_files")
    files = [xyz_files[f"{name}.xyz"] for name in molecules.name]
    titles = [dict(re.findall(r"(\w+)=([^,\s]+)", xyz.splitlines()[1].decode())) for xyz in files]
    molecules = molecules.assign(
        **{
            key: [title.get(key) for title in titles] for key in ("charge", "multiplicity", "basis")
        },
        atoms=[_format_atoms(xyz) for xyz in files],
    )
    return {
        "gscdb_reactions.csv": format_csv(table),
        "gscdb_molecules.csv.gz": format_csv(molecules),
    }


def _find_saddle_point(terms: str) -> str:
    """Return the name with the largest coefficient, in a text such as ``-1,reactant,1,saddle``."""
    fields = terms.split(",")
    return max(zip(fields[::2], fields[1::2], strict=True), key=lambda term: float(term[0]))[1]


def _format_atoms(xyz: bytes, scale: float = 1.0) -> str:
    """Return an XYZ file's atoms on one line."""
    atoms = [line.split() for line in xyz.decode(errors="replace").splitlines()[2:] if line.strip()]
    return ";".join(
        " ".join([atom[0], *(f"{float(coordinate) * scale:.4f}" for coordinate in atom[1:4])])
        for atom in atoms
    )


def _remove_atom_maps(smiles: str) -> str:
    molecule = Chem.MolFromSmiles(smiles)
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    return str(Chem.MolToSmiles(molecule))
