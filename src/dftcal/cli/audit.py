"""``dftcal audit``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.causes import format_causes
from dftcal.cli.files import check_outputs
from dftcal.cli.output import (
    OutputRecord,
    format_columns,
    get_decimal_count,
    report_and_exit,
    sanitize_lines,
    write_records,
)
from dftcal.core.errors import InputError

_LOG = logging.getLogger(__name__)
_MAX_LISTED_REACTIONS = 10
_SYMBOLS = {"enthalpy": "H", "entropy": "S", "heat_capacity": "Cp", "polynomials": "refit"}


def audit(
    mechanism: Annotated[
        Path, typer.Argument(metavar="MECHANISM", help="A Cantera or Chemkin file, or RMG library.")
    ],
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT...]", help="Your own outputs or directories."),
    ] = None,
    structures: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="RMG's species dictionary, or names and SMILES."),
    ] = None,
    thermo: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Chemkin mechanism's thermo file.")
    ] = None,
    update: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the patched mechanism here.")
    ] = None,
    species: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --update, replace just this; may be repeated."),
    ] = None,
    model: options.Models = None,
    records: options.Records = Path("dftcal-jobs"),
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="The number of jobs to run at once.")
    ] = None,
    unit: options.Unit = "kJ/mol",
    confidence_level: options.Confidence = 0.95,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
) -> None:
    """Check a mechanism's thermochemistry against measurements and our values, and repair it."""
    arguments = options.select_library_arguments(locals(), "update", "species")
    if species and not update:
        raise InputError("--species says what --update replaces. Name the new file with --update.")
    check_outputs(
        [output, update], [mechanism, structures, thermo, *(inputs or []), *(model or [])]
    )
    arguments.update(inputs=inputs or None)
    result = dftcal.audit(**arguments)
    replaced: list[str] = []
    reactions: list[tuple[str, float]] = []
    if update:
        species_names = {row.name for row in result}  # a name may hold a comma
        names = [
            n
            for text in species or ()
            for n in ([text] if text in species_names else text.split(","))
        ]
        replaced, reactions = result.update(update, names)
    rows = result.to_records()
    write_records(rows, output_format, output, _format_table)
    if update:
        _LOG.info("Wrote %s, with %s replaced.", update, ", ".join(replaced) or "no species")
        for equation, ratio in reactions[:_MAX_LISTED_REACTIONS]:
            _LOG.info("K(1,000 K) is %.3g times what it was: %s", ratio, equation)
    report_and_exit(rows)


def _format_table(records: list[OutputRecord]) -> str:
    unit, rows = records[0]["unit"], []
    for record in records:
        rows.append([record["name"], record["status"]])
        for name in ("enthalpy", "entropy", "heat_capacity"):
            reference = record[name]
            half_width = None if reference is None else record[f"{name}_upper"] - reference
            rows[-1] += [record[f"{name}_mechanism"], reference, half_width]
        rows[-1].append(" ".join(_SYMBOLS[q] for q in record["updated"].split(", ") if q))
    header = ["name", "status", *(w for s in ("H", "S", "Cp") for w in (s, "ours", "±"))]
    header.append("updated")
    text = f"The mechanism's ΔfH(298.15 K) in {unit}, and S and Cp in J/(mol K), beside ours\n\n"
    text += format_columns(header, rows, get_decimal_count(unit) - 1, truncatable=[0])
    suspects = [record for record in records if record["status"] == "suspect"]
    text += "\n" * bool(suspects) + sanitize_lines(
        *(f"{r['name']}: {r['message']}" for r in suspects)
    )
    return text + format_causes([record for record in records if record["status"] != "suspect"])
