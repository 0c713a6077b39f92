"""``dftcal suggest``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.files import check_outputs
from dftcal.cli.output import OutputRecord, format_record_table, write_records

_LOG = logging.getLogger(__name__)
_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".txt", ".xlsx", ".xls")


def suggest(
    more: Annotated[list[Path] | None, typer.Argument(hidden=True)] = None,
    elements: options.Elements = None,
    n: options.Count = 20,
    target: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The molecules that you want corrected.")
    ] = None,
    have: Annotated[
        list[Path] | None, typer.Option(metavar="INPUT...", help="The jobs that you have run.")
    ] = None,
    pool: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="The molecules to choose among.")
    ] = None,
    max_heavy_atoms: options.MaxHeavyAtoms = None,
    like: Annotated[
        Path | None,
        typer.Option(metavar="JOB", help="A VASP, Gaussian or ORCA job or input, to copy from."),
    ] = None,
    unit: options.Unit = "kJ/mol",
    output_format: options.OutputFormat = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIRECTORY|FILE",
            help="Write the inputs into this directory, or the list into this .csv or .json file.",
        ),
    ] = None,
) -> None:
    """Choose the jobs that best calibrate a new level of theory, and write their inputs."""
    arguments = options.select_library_arguments(locals(), "more", "have")
    if more and not have:
        raise typer.BadParameter(f"{more[0]} needs an option: --have, --target, --pool or --like.")
    jobs = [*(have or []), *(more or [])]
    table = output if output and output.suffix.casefold() in _TABLE_SUFFIXES else None
    check_outputs([table], [*jobs, target, pool, like])
    rows = dftcal.suggest(**arguments, have=jobs or None, folder=None if table else output)
    write_records(rows.to_records(), output_format, table, _format_table)
    if (error := rows[-1].expected_error) is None:
        _LOG.warning("These molecules leave element offsets undetermined. Request more with -n.")
    else:
        _LOG.info("With these, expect a mean absolute error of about %.2g %s.", error, rows[0].unit)
    if output and not table:
        _LOG.info("Run the jobs in %s, then: dftcal calibrate %s -o mine.json", output, output)


def _format_table(records: list[OutputRecord]) -> str:
    names = ["name", "smiles", "multiplicity", "reference", "source", "expected_error"]
    unit = records[0]["unit"]
    text = f"Measured ΔfH, and the error to expect after each molecule, in {unit}\n\n"
    return text + format_record_table(records, names, unit, {"expected_error": "expected error"})
