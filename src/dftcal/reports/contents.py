"""The report sections for each kind of result."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dftcal.api.calibrate import CalibrationResult
from dftcal.api.compare import Comparison
from dftcal.api.corrected_values import CorrectedValues
from dftcal.api.fit_result import FitResult
from dftcal.api.rate import Rates
from dftcal.chemistry.estimates import explain_estimates
from dftcal.chemistry.formation import list_variances
from dftcal.core.errors import InputError
from dftcal.core.results import Results
from dftcal.core.units import get_conversion_factor
from dftcal.published.lasso.study import LassoStudy
from dftcal.published.network.study import NetworkStudy
from dftcal.published.schema import AdditiveFile
from dftcal.reports import figures, tables
from dftcal.reports.parity_data import collect_parity_data
from dftcal.reports.summaries import describe_fit

_MAX_EXPLAINED_COUNT = 6
_MAX_PROPERTY_COUNT = 6


class Panel(NamedTuple):
    """A figure that is drawn lazily. Its height grows with `row_count`."""

    draw: Callable[..., Any]
    caption: str
    row_count: float = 0
    is_small: bool = False


@dataclass
class Section:
    """A heading with its text, figures and table; if `is_collapsed`, the table opens on a click."""

    title: str
    text: list[str] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)
    table: tables.Table | None = None
    is_collapsed: bool = False


def build_sections(result: Any, unit: str | None, confidence_level: float) -> list[Section]:
    """Return the sections of a result's page. The first is the text summary."""
    if isinstance(result, FitResult):
        return list(_iter_fit_sections(result, unit or result.correction.card.unit))
    if isinstance(result, CalibrationResult):
        return list(_iter_calibration_sections(result))
    if isinstance(result, Comparison):
        return list(_iter_comparison_sections(result))
    if isinstance(result, Rates) and result:
        return list(_iter_rate_sections(result))
    if isinstance(result, Results) and result and hasattr(result[0], "corrected"):
        iter_sections = (
            _iter_reaction_sections if hasattr(result[0], "reaction") else _iter_value_sections
        )
        return list(iter_sections(result, confidence_level))
    raise InputError(
        "A report is for the result of fit, calibrate, correct, reaction, rate or compare."
    )


def _iter_fit_sections(result: FitResult, unit: str) -> Iterator[Section]:
    metadata = result.correction.card
    study = result.study
    score = result.scores[0]
    factor = get_conversion_factor(metadata.unit, unit)
    label = tables.METHOD_LABELS[score.method]
    summary = [f"The correction is fitted on {len(result.rows):,} rows, by the method: {label}."]
    summary = _describe_accuracy(result, unit, 0.95, "On rows that it was not fitted on") + summary
    if result.skipped:
        summary.append(f"{len(result.skipped):,} rows could not be used.")
    yield Section(
        f"Correction {metadata.name}: {metadata.property}", summary + describe_fit(result, unit)
    )
    yield Section(
        f"Cross-validated errors, in {unit}", table=tables.build_score_table(result.scores, factor)
    )
    yield from _iter_agreement_sections(result, unit, 0.95)
    if isinstance(study, LassoStudy):
        yield from _iter_lasso_sections(result, study, unit, factor)
    elif isinstance(study, NetworkStudy):
        make_panel = _make_panel_factory(result, unit)
        panels = [
            make_panel(figures.predicted_error, "Five parts train the network, and one tests it.")
        ]
        panels.append(Panel(partial(figures.network, result), "Blue weights are positive."))
        yield Section("The network", panels=panels, table=tables.build_network_table(study))
    elif isinstance(metadata, AdditiveFile):
        rows = [[name, weight * factor] for name, weight in metadata.weights.items()]
        yield Section("The weights", table=(["term", f"weight ({unit})"], rows), is_collapsed=True)
    if result.skipped:
        rows = [[row.origin, row.fault] for row in result.skipped]
        yield Section("Rows that were left out", table=(["row", "cause"], rows), is_collapsed=True)


