"""A correction for a new level of theory, from a few of its jobs."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from dftcal.api.calibration_jobs import run_calibration_jobs
from dftcal.api.suggest import MIN_MOLECULES_PER_ELEMENT
from dftcal.core.arguments import wrap_public
from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.files import PathLike
from dftcal.core.results import Results
from dftcal.core.sample import Refusal, SampleOrRefusal, iter_usable
from dftcal.core.units import KJ_PER_MOL, parse_unit
from dftcal.inference.student import QUANTILE_95
from dftcal.inputs.results import align_open_shell_levels, apply_stated_level, read_results
from dftcal.model.calibration.checks import build_calibration_set, reject_outliers
from dftcal.model.calibration.conditioning import fit_calibration
from dftcal.model.calibration.references import attach_references, determine_quantity
from dftcal.model.correction import Correction, FragmentCorrection
from dftcal.model.family import LevelFamily
from dftcal.model.fitting.metadata import (
    build_fragments_file,
    build_metadata_fields,
    find_common_level,
    fit_energy_convention,
)
from dftcal.model.fitting.scores import compute_score
from dftcal.model.fitting.training import require_rows
from dftcal.model.prior import CalibrationPrior
from dftcal.model.schema import EnergyConvention
from dftcal.model.store import FAMILY_FILE, load_bundled_prior, load_packed
from dftcal.readers.tables.rows import Layout
from dftcal.readers.tables.sheets import Where

_LOG = logging.getLogger(__name__)


@dataclass(slots=True, kw_only=True)
class CalibrationRow:
    """One input of a calibration, in `unit`.

    Attributes
    ----------
    raw
        The uncorrected ΔfH; for total energies, on the correction's own element offsets.
    predicted, uncertainty
        The corrected value from the other inputs alone, and its 95% half-width.
    status
        ``ok`` if it is used, ``unused`` if it is not needed, and otherwise ``refused``.
    """

    name: str
    smiles: str
    raw: float | None = None
    reference: float | None = None
    source: str
    predicted: float | None = None
    uncertainty: float | None = None
    unit: str
    status: str
    message: str


@dataclass(frozen=True)
class CalibrationResult:
    """A calibrated correction.

    Attributes
    ----------
    rows
        The outcome for each input.
    needed
        How many more molecules each element needs, if any.
    """

    correction: Correction
    rows: Results[CalibrationRow]
    needed: dict[str, int]

    def __repr__(self) -> str:
        return f"<CalibrationResult of {len(self.rows)} rows: {self.correction!r}>"

    def _repr_html_(self) -> str:
        return self.rows._repr_html_()


@wrap_public
def calibrate(
    inputs: Any = None,
    *,
    references: Any = None,
    calculated: str = "calculated",
    input_unit: str | None = None,
    where: Where | None = None,
    quantity: str | None = None,
    level: str | None = None,
    name: str = "calibration",
    unit: str = "kJ/mol",
    like: PathLike | None = None,
    elements: Any = None,
    n: int | None = None,
    max_heavy_atoms: int | None = None,
    records: PathLike | None = "dftcal-jobs",
    jobs: int = 1,
    scheduler: Any = None,
) -> CalibrationResult:
    """Fit a correction to a few jobs, with a prior from the known levels of theory.

    Parameters
    ----------
    inputs
        Outputs, directories, ASE atoms or tables, all at one level, as for `dftcal.correct`.
    references
        A table with ``smiles`` and ``reference``. Its values, and those in the ``reference``
        column of an input table, override the packaged ones.
    calculated, input_unit, quantity, level
        For tables, as for `dftcal.fit`. Jobs give total enthalpies if all have frequencies, and
        otherwise electronic energies.
    where
        The values that a table's columns, or the keys of an ASE database's rows, must have. Such
        rows take the `level` too, if they do not say their own.
    name, unit
        What to call the correction, and the unit of the rows.
    like
        In place of `inputs`, a finished job or a directory of them. If PySCF reproduces the energy
        of the smallest, it runs about thirty small molecules and radicals at that level.
    elements, n, max_heavy_atoms, records, jobs, scheduler
        With `like`: as for `dftcal.suggest` and `dftcal.compute`.
    """
    unit, input_unit = parse_unit(unit), input_unit and parse_unit(input_unit)
    if (inputs is None) == (like is None):
        raise InputError("Give either the jobs to calibrate on, or --like JOB --run.")
    if like is None:
        layout = Layout(calculated, input_unit, where, "reference", optional_reference=True)
        parsed_samples = read_results(inputs, layout)
        samples = align_open_shell_levels(
            next(iter(apply_stated_level([sample], level, None))) if sample.sample.job else sample
            for sample in parsed_samples
        )
    else:
        samples = run_calibration_jobs(
            like, elements, n, max_heavy_atoms, records, jobs=jobs, scheduler=scheduler
        )
    require_rows(samples, "input")
    input_quantity = determine_quantity(samples, quantity)
    samples = attach_references(samples, input_quantity, references, input_unit)
    level_text = _get_common_level(samples, level)
    prior = CalibrationPrior(load_bundled_prior(), input_quantity == "electronic-energy")

    data = build_calibration_set(samples)
    fit_energy_convention(
        input_quantity, bool(level_text), data, data.errors
    )  # refuses totals given as ΔfH
    data, loo_checks, outlier_notes = reject_outliers(prior, samples, data)
    for index in filter(outlier_notes.get, data.indices):
        _LOG.warning("%s: %s", samples[index].origin, outlier_notes[index])
    convention, y = fit_energy_convention(input_quantity, bool(level_text), data, data.errors)
    predictor, _ = fit_calibration(prior, data.counts, y, data.get_column("reference_uncertainty"))
    errors, scales = np.transpose([loo_checks[index] for index in data.indices])
    scores = [compute_score("calibration", errors, scales * QUANTILE_95)]
    metadata_fields = build_metadata_fields(name, level_text, convention, data.rows, scores)
    if metadata_fields["training"].like_experiment:  # or else its values are on another scale
        metadata_fields["pooling"] = load_packed(FAMILY_FILE, LevelFamily).pooling
    metadata = build_fragments_file(metadata_fields, predictor, data, prior="")
    molecule_counts = Counter(symbol for species in data.species for symbol in species.composition)
    return CalibrationResult(
        FragmentCorrection(metadata, predictor.model),
        Results(
            _build_row(
                sample, convention, loo_checks.get(index), outlier_notes.get(index, ""), unit
            )
            for index, sample in enumerate(data.all_samples)
        ),
        {
            symbol: MIN_MOLECULES_PER_ELEMENT - n
            for symbol, n in sorted(molecule_counts.items())
            if n < MIN_MOLECULES_PER_ELEMENT
        },
    )


def _get_common_level(samples: list[SampleOrRefusal], stated_level: str | None) -> str:
    rows = list(iter_usable(samples))
    try:
        return find_common_level(stated_level, rows)
    except InputError as error:
        first_origins = {row.level: row.origin for row in reversed(rows) if row.level}
        row_counts = Counter(row.level for row in rows)
        descriptions = (
            f"{row_counts[level]} at {level}, such as {origin}"
            for level, origin in first_origins.items()
        )
        raise InputError(f"{error} There are {'; '.join(list(descriptions)[:5])}.") from error


def _build_row(
    outcome: SampleOrRefusal,
    convention: EnergyConvention,
    loo_check: Floats | None,
    outlier_note: str,
    unit: str,
) -> CalibrationRow:
    sample, unit_size = outcome.sample, KJ_PER_MOL[unit]
    status, message = "ok", outlier_note
    if isinstance(outcome, Refusal):
        status, message = (
            ("unused", outcome.fault) if outcome.is_skipped else ("refused", str(outcome))
        )
    row = CalibrationRow(
        name=sample.name,
        smiles=sample.smiles,
        source=sample.reference_source,
        unit=unit,
        status=status,
        message=message,
    )
    if loo_check is None or sample.species is None:
        return row
    row.reference, composition = sample.reference / unit_size, sample.species.composition
    if (
        convention.quantity == "formation-enthalpy"
        or composition.keys() <= convention.offsets_hartree.keys()
    ):
        row.raw = (sample.calculated - convention.compute_offset(composition)) / unit_size
    if not math.isnan(loo_check[0]):
        row.predicted = float(sample.reference - loo_check[0]) / unit_size
        row.uncertainty = float(loo_check[1]) * QUANTILE_95 / unit_size
    return row
