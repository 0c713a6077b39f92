"""``dftcal rate``."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dftcal
from dftcal.cli import options
from dftcal.cli.causes import format_causes
from dftcal.cli.files import check_outputs
from dftcal.cli.output import (
    OutputRecord,
    format_budget,
    format_columns,
    report_and_exit,
    sanitize_lines,
    write_records,
    write_text,
)
from dftcal.core.errors import InputError
from dftcal.core.generated import write_generated_files

if TYPE_CHECKING:
    from dftcal.api.rate import Rates

_LOG = logging.getLogger(__name__)


def rate(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[EQUATION] INPUT...",
            help="As 'CH4 + OH -> CH3 + H2O', or a file of such; then outputs or directories. With "
            "no equation, every reaction that the inputs hold.",
        ),
    ],
    temperature: Annotated[
        list[str] | None, typer.Option(metavar="K,...", help="By default five, from 300 to 2,000.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="cantera|chemkin|rmg", help="Write a mechanism, and no table."),
    ] = None,
    names: options.Names = None,
    model: options.Models = None,
    prefer_experiment: options.PreferExperiment = True,
    unit: options.Unit = "kJ/mol",
    confidence: options.Confidence = 0.95,
    explain: options.ExplainIntervals = False,
    output_format: options.OutputFormat = None,
    output: options.Output = None,
    report: options.Report = None,
) -> None:
    """Give rate coefficients with intervals, from the saddle points among your jobs."""
    equations, inputs = (None, words) if _is_input(words[0]) else (words[0], words[1:])
    if not inputs:
        raise InputError(
            f"'{words[0]}' is no output or directory. Give the jobs after the equation."
        )
    is_directory = (to or "").casefold() == "rmg"
    if is_directory and output is None:
        raise InputError("RMG takes three files. Name their directory with -o.")
    check_outputs(
        [None if is_directory else output, report],
        [*words, *(model or []), *(names or [])],
    )
    keyword_arguments = {"temperature": _parse_temperatures(temperature)} if temperature else {}
    result = dftcal.rate(
        equations,
        list(map(Path, inputs)),
        model,
        prefer_experiment=prefer_experiment,
        unit=unit,
        confidence_level=confidence,
        explain=explain,
        **keyword_arguments,
    )
    rows = result.to_records()
    if to is None:
        write_records(rows, output_format, output, lambda records: _format_table(records, result))
    else:
        _write_mechanism(result.files(to, names), output)
    if report:
        dftcal.report(result, report)
    report_and_exit(rows)


def _is_input(path: str) -> bool:
    from dftcal.readers.outputs import find_reader

    return os.path.isdir(path) or (os.path.isfile(path) and bool(find_reader(Path(path))))  # noqa: PTH112, PTH113


def _parse_temperatures(texts: list[str]) -> list[float]:
    try:
        return [float(word) for text in texts for word in text.replace(",", " ").split()]
    except ValueError as error:
        raise InputError("Write the temperatures as in: --temperature 300,1000") from error


def _write_mechanism(files: dict[str, str], output: Path | None) -> None:
    if len(files) == 1 or output is None:
        write_text(files.values(), output)
        return
    write_generated_files({output / name: text for name, text in files.items()})
    _LOG.info("Wrote %s in %s.", ", ".join(files), output)


def _format_table(records: list[OutputRecord], result: "Rates") -> str:
    parts = []
    for text in dict.fromkeys(record["reaction"] for record in records):
        reaction_records = [record for record in records if record["reaction"] == text]
        if (first := reaction_records[0])["k_unit"] == "":
            parts.append(sanitize_lines(f"{text}: refused"))
            continue
        raw = "" if first["barrier_raw"] is None else f"; raw {first['barrier_raw']:.4g}"
        keys, fit = ("k_raw", "k", "k_lower", "k_upper", "tunnelling"), result.fits[text]
        rows = (
            [f"{r['temperature']:g}", *(r[key] and f"{r[key]:.3g}" for key in keys)]
            for r in reaction_records
        )
        terms = " + ".join(f"{a:.3g} T^{n:.2f} exp({-e:.2f}/RT)" for a, n, e in fit.terms)
        parts.append(
            sanitize_lines(
                f"{text}: {first['status']}",
                f"Barrier at 0 K: {first['barrier']:.4g} ± {first['barrier_uncertainty']:.2g} "
                f"{first['unit']}{raw}. k in {first['k_unit']}:",
                "",
            )
            + format_columns(["K", "raw", "k", "lower", "upper", "tunnelling"], rows)
            + f"\nk = {terms}\nwith RT in kJ/mol, within {fit.error:.1%} "
            + f"from {fit.lowest:g} to {fit.highest:g} K\n"
        )
        parts += [
            f"At {record['temperature']:g} K:\n{format_budget(components, 'ln k', 2)}"
            for record in reaction_records
            if (components := record.get("uncertainty_budget"))
        ]
    return "\n".join(parts) + format_causes(
        list({r["reaction"]: r for r in records}.values()), "reaction"
    )