def _iter_lasso_sections(
    result: FitResult, study: LassoStudy, unit: str, factor: float
) -> Iterator[Section]:
    make_panel = _make_panel_factory(result, unit)
    height = 1.5 * min(len(study.chosen), 20)
    panels = [
        make_panel(figures.predicted_error, "A tenth of the molecules is held out as a test."),
        make_panel(figures.learning_curve, "Where the curve is flat, more data gain little."),
        make_panel(figures.violins, "The MAE of each resample, split 60/40."),
        make_panel(partial(figures.violins, within=True), "Each resample's share of small errors."),
    ]
    yield Section("The subgraph paper's validation", panels=panels)
    draw_all, draw_selected = (
        partial(figures.model_frequency, result, count=n) for n in (None, 20)
    )
    panels = [
        make_panel(figures.coefficients, "The weights that matter most; atoms are grey.", height),
        Panel(draw_selected, "How often the resamples keep each of them.", height),
        Panel(partial(figures.correlation_map, result), "Correlated counts share a weight.", 20),
        Panel(draw_all, "The same frequency for every subgraph.", 20),
    ]
    sign_note = "A positive weight means that the raw value is too low. Atoms cancel in reactions."
    yield Section("The fragments behind the error", [sign_note], panels)
    rows = [
        [r.fragment, *(v * factor for v in (r.weight, r.lower, r.upper)), r.frequency]
        for r in study.coefficients()
    ]
    header = ["fragment", f"weight ({unit})", "lower", "upper", "frequency"]
    yield Section("Every subgraph", table=(header, rows), is_collapsed=True)


def _iter_calibration_sections(result: CalibrationResult) -> Iterator[Section]:
    metadata, unit = result.correction.card, result.rows[0].unit
    summary = [
        f"{metadata.level or 'The level'} is calibrated on {metadata.training.species} molecules."
    ]
    summary += _describe_accuracy(result, unit, 0.95, "With each predicted from the others")
    summary.append(
        "Suggested molecules are chosen to be hard to predict, so typical ones do better."
    )
    summary += [
        f"{symbol} needs {count} more molecules." for symbol, count in result.needed.items()
    ]
    summary += [row.message for row in result.rows if row.status == "refused"][:5]
    yield Section(f"Calibration {metadata.name}", summary)
    yield from _iter_agreement_sections(result, unit, 0.95)
    names = "name smiles raw reference source predicted uncertainty status message"
    yield Section(f"The inputs, in {unit}", table=_build_table(result.rows, names))


def _iter_value_sections(result: Results[Any], confidence_level: float) -> Iterator[Section]:
    corrected = [row for row in result if row.corrected is not None]
    unit = result[0].unit
    if len(corrected) == 1:
        summary = [f"{corrected[0].name}: {_format_value(corrected[0], confidence_level)}"]
    else:
        summary = [f"{len(corrected):,} of {len(result):,} values are corrected."]
    if len(corrected) > 1:
        shift, width = (
            np.median([abs(getattr(r, n) or 0) for r in corrected])
            for n in ("correction", "uncertainty")
        )
        summary.append(
            f"A typical correction is {shift:.3g} {unit}, and a typical {confidence_level:.0%} "
            f"interval is ± {width:.2g}."
        )
    summary += _describe_accuracy(
        result, unit, confidence_level, "Against experiment, which it may have been fitted on"
    )
    yield Section("Corrected values", summary + _describe_statuses(result))
    if isinstance(result, CorrectedValues):
        yield from _iter_molecule_sections(result, confidence_level)
    names = "name smiles multiplicity raw corrected uncertainty experiment gibbs entropy status"
    levels: dict[str, list[Any]] = {}
    for row in result:
        levels.setdefault("" if row.corrected is None else f"From {row.level}", []).append(row)
    for title, rows in sorted(levels.items(), key=lambda pair: not pair[0]):
        text = [f"The values are in {unit}, and entropies in J/(mol K)."] * bool(title)
        yield Section(title or "Refused", text, table=_build_table(rows, f"{names} message"))
    yield from _iter_correction_sections(result, "explanation", "name")
    yield from _iter_agreement_sections(result, unit, confidence_level)


def _iter_reaction_sections(result: Results[Any], confidence_level: float) -> Iterator[Section]:
    trust_phrases = {"yes": "could", "no": "could not", "unclear": "may or may not"}
    summary = [
        f"{row.reaction}: ΔrH is {_format_value(row, confidence_level)}"
        + f" The raw value {trust_phrases.get(row.raw_trusted)} have been trusted."
        * (row.raw is not None)
        for row in result[:10]
        if row.corrected is not None
    ]
    yield Section(f"Reactions at {result[0].temperature:g} K", summary + _describe_statuses(result))
    names = "reaction level raw corrected uncertainty gibbs gibbs_uncertainty log10_k status"
    names += " message"
    yield Section(f"The values, in {result[0].unit}", table=_build_table(result, names))
    yield from _iter_correction_sections(result, "remaining", "reaction")
    draw = partial(figures.equilibrium, result, confidence_level=confidence_level)
    rows = [(i, row) for i, row in enumerate(result) if row.gibbs is not None and row.species]
    if panels := [
        Panel(partial(draw, row=i), row.reaction) for i, row in rows[:_MAX_EXPLAINED_COUNT]
    ]:
        yield Section("K against temperature, with its interval", panels=panels)


