"""Derive the default variance components that new corrections store, from held-out errors.

    uv run python scripts/derive_allowances.py

A derived scale is the smallest at which the 95% intervals cover 95% of the errors of the molecules
that it applies to, with every other scale at its default. Two scales that the same molecules share
keep their ratio. The file gets the larger of that and the default in `VarianceDefaults`, so that no
release narrows an interval unnoticed. The first run takes about fifteen minutes, and later ones
reuse its records, which `benchmarks/states.py` shares.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

import dftcal
from benchmarks.accuracy import RMG_DFT_LEVELS
from benchmarks.states import compute_errors, iter_jobs, read_test_sets
from dftcal.cli.output import format_columns
from dftcal.core.calculation import Floats
from dftcal.core.files import encode_record, write_atomically
from dftcal.core.level import Level
from dftcal.core.species import Species
from dftcal.fragments import families
from dftcal.fragments.counts import count_fragments
from dftcal.inference.student import compute_quantile
from dftcal.model.matching import select_job_correction
from dftcal.model.predictor import Predictor
from dftcal.model.schema import VarianceDefaults
from dftcal.model.state_variances import sum_state_variances
from dftcal.model.store import VARIANCE_DEFAULTS_PATH
from scripts.data_directory import require_data_path, require_tables_directory
from scripts.reference_sets import DFT_LEVELS, KCAL, join_references, to_formation_enthalpies

COVERAGE = 0.95
ANION_SCALE_NAMES = ("anions, double zeta", "anions, triple zeta", "anions, quadruple zeta")
#: Scales, and for each of their molecules the multiple of the defaults that would just cover it.
RequiredMultiples = Iterator[tuple[tuple[str, ...], Floats]]


def flatten_scales(record: VarianceDefaults) -> dict[str, float]:
    """Return each number of the record under a name of its own."""
    fields = msgspec.structs.asdict(record)
    return (
        fields.pop("unseen")
        | dict(zip(ANION_SCALE_NAMES, fields.pop("anions"), strict=True))
        | fields
    )


DEFAULTS = flatten_scales(VarianceDefaults())


def replace_scales(scales: dict[str, float]) -> VarianceDefaults:
    """Return the default record with other values for some of the names of `flatten_scales`."""
    fields: dict[str, Any] = DEFAULTS | scales
    unseen = {family: fields.pop(family) for family in VarianceDefaults().unseen}
    is_anion = tuple(fields.pop(zeta) for zeta in ANION_SCALE_NAMES)
    return VarianceDefaults(unseen=unseen, anions=is_anion, **fields)


def double_scales(*names: str) -> VarianceDefaults:
    """Return the defaults with some scales doubled, which shows their part of a variance."""
    return replace_scales({name: 2 * DEFAULTS[name] for name in names})


def compute_multiples(errors: Floats, default: Floats, widened: Floats) -> Floats:
    """Return the multiple of a scale that just covers each error to which the scale applies.

    The squared scale of an error is ``remainder + multiple² × component``. It is `default` at a
    multiple of one, and `widened` at two.
    """
    component = (widened - default) / 3
    deficit = (errors / compute_quantile(COVERAGE)) ** 2 - (default - component)
    is_applicable = np.isfinite(deficit) & (component > 1e-9)
    return np.sqrt(np.maximum(deficit[is_applicable], 0) / component[is_applicable])


def parse_species(table: pd.DataFrame) -> list[Species]:
    """Return the species of a table's rows."""
    rows = zip(table.smiles, table.multiplicity, strict=True)
    return [dftcal.to_species(smiles, None, int(multiplicity)) for smiles, multiplicity in rows]


def validate_unseen_states() -> RequiredMultiples:
    """Fit each of RMG's DFT levels without its ions, or its open shells, and predict those."""
    rmg = pd.read_csv(require_data_path("data/rmg/enthalpies.csv"))
    for level in RMG_DFT_LEVELS:
        table = rmg.dropna(subset=level)
        counts = count_fragments(parse_species(table))
        y = (table.reference - table[level]).to_numpy() * KCAL
        uncertainties = table.reference_uncertainty.to_numpy() * KCAL
        for names, is_held_out in {
            (families.CHARGE, families.CHARGE_SITES): table.charge != 0,
            (families.SPIN, families.RADICAL_SITES): table.multiplicity > 1,
        }.items():
            train, test = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
            fit = dftcal.FragmentRegressor().fit(
                counts.select_rows(train), y[train], uncertainties[train]
            )
            default, widened = (
                Predictor(fit.predictor_.model, fit.predictor_.intervals, record).predict(
                    counts.select_rows(test)
                )
                for record in (VarianceDefaults(), double_scales(*names))
            )
            errors = y[test] - default.values
            yield names, compute_multiples(errors, default.scales**2, widened.scales**2)
            if families.SPIN in names:
                squares = (
                    default.scales**2 + (n * DEFAULTS["new_multiplicity"]) ** 2 for n in (1, 2)
                )
                yield ("new_multiplicity",), compute_multiples(errors, *squares)


