"""Conflicts between corrected values and the other evidence, row by row and for a whole table.

The evidence is a species' own measurement or, where it has none, the estimate from its structure.
Energies are in kJ/mol.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dftcal.core.errors import Reason
from dftcal.core.sample import Refusal, Sample, Table
from dftcal.core.species import Species
from dftcal.fragments.flexibility import has_conformers
from dftcal.inference.student import QUANTILE_95, compute_quantile
from dftcal.model.wrong_units import find_unit_factor
from dftcal.thermo.measured import Measurement

_MIN_CONFLICT = 6.0
# No conformer, and no level's error, puts a value this far outside its interval.
_SERIOUS_EXCESS = 60.0
# No correct value lies this far from the evidence.
_IMPOSSIBLE_RESIDUAL = 600.0
_QUANTILE_80 = compute_quantile(0.8)
# A table is refused if its count of values outside their intervals fails a binomial test.
_MISS_RATE = 0.1
_SIGNIFICANCE_LEVEL = 0.005
_MIN_CONFLICT_COUNT = 3
_MAX_ROW_COUNT = 5000
_UNIT_FIT_TOLERANCE = 10.0


class Conflict(NamedTuple):
    """A value that the evidence contradicts, and the message for the user."""

    message: str
    is_serious: bool
    is_impossible: bool

    def mark_unpooled(self) -> "Conflict":
        """Return the conflict of a value that the user sees only after it is pooled."""
        return self._replace(message=f"Before pooling, t{self.message[1:]}")


def find_measurement_conflict(
    species: Species, value: float, scale: float, measurement: Measurement, is_job: bool
) -> Conflict | None:
    """Return the conflict, if the 95% intervals of a value and of its measurement are disjoint."""
    residual = value - measurement.enthalpy
    excess = abs(residual) - QUANTILE_95 * scale - measurement.uncertainty
    if excess <= 0 or abs(residual) < _MIN_CONFLICT:
        return None
    if residual > 0 and excess < _SERIOUS_EXCESS and has_conformers(species):
        cause = "It is likely a higher conformer, where the measurement is of the lowest."
    elif is_job:
        cause = "The level may be poor for this molecule, or the job in another electronic state."
    else:
        cause = "Check its value, unit, level and structure."
    return Conflict(
        f"The corrected ΔfH(298.15 K) is {value:,.1f} ± {QUANTILE_95 * scale:.1f} kJ/mol, but the "
        f"measured one is {measurement.enthalpy:,.1f} ± {measurement.uncertainty:.1f} "
        f"({measurement.source}). {cause}",
        excess > _SERIOUS_EXCESS,
        abs(residual) > _IMPOSSIBLE_RESIDUAL,
    )


def build_structure_conflict(value: float, expected: float, is_job: bool) -> Conflict:
    """Return the conflict of a value that is too far from the estimate for its structure."""
    cause = "electronic state" if is_job else "unit, level and structure"
    return Conflict(
        f"The corrected ΔfH(298.15 K) is {value:,.0f} kJ/mol, but the structure suggests about "
        f"{expected:,.0f}. That can be right for an odd molecule, such as an antiaromatic one. "
        f"Otherwise check its {cause}.",
        True,
        abs(value - expected) > _IMPOSSIBLE_RESIDUAL,
    )


def check_spin_order(value: float, scale: float, lower_bound: float) -> Conflict | None:
    """Return the conflict of an excited state whose whole interval is below its ground state."""
    if value + QUANTILE_95 * scale >= lower_bound:
        return None
    return Conflict(
        f"The corrected ΔfH(298.15 K) is {value:,.0f} kJ/mol, but this spin state lies above the "
        f"ground state, which is measured at {lower_bound:,.0f}. Check its value and multiplicity.",
        True,
        lower_bound - value > _IMPOSSIBLE_RESIDUAL,
    )


@dataclass
class _TableEvidence:
    """Each row's raw value, correction and evidence, and each measured row's scaled error."""

    first_sample: Sample
    rows: list[tuple[float, float, float]] = field(default_factory=list)
    scores: dict[Measurement, float] = field(default_factory=dict)
    is_all_measured: bool = True
    conflict_count: int = 0
    has_serious_conflict: bool = False


class TableScreen:
    """Gathers the evidence on whole tables, while their rows pass through in batches."""

    def __init__(self) -> None:
        self._tables: dict[Table | None, _TableEvidence] = {}

    def add(
        self,
        row: Sample,
        values: tuple[float, float, float],
        scale: float,
        measurement: Measurement | None,
        conflict: Conflict | None,
    ) -> None:
        """Record a row. `values` are its raw value, total correction and structure estimate."""
        if (evidence := self._tables.get(row.table)) is None:
            evidence = self._tables[row.table] = _TableEvidence(row)
        raw, correction, _ = values
        if len(evidence.rows) < _MAX_ROW_COUNT:
            evidence.rows.append((raw, correction, measurement.enthalpy) if measurement else values)
        if conflict:
            evidence.conflict_count += 1
            evidence.has_serious_conflict |= conflict.is_serious
        evidence.is_all_measured &= measurement is not None
        if measurement:  # a species counts once, by the best of its conformers
            residual = abs(raw + correction - measurement.enthalpy)
            score = residual / math.hypot(scale, measurement.uncertainty / QUANTILE_95, 1e-9)
            evidence.scores[measurement] = min(score, evidence.scores.get(measurement, score))

    def find_refusals(self) -> dict[Table | None, Refusal]:
        """Return the refusal of each table with a systematic fault. A single row is named."""
        refusals: dict[Table | None, Refusal] = {}
        for table, evidence in self._tables.items():
            if table and (
                cause := _describe_wrong_unit(evidence) or _describe_wrong_route(evidence)
            ):
                origin = evidence.first_sample.origin if len(evidence.rows) == 1 else table.source
                refusals[table] = Sample("", origin).refuse(Reason.CONFLICT, cause)
        return refusals


def _describe_wrong_unit(evidence: _TableEvidence) -> str:
    if not (evidence.has_serious_conflict or evidence.conflict_count >= _MIN_CONFLICT_COUNT):
        return ""
    raw, correction, expected = np.transpose(evidence.rows)

    def compute_misfit(factor: float) -> float:
        return float(np.median(np.nan_to_num(np.abs(raw * factor + correction - expected))))

    best_factor = find_unit_factor(compute_misfit, 3)
    # Among one or two imprecise estimates, some unit would fit by chance.
    if best_factor is None or not (
        len(raw) > 2
        or (evidence.is_all_measured and compute_misfit(best_factor) < _UNIT_FIT_TOLERANCE)
    ):
        return ""
    return (
        f"The table's values are implausible in the unit given, and fit when multiplied by "
        f"{best_factor:.4g}. Check the unit."
    )


def _describe_wrong_route(evidence: _TableEvidence) -> str:
    scores = list(evidence.scores.values())
    measured_count, miss_count = len(scores), sum(score > QUANTILE_95 for score in scores)
    # A few outliers invalidate only their own rows.
    if (
        min(miss_count, evidence.conflict_count) < _MIN_CONFLICT_COUNT
        or np.median(scores) < _QUANTILE_80
    ):
        return ""
    from scipy.special import bdtrc

    if bdtrc(miss_count - 1, measured_count, _MISS_RATE) > _SIGNIFICANCE_LEVEL:
        return ""
    return (
        f"Of the table's {measured_count} measured molecules, {miss_count} miss their intervals, "
        "so it holds values by another route, or at another level, than the correction takes. "
        "`dftcal models` says what each takes, and `dftcal calibrate` makes one for any table."
    )