def _iter_molecule_sections(result: CorrectedValues, confidence_level: float) -> Iterator[Section]:
    drawings, curves = [], []
    term_lists = explain_estimates([estimate for _, estimate in result.plotted_rows])
    for (row, estimate), terms in zip(result.plotted_rows, term_lists, strict=True):
        factor = get_conversion_factor("kJ/mol", row.unit)
        terms = [term._replace(contribution=term.contribution * factor) for term in terms]
        draw = partial(figures.molecule, replace(row, explanation=terms))
        drawings.append(
            Panel(draw, f"{row.name}: {_format_value(row, confidence_level)}", is_small=True)
        )
        index = next(index for index, candidate in enumerate(result) if candidate is row)
        for name, plot in (("S", figures.entropy), ("Cp", figures.heat_capacity)) * bool(
            estimate.gas
        ):
            draw = partial(plot, result, row=index, confidence_level=confidence_level)
            curves.append(Panel(draw, f"{name} of {row.name}", is_small=True))
    if drawings:
        text = "The colours mark the fragments that add most to each correction."
        text += f" These are the first {len(drawings)} values." * (len(drawings) < len(result))
        yield Section("The molecules", [text], drawings)
        yield Section("Why each interval is as wide as it is", table=_tabulate_budgets(result))
    if curves := curves[: 2 * _MAX_EXPLAINED_COUNT]:
        text = f"The band is the {confidence_level:.0%} interval, and the raw curve is harmonic."
        yield Section("Entropy and heat capacity", [text], curves)


def _tabulate_budgets(result: CorrectedValues) -> tables.Table:
    rows = []
    for row, estimate in result.plotted_rows:
        components = list_variances(estimate)
        total = sum(component.variance for component in components)
        rows += [
            [row.name, name, f"{variance / total:.0%}", advice]
            for name, variance, advice in components
            if variance > 0.05 * total
        ]
    return ["name", "source of uncertainty", "share of the variance", "to narrow it"], rows


def _iter_rate_sections(result: Rates) -> Iterator[Section]:
    first_rows = {row.reaction: row for row in reversed(result) if row.k}
    summary = [
        f"{text}: the barrier is {row.barrier:.4g} ± {row.barrier_uncertainty:.2g} {row.unit}. At "
        f"{row.temperature:g} K, k is {row.k:.3g} {row.k_unit}, from {row.k_lower:.3g} to "
        f"{row.k_upper or np.inf:.3g} ({result.confidence_level:.0%})."
        for text, row in list(reversed(first_rows.items()))[:10]
    ]
    yield Section(
        "Rate coefficients, in the high-pressure limit", summary + _describe_statuses(result)
    )
    panels = [Panel(partial(figures.arrhenius, result, reaction=t), t) for t in result.reactions]
    if panels:
        yield Section(
            "Arrhenius plots, with their intervals", panels=panels[: 2 * _MAX_EXPLAINED_COUNT]
        )
    names = "reaction temperature k_raw k k_lower k_upper k_unit tunnelling status message"
    yield Section("The values", table=_build_table(result, names))


