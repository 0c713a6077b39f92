"""The metadata of a fitted correction: its level, energy convention and training range."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import dftcal
from dftcal.core.calculation import Floats
from dftcal.core.elements import NUMBERS, SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.level import Level
from dftcal.core.sample import Sample
from dftcal.core.units import HARTREE
from dftcal.fragments.counts import count_fragments
from dftcal.model.fitting.training import TrainingSet
from dftcal.model.fragment_model import DenseModel
from dftcal.model.predictor import Predictor
from dftcal.model.schema import (
    FORMATION_ENTHALPY,
    SCHEMA,
    SCHEMA_VERSION,
    EnergyConvention,
    FragmentsFile,
    Quantity,
    Score,
    TrainingRange,
    parse_quantity,
)
from dftcal.model.store import load_variance_defaults, pack_structures
from dftcal.model.structure import load_structure_estimate
from dftcal.readers.tables.columns import UNSTATED, is_compatible_level
from dftcal.thermo.measured import find_measured_enthalpy

# No method's formation enthalpies are this far off, for each heavy atom, in kJ/mol.
_TOTAL_ENERGY_ERROR = 400.0
_MEASUREMENT_TOLERANCE = 1.5  # kJ/mol, in the median
_MAX_MEDIAN_SCORE = 2.0  # median of absolute residual over scale
_MAX_COMPARED_ROW_COUNT = 1000


def build_metadata_fields(
    name: str,
    level: str,
    convention: EnergyConvention,
    rows: Sequence[Sample],
    scores: list[Score],
    like_experiment: bool = False,
) -> dict[str, Any]:
    """Return the fields that the files of all kinds of correction share.

    The references are compared with experiment, unless they are known to be `like_experiment`.
    """
    return {
        "schema": SCHEMA,
        "schema_version": SCHEMA_VERSION,
        "package_version": dftcal.__version__,
        "name": name,
        "property": FORMATION_ENTHALPY,
        "unit": "kJ/mol",
        "level": level,
        "recipe": convention,
        "training": _build_training_range(rows, like_experiment or _is_like_experiment(rows)),
        "validation": scores,
        "allowances": load_variance_defaults(),
    }


def build_fragments_file(
    fields: dict[str, Any],
    predictor: Predictor,
    data: TrainingSet,
    prior: str | None = None,
) -> FragmentsFile:
    """Return the file of a fitted process."""
    assert isinstance(predictor.model, DenseModel)
    return FragmentsFile(
        **fields,
        kind="fragments",
        intervals=predictor.intervals,
        error=predictor.model.process,
        rows=list(range(len(data.rows))),
        structures=pack_structures([molecule.smiles for molecule in data.species], data.counts),
        prior=prior,
    )


def determine_table_quantity(row: Sample, stated: str | None) -> Quantity:
    """Return the quantity of a table's calculated values, which must agree with `stated`."""
    quantity = parse_quantity(stated or row.quantity or "formation-enthalpy")
    if row.quantity not in ("", quantity):
        raise InputError(f"{row.origin}: the column holds the {row.quantity}, not the {quantity}.")
    return quantity


def find_common_level(stated: str | None, rows: Sequence[Sample]) -> str:
    """Return the one level that covers the stated one and those of the rows; refuse a mixture."""
    named = {(row.partial_level, row.level): None for row in rows if row.level}
    # Complete levels come first, and then the longest partial ones.
    ordered = sorted(named, key=lambda pair: (pair[0], -len(pair[1]) * pair[0]))
    common = Level.parse(stated) if stated else None
    for is_partial, text in ordered:
        level = Level.parse(text)
        if common and is_partial and is_compatible_level(level, common):
            continue
        joined = common.merge_potentials(level) if common else level
        if joined is None:
            raise InputError(f"The levels {common} and {level} are mixed. Give each on its own.")
        common = joined
    return str(common) if common and common.method != UNSTATED else ""


def fit_energy_convention(
    quantity: Quantity, has_level: bool, data: TrainingSet, y: Floats
) -> tuple[EnergyConvention, Floats]:
    """Return the energy convention, and the errors of its raw formation enthalpies."""
    if quantity == "formation-enthalpy":
        if np.median(np.abs(y) / data.counts.sizes) > _TOTAL_ENERGY_ERROR:
            raise InputError(
                f"{data.source}: the calculated values are nowhere near the references. Check "
                "their units; for total energies, pass --quantity total-enthalpy or "
                "--quantity electronic-energy."
            )
        return EnergyConvention(), y
    numbers = np.flatnonzero(data.counts.elements.any(axis=0))
    offsets = np.linalg.lstsq(data.counts.elements[:, numbers], -y)[0]
    convention = EnergyConvention(
        quantity=quantity,
        job_quantity=quantity if has_level else None,
        offsets_hartree={
            SYMBOLS[n]: float(v) / HARTREE for n, v in zip(numbers, offsets, strict=True)
        },
        evidence="offsets by least squares on the training table",
    )
    return convention, y + data.counts.elements[:, numbers] @ offsets


def _is_like_experiment(rows: Sequence[Sample]) -> bool:
    """Say whether references agree with the measurements or, without any, with the structures."""
    pairs = [(row.reference, row.species) for row in rows if row.species]
    measured = ((reference, find_measured_enthalpy(molecule)) for reference, molecule in pairs)
    if residuals := [
        abs(reference - measurement.enthalpy) for reference, measurement in measured if measurement
    ]:
        return bool(np.median(residuals) < _MEASUREMENT_TOLERANCE)
    if not pairs:
        return True
    references, species = zip(*pairs[:: 1 + len(pairs) // _MAX_COMPARED_ROW_COUNT], strict=True)
    expected = load_structure_estimate().predict(count_fragments(species, detailed=True))
    scores = np.abs(expected.values - references) / np.sqrt(expected.variances)
    return bool(np.median(np.nan_to_num(scores)) < _MAX_MEDIAN_SCORE)


def _build_training_range(rows: Sequence[Sample], like_experiment: bool) -> TrainingRange:
    lines = sorted(f"{r.smiles or r.name},{r.calculated:.6f},{r.reference:.6f}" for r in rows)
    species = [row.species for row in rows if row.species]
    species_counts = Counter(symbol for molecule in species for symbol in molecule.composition)
    return TrainingRange(
        like_experiment=like_experiment,
        source=Path(rows[0].table.source if rows[0].table else "jobs").name,
        sha256=hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest(),
        species=len(rows),
        elements={
            symbol: species_counts[symbol]
            for symbol in sorted(species_counts, key=NUMBERS.__getitem__)
        },
        max_heavy_atoms=max(
            [1, *(molecule.atom_count - molecule.composition["H"] for molecule in species)]
        ),
        charges=sorted({molecule.charge for molecule in species}),
        multiplicities=sorted({molecule.multiplicity for molecule in species}),
    )
