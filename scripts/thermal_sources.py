"""Entropies and heat capacities to learn from, in J/(mol K), each with its GFN2-xTB job."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from chemicals import heat_capacity, identifiers, reaction

from dftcal import to_species
from dftcal.core.calculation import Calculation
from dftcal.core.elements import NUMBERS
from dftcal.core.sample import Sample
from dftcal.engines.plan import plan_stages
from dftcal.fragments.identity import compute_identity, has_stereoisomers
from dftcal.inputs.running import compute_samples
from dftcal.thermo.excess import TEMPERATURES
from scripts.measured_sources import look_up_structure
from scripts.origins.split import drop_test_molecules

VALUE_COLUMNS = ["entropy", *(f"cp{temperature:.0f}" for temperature in TEMPERATURES)]
ELEMENTS = {"H", "B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "Br", "I"}
# TRC's longer chains are extrapolated, and slow. Every molecule is taken up to the first size,
# and up to the second if CRC, JANAF or NIST has its entropy.
_MAX_HEAVY_ATOM_COUNT = 9
_MAX_HEAVY_ATOM_COUNT_WITH_ENTROPY = 14
_ENTROPY_TOLERANCE = 15.0
_HALOGENATED_SAMPLE_SIZE = 1000
GEOMETRIES_PATH = Path(__file__).parents[1] / "data" / "g4_energies.csv"


def read_measured_values() -> pd.DataFrame:
    """Return the tables of ``chemicals``, less the test split.

    A value is left out if the tables contradict themselves, as where a CAS number is another
    structure's: Cp must near its classical limit, and S must agree with Yaws's.
    """
    cas_numbers = dict.fromkeys(heat_capacity.TRC_gas_data.index)
    for method in ("CRC", "JANAF", "WEBBOOK"):
        keys = reaction.S0g_sources[method].dropna(subset="S0g").index
        cas_numbers |= dict.fromkeys(
            k if isinstance(k, str) else identifiers.int_to_CAS(k) for k in keys
        )
    rows = {}
    for cas in cas_numbers:
        species = look_up_structure(cas)
        if not species or species.charge or not species.composition.keys() <= ELEMENTS:
            continue
        heavy_atom_count = species.atom_count - species.composition["H"]
        key = compute_identity(species)
        if species.atom_count < 2 or (has_stereoisomers(species) and not key.stereo):
            continue
        values = _evaluate_trc(cas, species.atom_count)
        compiled = _read_compiled_entropy(cas)
        limit = _MAX_HEAVY_ATOM_COUNT if np.isnan(compiled) else _MAX_HEAVY_ATOM_COUNT_WITH_ENTROPY
        values[0] = _check_entropy(cas, values[0]) if np.isnan(compiled) else compiled
        if heavy_atom_count <= limit and np.isfinite(values).any():
            rows.setdefault(key, [species.smiles, species.multiplicity, *values])
    table = pd.DataFrame(rows.values(), columns=["smiles", "multiplicity", *VALUE_COLUMNS])
    return drop_test_molecules(table, 2).assign(source="measured")


def _read_compiled_entropy(cas: str) -> float:
    methods = (m for m in ("CRC", "JANAF", "WEBBOOK") if m in reaction.S0g_methods(cas))
    return _check_entropy(cas, next((reaction.S0g(cas, method=m) for m in methods), np.nan))


def _check_entropy(cas: str, entropy: float) -> float:
    yaws_entropy = (
        reaction.S0g(cas, method="YAWS") if "YAWS" in reaction.S0g_methods(cas) else entropy
    )
    return entropy if abs(yaws_entropy - entropy) < _ENTROPY_TOLERANCE else np.nan


def _evaluate_trc(cas: str, atom_count: int) -> list[float]:
    if cas not in heat_capacity.TRC_gas_data.index:
        return [np.nan] * len(VALUE_COLUMNS)
    row = heat_capacity.TRC_gas_data.loc[cas]
    fit = [row[f"a{n}"] for n in range(8)]
    is_plausible = (
        0.6
        < heat_capacity.TRCCp(min(row.Tmax, 1500), *fit) / (8.314 * (3 * atom_count - 1.5))
        < 1.1
    )
    # A fit that leaves out the absolute entropy has no constant for it.
    entropy = heat_capacity.TRCCp_integral_over_T(298.15, *fit, row.J) if row.J else np.nan
    values = [entropy, *(heat_capacity.TRCCp(temperature, *fit) for temperature in TEMPERATURES)]
    in_range = (row.Tmin <= temperature <= row.Tmax for temperature in (298.15, *TEMPERATURES))
    return [
        value if is_plausible and is_in_range else np.nan
        for value, is_in_range in zip(values, in_range, strict=True)
    ]


def read_library_values(data_directory: Path) -> pd.DataFrame:
    """Return RMG's species of C, H, N and O, and a sample of the others, with our geometries."""
    table = pd.read_csv(data_directory / "g4" / "rmg_libraries.csv.gz").drop(columns="atoms")
    geometries = pd.read_csv(GEOMETRIES_PATH, usecols=["smiles", "multiplicity", "atoms"]).dropna()
    table = table.merge(geometries).drop_duplicates(["smiles", "multiplicity"])
    halogenated = table[table.library != "CHON"].dropna(subset="frequencies")
    parts = [
        table[table.library == "CHON"],
        halogenated.sample(_HALOGENATED_SAMPLE_SIZE, random_state=0),
    ]
    return pd.concat(parts).assign(source="library")


def attach_jobs(table: pd.DataFrame, records: Path, jobs: int = 1) -> pd.DataFrame:
    """Return the rows that GFN2-xTB does not dissociate, each with its `sample`."""
    requests = []
    for row in table.itertuples():
        species = to_species(row.smiles, None, row.multiplicity)
        start = None
        if isinstance(getattr(row, "atoms", None), str):
            symbols, *axes = zip(*map(str.split, row.atoms.split(";")), strict=True)
            start = Calculation("", None, tuple(map(NUMBERS.get, symbols)))
            positions = np.array(axes, dtype=float).T
            start = replace(
                start, positions=positions, charge=species.charge, multiplicity=row.multiplicity
            )
        requests.append(Sample(row.smiles, row.smiles, species, job=start))
    results = compute_samples(requests, plan_stages(None), records, jobs=jobs)
    return table.assign(sample=results)[[isinstance(result, Sample) for result in results]]
