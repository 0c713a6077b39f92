"""What `dftcal.fit` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from dftcal.core.calculation import Floats
from dftcal.core.results import format_html_table
from dftcal.core.sample import Refusal, Sample
from dftcal.model.correction import Correction
from dftcal.model.fitting.validation import HeldOut
from dftcal.model.schema import Score
from dftcal.published.lasso.study import LassoStudy
from dftcal.published.network.study import NetworkStudy


@dataclass(frozen=True)
class FitResult:
    """A fitted correction and its cross-validation, in the correction's unit.

    That is kJ/mol for a formation enthalpy, and the table's own for any other property.

    Attributes
    ----------
    correction
        Fitted on all usable rows.
    rows
        Those rows, in the order of `held_out`.
    held_out
        Each row's error when its fold was left out.
    skipped
        The rows that could not be used, each with its `fault`.
    raw_errors
        Each row's reference minus its raw value.
    study
        The validation of the method's own paper, if it has one and that was run.
    """

    correction: Correction
    rows: Sequence[Sample]
    held_out: HeldOut
    skipped: Sequence[Refusal]
    raw_errors: Floats
    study: LassoStudy | NetworkStudy | None = None

    @property
    def scores(self) -> list[Score]:
        """The errors of the correction's method, and then of its baselines."""
        return self.correction.card.validation

    def __repr__(self) -> str:
        return f"<FitResult of {len(self.rows)} rows: {self.correction!r}>"

    def _repr_html_(self) -> str:
        fields, unit = Score.__struct_fields__, self.correction.card.unit
        return format_html_table(
            [{f: getattr(s, f) for f in fields} | {"unit": unit} for s in self.scores]
        )
