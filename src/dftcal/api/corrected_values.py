"""The rows of `dftcal.correct` and `dftcal.compute`."""

import gc
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from dftcal.chemistry.correcting import correct_samples, get_screened_table
from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.formation import Conditions, Formation, compute_formations
from dftcal.core.results import OPTIONAL, Results, compute_interval
from dftcal.core.sample import Refusal, Sample, SampleOrRefusal, Table
from dftcal.core.units import KJ_PER_MOL, STANDARD_TEMPERATURE
from dftcal.fragments.terms import FragmentTerm
from dftcal.model.budget import VarianceComponent
from dftcal.model.correction import SpeciesCorrection
from dftcal.model.screening import TableScreen

_JOINT_BATCH_SIZE = 500
_MAX_PLOTTED_ROW_COUNT = 48


@dataclass(slots=True, kw_only=True)
class CorrectedValue:
    """One molecule's formation enthalpy, or a row's other property, in `unit`.

    Attributes
    ----------
    raw, correction, corrected
        ``corrected = raw + correction``. All numbers are None if the row is refused.
    uncertainty, lower, upper
        The half-width of the interval at the chosen confidence, and its ends.
    status
        ``ok``, ``extrapolated``, ``suspect`` or ``refused``; `message` says why.
    entropy, gibbs, heat_capacity
        Where there are frequencies: S, ΔfG and Cp, each with its harmonic raw value and its
        interval. S and Cp are in J/(mol K).
    explanation
        If asked for, the terms that sum to `correction`, largest first.
    experiment
        The measured ΔfH(298.15 K), if the packaged table has one. It never enters `corrected`.
    multiplicity
        2S + 1 of the state that the row is for.
    energy_share
        From 0 to 1, how far `corrected` follows the calculation, and not the structure estimate.
    uncertainty_budget
        With `explanation`: the named variances behind the interval of `corrected`, largest first.
    """

    name: str
    smiles: str
    level: str
    raw: float | None = None
    correction: float | None = None
    corrected: float | None = None
    uncertainty: float | None = None
    lower: float | None = None
    upper: float | None = None
    unit: str
    status: str = "refused"
    message: str = ""
    entropy_raw: float | None = field(default=None, metadata=OPTIONAL)
    entropy: float | None = field(default=None, metadata=OPTIONAL)
    entropy_uncertainty: float | None = field(default=None, metadata=OPTIONAL)
    entropy_lower: float | None = field(default=None, metadata=OPTIONAL)
    entropy_upper: float | None = field(default=None, metadata=OPTIONAL)
    gibbs_raw: float | None = field(default=None, metadata=OPTIONAL)
    gibbs: float | None = field(default=None, metadata=OPTIONAL)
    gibbs_uncertainty: float | None = field(default=None, metadata=OPTIONAL)
    gibbs_lower: float | None = field(default=None, metadata=OPTIONAL)
    gibbs_upper: float | None = field(default=None, metadata=OPTIONAL)
    temperature: float | None = field(default=None, metadata=OPTIONAL)
    explanation: list[FragmentTerm] | None = field(default=None, metadata=OPTIONAL)
    experiment: float | None = field(default=None, metadata=OPTIONAL)
    experiment_uncertainty: float | None = field(default=None, metadata=OPTIONAL)
    experiment_source: str | None = field(default=None, metadata=OPTIONAL)
    multiplicity: int | None = None
    energy_share: float | None = None
    heat_capacity_raw: float | None = field(default=None, metadata=OPTIONAL)
    heat_capacity: float | None = field(default=None, metadata=OPTIONAL)
    heat_capacity_uncertainty: float | None = field(default=None, metadata=OPTIONAL)
    uncertainty_budget: list[VarianceComponent] | None = field(default=None, metadata=OPTIONAL)


class CorrectedValues(Results[CorrectedValue]):
    """The rows. `plotted_rows` pairs the first valid ones with their estimates, for a report."""

    def __init__(self) -> None:
        super().__init__()
        self.plotted_rows: list[tuple[CorrectedValue, Estimate]] = []


def create_empty_row(sample: Sample, unit: str, message: str = "") -> CorrectedValue:
    """Return a sample's row, which is refused until it is filled in."""
    return CorrectedValue(
        name=sample.name,
        smiles=sample.smiles,
        level=sample.level,
        unit=unit,
        message=message,
        multiplicity=sample.species.multiplicity if sample.species else None,
    )