def _iter_comparison_sections(result: Comparison) -> Iterator[Section]:
    data = result.data
    height = len(result.rows)
    pairs = zip(data.properties, result.tolerances, strict=False)
    limits = [f"A good {name} is within {limit}." for name, limit in pairs]
    yield Section(f"{height} methods on {len(data.systems):,} systems", result.verdict)
    yield Section("The figures", limits + result.notes, table=tables.build_comparison_table(result))
    if result.successes:
        overlap = "Only the systems that are good for all count for the joint chance."
        sweep = "Where the curves cross, the choice depends on the tolerance."
        panels = [Panel(partial(figures.success_overlap, result), overlap, height)]
        panels.append(Panel(partial(figures.tolerance_sweep, result), sweep, height))
        yield Section("Good results", panels=panels)
    captions = {
        figures.error_distributions: "Each system's error, with the median and quartiles.",
        figures.sip_matrix: "How often the row's method has the smaller error.",
        figures.ranking_matrix: "Each method's rank in the resamples.",
    }
    for name in data.properties[:_MAX_PROPERTY_COUNT]:
        panels = [
            Panel(partial(f, result, name=name), text, height) for f, text in captions.items()
        ]
        yield Section(f"Errors in {name}", panels=panels)
    if statistics := result.statistics:
        for title, matrix in {
            "SIP of the row's method against the column's": statistics.sip,
            "Mean gain, where the row's method is better": statistics.gain,
            "Mean loss, where the row's method is worse": statistics.loss,
            "Inversion probability of the MUE": (statistics.inversion, None),
        }.items():
            yield Section(title, table=tables.build_pair_table(result, *matrix), is_collapsed=True)


def _make_panel_factory(result: Any, unit: str) -> Callable[..., Panel]:
    return lambda draw, caption, row_count=0: Panel(
        partial(draw, result, unit=unit), caption, row_count
    )


def _describe_accuracy(result: Any, unit: str, confidence_level: float, context: str) -> list[str]:
    data = collect_parity_data(result, unit)
    if not data.names:
        return []
    raw_mae, corrected_mae = np.abs(data.reference - data.raw).mean(), np.abs(data.errors).mean()
    covered_count = int(np.sum(np.abs(data.errors) <= data.half_widths))
    return [
        f"{context}, the mean absolute error goes from {raw_mae:.3g} to {corrected_mae:.3g} "
        f"{unit}, and the {confidence_level:.0%} intervals hold {covered_count:,} of the "
        f"{len(data.names):,} references."
    ]


def _iter_agreement_sections(result: Any, unit: str, confidence_level: float) -> Iterator[Section]:
    data = collect_parity_data(result, unit)
    make_panel = _make_panel_factory(result, unit)
    if len(data.names) < 5:
        return
    draw_coverage = partial(figures.coverage, result, confidence_level=confidence_level)
    panels = [
        make_panel(figures.parity, "Points on the line agree with their references."),
        make_panel(figures.error_densities, "A systematic error shows as a shift from zero."),
        Panel(draw_coverage, "On or above the line, the intervals hold."),
        *[make_panel(figures.error_against_size, "A raw error adds up over the atoms.")]
        * all(data.smiles),
        make_panel(figures.outliers, "The worst rows: check their references and conformers.", 18),
    ]
    yield Section("Agreement with the references", panels=panels)


def _iter_correction_sections(result: Results[Any], field_name: str, key: str) -> Iterator[Section]:
    corrected = [row for row in result if row.corrected is not None]
    caption = "Each correction and its interval" + ", for the first 30 rows" * (len(corrected) > 30)
    panels = [Panel(partial(figures.corrections, result), f"{caption}.", min(len(corrected), 30))]
    for row in [row for row in corrected if getattr(row, field_name)][:_MAX_EXPLAINED_COUNT]:
        caption = f"The terms behind the correction of {getattr(row, key)}."
        panels.append(Panel(partial(figures.terms, row), caption, 12))
    if corrected:
        yield Section("What was corrected", panels=panels)


def _format_value(row: Any, confidence_level: float) -> str:
    decimals = max(1 - int(np.floor(np.log10(max(row.uncertainty, 1e-6)))), 0)
    decimals = decimals if row.uncertainty else 2
    raw = "" if row.raw is None else f", from {row.raw:.{decimals}f} raw"
    corrected, width = (f"{value:.{decimals}f}" for value in (row.corrected, row.uncertainty))
    return f"{corrected} ± {width} {row.unit} ({confidence_level:.0%}){raw}."


def _describe_statuses(result: Results[Any]) -> list[str]:
    counts = Counter(row.status for row in result)
    statuses = [
        status for status in ("estimated", "extrapolated", "suspect", "refused") if counts[status]
    ]
    return [
        f"{status.capitalize()}: {counts[status]:,}. The table says why." for status in statuses
    ]


def _build_table(rows: list[Any], names: str) -> tables.Table:
    columns = [n for n in names.split() if any(getattr(row, n) not in (None, "") for row in rows)]
    return columns, [[getattr(row, name) for name in columns] for row in rows]
