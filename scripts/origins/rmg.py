"""The reference set of RMG-database, and the element offsets of its levels."""

import ast
import math
import re
from collections.abc import Collection
from typing import Any

import pandas as pd
import yaml

from scripts.origins.formats import format_csv, format_xyz_frame
from scripts.origins.repositories import Repositories, Source
from scripts.origins.split import TEST_LEVELS, drop_test_molecules

SOURCE = Source(
    "ReactionMechanismGenerator/RMG-database", "15c41971678ce5cfad8b7b9777e3ebad98735ee6"
)
_TO_KCAL = {"kcal/mol": 1, "kJ/mol": 1 / 4.184, "J/mol": 1 / 4184}
_HARTREE = 627.509474  # kcal/mol
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def build_tables(repositories: Repositories) -> dict[str, str]:
    """Return the formation enthalpies, the geometries and the offsets."""
    rows, frames = [], {}
    for text in repositories.read_directory(SOURCE, "input/reference_sets/main").values():
        species = yaml.load(text, _LOADER)
        row = _select_reference(species)
        species_id = species["index"]
        frames[species_id] = ""
        for level, job in species["calculated_data"].items():
            if (name := _format_level(level)) not in TEST_LEVELS:
                row[name] = _to_kcal(job["thermo_data"]["H298"])
                xyz = job["xyz_dict"]
                positions = xyz["coords"]["object"]
                frames[species_id] += format_xyz_frame(
                    xyz["symbols"], positions, id=species_id, level=name
                )
        rows.append(row)
    table = drop_test_molecules(pd.DataFrame(rows).sort_values("id").round(3), fold_column_index=5)
    open_ids = set(table.id)
    # The published offsets of wB97M-V do not reproduce its values.
    levels = [name for name in table.columns if not name.startswith("wb97mv")]
    constants = repositories.read_file(SOURCE, "input/quantum_corrections/data.py")
    return {
        "enthalpies.csv": format_csv(table),
        "geometries.xyz.gz": "".join(
            text for species_id, text in frames.items() if species_id in open_ids
        ),
        "element_offsets.csv": format_csv(_parse_offsets(constants, levels)),
    }


def _select_reference(species: dict[str, Any]) -> dict[str, object]:
    """Return a species with its preferred measurement, or else the least uncertain."""
    enthalpies = {
        source: entry["thermo_data"]["H298"]
        for source, entry in species["reference_data"].items()
        if "thermo_data" in entry
    }
    best_source = species.get("preferred_reference") or min(
        enthalpies, key=lambda source: _to_kcal(enthalpies[source], "uncertainty", math.inf)
    )
    return {
        "id": species["index"],
        "name": species["label"],
        **{key: species[key] for key in ("smiles", "charge", "multiplicity")},
        "unit": "kcal/mol",
        "reference": _to_kcal(enthalpies[best_source]),
        "reference_uncertainty": _to_kcal(enthalpies[best_source], "uncertainty"),
        "reference_source": best_source,
    }


def _to_kcal(quantity: dict[str, Any], key: str = "value", default: float = math.nan) -> float:
    return float(quantity.get(key, default) * _TO_KCAL[quantity["units"]])


def _format_level(level: str) -> str:
    """Return ``energy//geometry``, each as ``method/basis``."""
    parts = re.findall(r"method='(.+?)'(?:,basis='(.+?)')?", level)
    return "//".join("/".join(filter(None, part_fields)) for part_fields in reversed(parts))


def _parse_offsets(module: bytes, levels: Collection[str]) -> pd.DataFrame:
    """Return each c in: tabulated value = H(298.15 K) - sum of c. The module is never run."""
    nodes: list[Any] = [node for node in ast.parse(module).body if isinstance(node, ast.Assign)]
    assignments = {node.targets[0].id: node.value for node in nodes}
    formation, heat = (ast.literal_eval(assignments[name]) for name in ("atom_hf", "atom_thermal"))
    level_entries = zip(
        assignments["atom_energies"].keys, assignments["atom_energies"].values, strict=True
    )
    rows = [
        (
            _format_level(level),
            program,
            symbol,
            round(energy - (formation[symbol] - heat[symbol]) / _HARTREE, 8),
        )
        for level, energies in {key.value: value for key, value in level_entries}.items()
        if _format_level(level) in levels
        for program in re.findall(r"software='(\w+)'", level)[:1]
        for symbol, energy in ast.literal_eval(energies).items()
    ]
    return pd.DataFrame(rows, columns=["level", "program", "element", "offset_hartree"])
