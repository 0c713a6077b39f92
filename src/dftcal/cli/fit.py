"""``dftcal fit``."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.files import check_outputs, get_model_name
from dftcal.cli.output import (
    OutputRecord,
    format_columns,
    get_decimal_count,
    sanitize_lines,
    write_records,
)
from dftcal.core.units import KJ_PER_MOL, get_conversion_factor, normalize_unit, parse_unit

if TYPE_CHECKING:
    from dftcal.api.fit_result import FitResult

_LOG = logging.getLogger(__name__)
_LASSO_OPTION = partial(typer.Option, rich_help_panel="For --method lasso")
_NEURAL_OPTION = partial(typer.Option, rich_help_panel="For --method neural or linear")
_PAPER_RESAMPLES = 1000


def fit(
    table: Annotated[Path, typer.Argument(help="A table with smiles, reference and calculated.")],
    output: options.ModelOutput = None,
    method: Annotated[
        str,
        typer.Option(help="fragments, lasso, neural, melius, petersson, elements, linear or all."),
    ] = "fragments",
    calculated: options.Calculated = "calculated",
    reference: Annotated[
        str, typer.Option(metavar="COLUMN", help="The table's column of references.")
    ] = "reference",
    where: options.Where = None,
    input_unit: options.InputUnit = None,
    quantity: options.Quantity = None,
    level: options.TableLevel = None,
    unit: options.AnyUnit = None,
    output_format: options.OutputFormat = None,
    report: options.Report = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the folds.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Fits to run at once; by default, up to four.")
    ] = None,
    max_bonds: Annotated[int, _LASSO_OPTION(min=0, max=6, help="The largest subgraphs.")] = 4,
    sparsest: Annotated[
        bool, _LASSO_OPTION("--sparsest", help="The sparsest model within one standard error.")
    ] = False,
    resamples: Annotated[
        int | None,
        _LASSO_OPTION(metavar="N", help="Run the paper's protocol; with --report, 1,000."),
    ] = None,
    threshold: Annotated[
        float | None, _LASSO_OPTION(help="A small error, in --unit; by default 2 kcal/mol.")
    ] = None,
    scheduler: Annotated[
        str | None, _LASSO_OPTION(metavar="ADDRESS", help="Resample on this Dask cluster.")
    ] = None,
    descriptors: Annotated[
        list[str] | None,
        _NEURAL_OPTION(
            "--descriptor",
            metavar="COLUMN",
            help="An input; by default atoms, zpe and double_bonds.",
        ),
    ] = None,
    hidden: Annotated[
        int | None,
        _NEURAL_OPTION(metavar="N", help="The hidden neurons; by default the best of 2 to 10."),
    ] = None,
    property_name: Annotated[
        str | None, _NEURAL_OPTION("--property", metavar="NAME", help="What is corrected.")
    ] = None,
    records: options.Records = Path("dftcal-jobs"),
) -> None:
    """Fit a correction to a table, and print its cross-validated error beside the baselines'."""
    arguments = options.select_library_arguments(locals(), "unit", "threshold")
    check_outputs([output, report], [table])
    energy_unit = (
        "kJ/mol" if method.casefold() in ("neural", "linear") else parse_unit(unit or "kJ/mol")
    )
    if threshold is not None:
        arguments["threshold"] = threshold * KJ_PER_MOL[energy_unit]
    if resamples is None:
        uses_protocol = method.casefold() == "lasso" and (report or scheduler)
        arguments["resamples"] = _PAPER_RESAMPLES if uses_protocol else 0
    _LOG.info("Fitting and cross-validating %s", table)
    arguments.update(where=options.parse_conditions(where), name=get_model_name(output))
    result = dftcal.fit(**arguments)
    if output:
        dftcal.save_model(result.correction, output)
    unit = normalize_unit(unit or result.correction.card.unit)
    write_records(
        _build_score_records(result, unit),
        output_format,
        None,
        partial(_format_result, result, unit),
    )
    if report:
        dftcal.report(result, report, unit=unit)
    refused = [row for row in result.skipped if not row.is_skipped]
    for row in refused:
        _LOG.warning("Left out %s: %s", row.origin, row.fault)
    if empty_rows := [row for row in result.skipped if row.is_skipped]:
        _LOG.info(
            "Left out %d rows with a missing value; the first is %s",
            len(empty_rows),
            empty_rows[0].origin,
        )
    saved_message = f"Saved {output}, by the method {result.scores[0].method}"
    _LOG.info(saved_message if output else "Nothing was saved: pass -o FILE to keep the model.")
    raise typer.Exit(1 if refused else 0)


def _build_score_records(result: "FitResult", unit: str) -> list[OutputRecord]:
    factor = get_conversion_factor(result.correction.card.unit, unit)
    energy_fields = ("mae", "rmse", "max_error", "median_half_width")
    rows = [{name: getattr(s, name) for name in s.__struct_fields__} for s in result.scores]
    return [
        row | {n: row[n] and row[n] * factor for n in energy_fields} | {"unit": unit}
        for row in rows
    ]


def _format_result(result: "FitResult", unit: str, _: list[OutputRecord]) -> str:
    from dftcal.published.network.study import NetworkStudy
    from dftcal.reports.summaries import describe_fit
    from dftcal.reports.tables import build_network_table, build_score_table

    model_score, factor = result.scores[0], get_conversion_factor(result.correction.card.unit, unit)
    refusal_note = f" ({model_score.refused} refused for elements that their training folds lack)"
    title = f"Cross-validated errors in {unit}, on {model_score.rows} rows"
    title += refusal_note * bool(model_score.refused)
    parts = [
        sanitize_lines(title),
        format_columns(*build_score_table(result.scores, factor), get_decimal_count(unit)),
        sanitize_lines(*describe_fit(result, unit)),
    ]
    if isinstance(result.study, NetworkStudy):
        parts.append(format_columns(*build_network_table(result.study)))
    return "\n".join(filter(None, parts))
