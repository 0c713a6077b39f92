"""``dftcal calibrate``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.causes import format_causes
from dftcal.cli.files import check_outputs, get_model_name
from dftcal.cli.output import OutputRecord, format_record_table, report_and_exit, write_records
from dftcal.core.errors import InputError
from dftcal.core.units import KJ_PER_MOL

_LOG = logging.getLogger(__name__)


def calibrate(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="INPUT...", help="Outputs, directories or tables."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, in your data directory."),
    ] = None,
    references: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Your own values: smiles and reference.")
    ] = None,
    calculated: options.Calculated = "calculated",
    input_unit: options.InputUnit = None,
    where: options.Where = None,
    quantity: options.Quantity = None,
    level: options.TableLevel = None,
    like: Annotated[
        Path | None, typer.Option(metavar="JOB", help="With --run: an output, or a directory.")
    ] = None,
    run: Annotated[bool, typer.Option("--run", help="Run the suggested jobs in PySCF.")] = False,
    elements: options.Elements = None,
    n: Annotated[
        int | None, typer.Option("-n", metavar="N", min=1, help="With --run: so many molecules.")
    ] = None,
    max_heavy_atoms: options.MaxHeavyAtoms = None,
    records: options.Records = Path("dftcal-jobs"),
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    unit: options.Unit = "kJ/mol",
    output_format: options.OutputFormat = None,
    report: options.Report = None,
) -> None:
    """Learn a new level of theory from about twenty jobs, borrowing from the known levels."""
    arguments = options.select_library_arguments(locals(), "run")
    if run != bool(like):
        raise InputError(
            "--like and --run go together. To write inputs instead, use `dftcal suggest --like`."
        )
    check_outputs([output, report], [*(inputs or []), references, like])
    arguments.update(
        inputs=inputs or None,
        where=options.parse_conditions(where),
        name=get_model_name(output) or "calibration",
    )
    result = dftcal.calibrate(**arguments)
    saved_path = dftcal.save_model(result.correction, output)
    rows, metadata = result.rows.to_records(), result.correction.card
    write_records(rows, output_format, None, _format_table)
    if report:
        dftcal.report(result, report)
    _LOG.info(
        "Calibrated %s on the %s of %d molecules.",
        metadata.level or "the level",
        metadata.recipe.quantity.replace("-", " "),
        metadata.training.species,
    )
    if (error := metadata.validation[0].mae) is not None:
        error, unit = error / KJ_PER_MOL[rows[0]["unit"]], rows[0]["unit"]
        _LOG.info(
            "Each predicted from the others, their mean absolute error is %.2g %s.", error, unit
        )
    for symbol, count in result.needed.items():
        _LOG.warning(
            "%s needs %d more molecules: `dftcal suggest --have` says which.", symbol, count
        )
    _LOG.info("Saved %s", saved_path)
    if output is None:
        _LOG.info(_describe_use(result.correction, get_model_name(saved_path)))
    report_and_exit(rows)


def _describe_use(correction: "dftcal.Correction", name: str | None) -> str:
    """Describe when later commands use a calibration saved under `name`."""
    from dftcal.model.matching import find_default_correction

    if correction.level is None:
        return f"Use it with --model {name}, until you delete that file."
    default = find_default_correction(correction.level) if correction.recipe.job_quantity else None
    if default and not default.kept_in:
        return (
            f"The bundled {default.name} has narrower intervals, and stays the default. Yours "
            f"serves the elements that it lacks, or any species with --model {name}."
        )
    return "Later commands use it at this level, until you delete that file."


def _format_table(records: list[OutputRecord]) -> str:
    names = ["name", "smiles", "raw", "reference", "source", "predicted", "uncertainty", "status"]
    unit = records[0]["unit"]
    text = f"ΔfH(298.15 K) in {unit}; each is predicted from the others, with its 95% interval\n\n"
    return (
        text
        + format_record_table(records, names, unit, {"uncertainty": "±"})
        + format_causes(records)
    )
