"""Which method to choose, for one property or for several at once."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dftcal.core.arguments import check_confidence, wrap_public
from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError, ModelError
from dftcal.core.results import format_html_table
from dftcal.inputs.walk import to_list
from dftcal.model.fitting.folds import FOLD_COUNT, build_fold_masks, collect_out_of_fold
from dftcal.published.comparison import verdict
from dftcal.published.comparison.benchmarks import Benchmark, find_property, read_benchmark
from dftcal.published.comparison.statistics import ErrorStatistics, compute_error_statistics
from dftcal.published.comparison.success import (
    Successes,
    Tolerance,
    compute_probability_columns,
    compute_rank_correlations,
    find_successes,
)
from dftcal.published.line import MIN_ROW_COUNT, evaluate_line, fit_line
from dftcal.readers.tables.sheets import Where

if TYPE_CHECKING:
    import pandas as pd

MAX_RESAMPLES = 100_000
_MAX_LEAVE_ONE_OUT_COUNT = 200


@dataclass(frozen=True)
class Comparison:
    """Several methods, judged on the same systems.

    Attributes
    ----------
    rows
        The columns of each method, the best first.
    verdict, notes
        What to choose, in words; and what was left out, tied or corrected.
    data, tolerances, successes
        The compared values, and whether each is within its tolerance, if there are any.
    statistics
        For one property: the matrices of SIP, gain, loss, inversion and ranking, with the methods
        in the order of ``data.methods``.
    """

    rows: list[dict[str, Any]]
    verdict: list[str]
    notes: list[str]
    data: Benchmark
    tolerances: list[Tolerance]
    successes: Successes | None
    statistics: ErrorStatistics | None

    def to_records(self) -> list[dict[str, Any]]:
        """Return each method's row as a dictionary."""
        return self.rows

    def to_frame(self) -> "pd.DataFrame":
        """Return the rows as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows)

    def _repr_html_(self) -> str:
        from html import escape

        return f"<p>{escape(' '.join(self.verdict))}</p>{format_html_table(self.rows)}"


@wrap_public
def compare(
    tables: Any,
    tolerances: Mapping[str, str | float] | str | float | None = None,
    *,
    given: str | Sequence[str] = (),
    where: Where | None = None,
    corrected: bool = False,
    in_sample: bool = False,
    input_unit: str | None = None,
    resamples: int = 1000,
    seed: int = 0,
    confidence_level: float = 0.95,
) -> Comparison:
    """Compare methods by their chance of a good result, and for one property by their errors.

    Parameters
    ----------
    tables
        A long table with ``system, property, method, calculated, reference``, or one wide table for
        each property, with a reference column and a column for each method. Wide tables are named
        after their files, or by the keys of a mapping.
    tolerances
        For each property to judge, the largest error of a good result: ``0.03``, ``"2%"`` or
        ``"3pm"``. One property needs none, nor a name for it.
    given
        Properties that can be checked: ``p_given`` is the chance of the rest, where those are good.
    where
        The value or values that some columns must have, ``method`` among them.
    corrected, in_sample
        Whether to judge after Pernot's linear correction, and whether that is fitted on all the
        systems, as in his papers, and not without the one that it corrects.
    input_unit
        The unit of a table that gives none.
    resamples, seed
        Of the bootstrap, for one property.
    confidence_level
        Of the intervals, and of the tests behind the verdict.

    Examples
    --------
    >>> import pandas as pd
    >>> gaps = pd.DataFrame({"reference": [1, 2, 3], "A": [1.1, 2.1, 3.5], "B": [0.5, 1.2, 2.9]})
    >>> [(row["method"], round(row["p_all"], 2)) for row in compare(gaps, 0.1).rows]
    [('A', 0.67), ('B', 0.33)]
    """
    check_confidence(confidence_level)
    if not 2 <= resamples <= MAX_RESAMPLES or seed < 0:
        raise InputError(f"Give 2 to {MAX_RESAMPLES:,} resamples, and a seed from 0 up.")
    if in_sample and not corrected:
        raise InputError("--in-sample is a way to fit the correction. Pass --corrected with it.")
    tolerance_by_property = (
        tolerances
        if isinstance(tolerances, Mapping)
        else {}
        if tolerances is None
        else {"": tolerances}
    )
    parsed_tolerances = [Tolerance.parse(value) for value in tolerance_by_property.values()]
    data = read_benchmark(tables, where, input_unit, list(tolerance_by_property))
    names = data.properties
    parsed_tolerances = [
        tolerance._replace(unit=tolerance.unit or unit)
        for tolerance, unit in zip(parsed_tolerances, data.units, strict=False)
    ]
    if (
        len(set(names)) < len(names)
        or (len(names) > 1 and not parsed_tolerances)
        or {"all", "given"} & {*names}
    ):
        raise InputError(
            f"The properties are {', '.join(names[:30])}. Give each that matters one --tolerance "
            "PROPERTY=VALUE, or choose one with --where property=NAME. None may be called all "
            "or given."
        )
    given_indices = sorted({names.index(find_property(name, names)) for name in to_list(given)})
    if len(given_indices) == len(names):
        raise InputError("--given leaves no property to ask about. Give a tolerance for one more.")

    notes = list(data.dropped)
    uncertainty_columns = [dict[str, Any]() for _ in data.methods]
    if corrected:
        data, deviations = _apply_linear_correction(data, in_sample)
        fit_description = (
            "on the same systems" if in_sample else "without the system that it corrects"
        )
        notes.append(f"Each value is after Pernot's linear correction, fitted {fit_description}.")
        for columns, values in zip(uncertainty_columns, deviations.T.tolist(), strict=True):
            columns |= {f"uncertainty_{name}": v for name, v in zip(names, values, strict=True)}

    rows: list[dict[str, Any]] = [{"method": method} for method in data.methods]
    verdict_lines = []
    errors = data.errors
    success_flags, statistics = None, None
    if parsed_tolerances:
        success_flags = find_successes(data, parsed_tolerances)
        for index, row in enumerate(rows):
            row |= compute_probability_columns(
                names, success_flags.good[..., index], given_indices, confidence_level
            )
            row |= {
                "ties": int(success_flags.ties[..., index].sum()),
                **compute_rank_correlations(names, errors[..., index]),
            }
        verdict_lines += verdict.describe_by_success(
            data.methods, names, success_flags.good, given_indices, confidence_level
        )
        if tie_count := int(success_flags.ties.sum()):
            notes.append(
                f"Errors that lie exactly on a tolerance count as good: there are {tie_count}."
            )
    if len(names) == 1:
        statistics = compute_error_statistics(
            errors[0], success_flags and success_flags.good[0], resamples, seed
        )
        for index, row in enumerate(rows):
            row |= {
                "systems": len(data.systems),
                **_build_error_columns(statistics, index),
                "unit": data.units[0],
            }
        verdict_lines += verdict.describe_by_error(
            data.methods, statistics, data.units[0], confidence_level
        )
    rows = [row | columns for row, columns in zip(rows, uncertainty_columns, strict=True)]
    rows.sort(key=lambda row: (-row.get("p_all", 0), -(row.get("p_given") or 0), row.get("mue", 0)))
    return Comparison(
        rows, verdict_lines, notes, data, parsed_tolerances, success_flags, statistics
    )


def _apply_linear_correction(data: Benchmark, in_sample: bool) -> tuple[Benchmark, Floats]:
    """Return the corrected values, and each property's and method's mean prediction uncertainty."""
    system_count = len(data.systems)
    if system_count <= MIN_ROW_COUNT:
        raise ModelError(f"--corrected takes more than {MIN_ROW_COUNT} systems. Add some.")
    folds = np.arange(system_count) % (
        1 if in_sample else system_count if system_count <= _MAX_LEAVE_ONE_OUT_COUNT else FOLD_COUNT
    )
    values, deviations = np.empty((2, *data.calculated.shape))

    def predict_held_out(columns: list[Floats], test_mask: np.ndarray) -> tuple[Floats, Floats]:
        return evaluate_line(
            fit_line(*(column[~test_mask | in_sample] for column in columns)), columns[0][test_mask]
        )

    for property_index, method_index in np.ndindex(len(data.properties), len(data.methods)):
        columns = [
            a[property_index, :, method_index]
            for a in (data.calculated, data.reference, data.uncertainty)
        ]
        try:
            predictions = collect_out_of_fold(
                build_fold_masks(folds), partial(predict_held_out, columns)
            )
        except ModelError as error:
            label = f"{data.properties[property_index]} with {data.methods[method_index]}"
            raise ModelError(f"{label}: {error}") from error
        values[property_index, :, method_index], deviations[property_index, :, method_index] = (
            predictions
        )
    return replace(data, calculated=values), deviations.mean(axis=1)


def _build_error_columns(statistics: ErrorStatistics, method: int) -> dict[str, float | None]:
    """Return a method's statistics; the SIP, gain and loss are those of the best MUE against it."""
    best_method = int(statistics.scalars["mue"].value.argmin())
    pairs = {name: (v[method], u[method]) for name, (v, u) in statistics.scalars.items()}
    matrices = {"sip": statistics.sip, "mean_gain": statistics.gain, "mean_loss": statistics.loss}
    for name, (values, uncertainties) in matrices.items():
        pairs[name] = (
            (math.nan,) * 2
            if method == best_method
            else (values[best_method, method], uncertainties[best_method, method])
        )
    columns: dict[str, float] = {}
    for name, (value, uncertainty) in pairs.items():
        columns |= {name: value, f"{name}_uncertainty": uncertainty}
    columns["inversion"] = (
        math.nan if method == best_method else statistics.inversion[best_method, method]
    )
    columns["first_rank"] = statistics.ranking[method, 0]
    return {name: None if math.isnan(value) else float(value) for name, value in columns.items()}
