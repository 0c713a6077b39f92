"""``dftcal compare``."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.causes import format_causes
from dftcal.cli.files import check_outputs
from dftcal.cli.output import (
    OutputRecord,
    format_columns,
    format_record_table,
    sanitize_lines,
    write_records,
)
from dftcal.core.errors import InputError

if TYPE_CHECKING:
    from dftcal.api.compare import Comparison

_LOG = logging.getLogger(__name__)
_REFERENCE_SETS_NOTE = (
    "Levels are ranked only against others whose errors were measured on the same references: "
    "noisier references make every level look worse."
)


def compare(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="TABLE...", help="One long table, or a wide one for each property."),
    ],
    tolerance: Annotated[
        list[str] | None,
        typer.Option(metavar="PROPERTY=VALUE", help="Such as 0.03, 2% or 3pm; once for each."),
    ] = None,
    given: Annotated[
        list[str] | None, typer.Option(metavar="PROPERTY", help="One that is known to be good.")
    ] = None,
    where: options.Where = None,
    corrected: Annotated[
        bool, typer.Option("--corrected", help="Judge after Pernot's linear correction.")
    ] = False,
    in_sample: Annotated[
        bool, typer.Option("--in-sample", help="Fit that on all the systems, as the paper does.")
    ] = False,
    for_molecules: Annotated[
        bool,
        typer.Option(
            "--for", help="Rank the bundled levels for these SMILES or equations instead."
        ),
    ] = False,
    input_unit: options.InputUnit = None,
    unit: Annotated[str, typer.Option("--unit", metavar="UNIT", help="With --for.")] = "kJ/mol",
    resamples: Annotated[int, typer.Option(metavar="N", help="Of the bootstrap.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the bootstrap.")] = 0,
    confidence: options.Confidence = 0.95,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
    report: options.Report = None,
) -> None:
    """Say which method to choose, for one property or for several at once."""
    check_outputs([output, report], inputs)
    parts = [text.rpartition("=") for text in tolerance or ()]
    tolerances = {name.strip(): value for name, _, value in parts}
    if len(tolerances) < len(parts) or (for_molecules and len(parts) > 1):
        raise InputError("A property has two tolerances. Give one.")
    if for_molecules:
        if given or where or report:
            raise InputError("--given, --where and --report are for tables. Leave them out.")
        limit = next(iter(tolerances.values()), "1 kcal/mol")
        rows = dftcal.rank_levels(inputs, limit, unit=unit, seed=seed).to_records()
        write_records(rows, output_format, output, partial(_format_level_ranking, limit))
        _LOG.info(_REFERENCE_SETS_NOTE)
        raise typer.Exit(0 if any(row["rank"] for row in rows) else 2)
    result = dftcal.compare(
        [Path(text) for text in inputs],
        tolerances,
        given=given or (),
        where=options.parse_conditions(where),
        corrected=corrected,
        in_sample=in_sample,
        input_unit=input_unit,
        resamples=resamples,
        seed=seed,
        confidence_level=confidence,
    )
    if not write_records(
        result.rows, output_format, output, partial(_format_comparison, result, confidence)
    ):
        _LOG.info("%s", sanitize_lines(*result.verdict, *result.notes).rstrip())
    if report:
        dftcal.report(result, report)
    for fault in result.data.faults[:20]:
        _LOG.warning("%s", sanitize_lines(fault).rstrip())
    raise typer.Exit(1 if result.data.faults else 0)


def _format_comparison(result: "Comparison", confidence: float, _: list[OutputRecord]) -> str:
    from dftcal.reports.tables import build_comparison_table, build_pair_table

    title = f"On {len(result.data.systems)} systems"
    if result.tolerances:
        pairs = zip(result.data.properties, result.tolerances, strict=True)
        limits = ", ".join(f"{name} {limit}" for name, limit in pairs)
        title += f", with {confidence * 100:g}% intervals. Tolerances: {limits}"
    parts = [
        sanitize_lines(*result.verdict),
        sanitize_lines(title),
        format_columns(*build_comparison_table(result)),
    ]
    if result.statistics and len(result.rows) > 1:
        parts += ["SIP: how often the row's method has a smaller error than the column's\n"]
        parts += [format_columns(*build_pair_table(result, result.statistics.sip.value))]
    return "\n".join([*parts, sanitize_lines(*result.notes)]).rstrip() + "\n"


def _format_level_ranking(limit: str, records: list[OutputRecord]) -> str:
    unit = records[0]["unit"]
    text = sanitize_lines(f"The chance of being within {limit} of experiment, after correction")
    names = ["rank", "method", "level", "p_all", "p_mean", "uncertainty", "serves", "status"]
    for references in dict.fromkeys(record["references"] for record in records):
        if rows := [row for row in records if row["references"] == references and row["rank"]]:
            text += f"\nMeasured against {references}: choose {rows[0]['method']}\n\n"
            text += format_record_table(rows, names, unit, {"uncertainty": f"± ({unit})"})
    return text + format_causes(records, "method")