def build_corrected_rows(
    samples: Iterable[SampleOrRefusal],
    corrections: Sequence[SpeciesCorrection],
    conditions: Conditions,
    unit: str = "kJ/mol",
    explain: bool = False,
    jobs: int = 1,
) -> CorrectedValues:
    """Return a row for each sample, in order."""
    rows = CorrectedValues()
    screen = TableScreen()
    tables: list[Table | None] = []
    with _raise_gc_threshold():
        for batch in correct_samples(samples, corrections, screen, jobs=jobs):
            tables += map(get_screened_table, batch)
            for start in range(0, len(batch), _JOINT_BATCH_SIZE):
                for formation in compute_formations(
                    batch[start : start + _JOINT_BATCH_SIZE], conditions, explain
                ):
                    if isinstance(formation, Refusal):
                        rows.append(create_empty_row(formation.sample, unit, str(formation)))
                        continue
                    rows.append(_build_row(formation, unit, conditions.temperature))
                    if len(rows.plotted_rows) < _MAX_PLOTTED_ROW_COUNT:
                        rows.plotted_rows.append((rows[-1], formation.estimate))
    if table_refusals := screen.find_refusals():
        for index, (row, table) in enumerate(zip(rows, tables, strict=True)):
            if table in table_refusals:
                identifiers = {
                    name: getattr(row, name) for name in ("name", "smiles", "level", "unit")
                }
                message = str(table_refusals[table])
                rows[index] = CorrectedValue(
                    **identifiers, message=message, multiplicity=row.multiplicity
                )
        rows.plotted_rows = [
            (row, estimate)
            for row, estimate in rows.plotted_rows
            if get_screened_table(estimate) not in table_refusals
        ]
    return rows


@contextmanager
def _raise_gc_threshold() -> Iterator[None]:
    """Avoid repeated garbage collection passes over a batch's many small, live objects."""
    original_thresholds = gc.get_threshold()
    gc.set_threshold(
        original_thresholds[0] and max(original_thresholds[0], 500_000), *original_thresholds[1:]
    )
    try:
        yield
    finally:
        gc.set_threshold(*original_thresholds)


def _build_row(formation: Formation, unit: str, temperature: float) -> CorrectedValue:
    estimate, enthalpy, entropy, gibbs, heat_capacity, terms, notes, budget = formation
    row, unit_size = create_empty_row(estimate.sample, unit, " ".join(notes)), KJ_PER_MOL[unit]
    row.level, row.status = estimate.level, estimate.status
    row.energy_share = 0.0 if estimate.measured else 1 - estimate.structure_share
    if row.status == "suspect":
        row.message = f"{estimate.sample.origin}: {row.message}"
    row.corrected, row.uncertainty, row.lower, row.upper = compute_interval(
        *enthalpy[1:], unit_size
    )
    if not math.isnan(enthalpy.raw):
        row.raw = enthalpy.raw / unit_size
        row.correction = (enthalpy.corrected - enthalpy.raw) / unit_size
        row.gibbs_raw = gibbs.raw / unit_size if gibbs else None
    row.explanation = terms and [t._replace(contribution=t.contribution / unit_size) for t in terms]
    if budget is not None:
        row.uncertainty_budget = [component.convert_unit(unit_size) for component in budget]
    if temperature == STANDARD_TEMPERATURE and (
        measurement := estimate.measured or estimate.known_measurement
    ):
        row.experiment, row.experiment_source = measurement.enthalpy / unit_size, measurement.source
        row.experiment_uncertainty = measurement.uncertainty / unit_size
    if entropy:
        row.temperature, row.entropy_raw = temperature, 1000 * entropy.raw
        row.entropy, row.entropy_uncertainty, row.entropy_lower, row.entropy_upper = (
            compute_interval(*entropy[1:], 1e-3)
        )
    if heat_capacity:
        row.heat_capacity_raw, row.heat_capacity, row.heat_capacity_uncertainty = (
            1000 * value for value in heat_capacity
        )
    if gibbs:
        row.gibbs, row.gibbs_uncertainty, row.gibbs_lower, row.gibbs_upper = compute_interval(
            *gibbs[1:], unit_size
        )
    return row