def validate_fitted_anions() -> RequiredMultiples:
    """Cross-validate the anions of our own LDA and PBE, whose basis has no diffuse functions."""
    for column in DFT_LEVELS:
        table = join_references(require_tables_directory("rmg", "ppe1694"), column).query("used")
        table = to_formation_enthalpies(table, column)
        species = parse_species(table)
        y = (table.reference - table.calculated).to_numpy()
        counts = count_fragments(species)
        uncertainties = table.reference_uncertainty.to_numpy()
        is_anion = np.array([molecule.charge == -1 for molecule in species])
        folds = table.fold.to_numpy()
        for fold in np.unique(folds[is_anion]):
            train, test = np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) & is_anion)
            fit = dftcal.FragmentRegressor().fit(
                counts.select_rows(train), y[train], uncertainties[train]
            )
            prediction = fit.predictor_.predict(counts.select_rows(test))
            is_covered = np.array([not unseen for unseen in prediction.unseen])
            scales = (
                is_covered
                * DEFAULTS["anions_left"]
                * DEFAULTS[ANION_SCALE_NAMES[0]]
                / counts.sizes[test]
            )
            squares = (prediction.scales**2 + (n * scales) ** 2 for n in (1, 2))
            yield ("anions_left",), compute_multiples(y[test] - prediction.values, *squares)


def compute_added_variances(
    species: list[Species], level: Level, record: VarianceDefaults
) -> Floats:
    """Return what these scales for the states add under a level's bundled correction."""
    model = select_job_correction(level, [])
    counts = count_fragments(species, detailed=True)
    metadata = msgspec.structs.replace(model.card, allowances=record)
    stub: Any = SimpleNamespace(card=metadata, anions=model.anions)
    return sum_state_variances(species, counts, stub, level, model.predict(species, counts).unseen)


def validate_unusual_states(tables: dict[str, pd.DataFrame], records: Path) -> RequiredMultiples:
    """Run anions and excited states, and correct them as a user would."""
    for name, _, table in iter_jobs(tables):
        if len(rows := compute_errors(table, name, records)):
            species = parse_species(rows)
            level = Level.parse(name)
            stored = select_job_correction(level, []).card.allowances
            remainder = (rows.uncertainty.to_numpy() / compute_quantile(COVERAGE)) ** 2
            remainder -= compute_added_variances(species, level, stored)
            default = remainder + compute_added_variances(species, level, VarianceDefaults())
            for scale in DEFAULTS.keys() - VarianceDefaults().unseen.keys():
                widened = remainder + compute_added_variances(species, level, double_scales(scale))
                yield (scale,), compute_multiples(rows.error.to_numpy(), default, widened)


def main() -> None:
    """Print each scale's derived value beside its default, and write the larger."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=Path("dftcal-jobs"))
    parser.add_argument("--output", type=Path, default=VARIANCE_DEFAULTS_PATH)
    arguments = parser.parse_args()
    required_multiples: dict[str, list[float]] = defaultdict(list)
    results = chain(
        validate_unusual_states(read_test_sets(), arguments.records),
        validate_unseen_states(),
        validate_fitted_anions(),
    )
    for names, values in results:
        for name in names:
            required_multiples[name] += values.tolist()
    rows, scales = [], {}
    for name, default in DEFAULTS.items():
        derived = None
        if required_multiples[name]:
            multiple = np.quantile(required_multiples[name], COVERAGE, method="inverted_cdf")
            derived = math.ceil(100 * default * multiple) / 100
        scales[name] = max(default, derived or 0)
        rows.append([name, len(required_multiples[name]), derived, default, scales[name]])
    print(format_columns(["scale", "errors", "derived", "default", "written"], rows), end="")
    write_atomically(arguments.output, encode_record(replace_scales(scales)))


if __name__ == "__main__":
    main()
