"""``dftcal models``."""

from pathlib import Path

import dftcal
from dftcal.cli import options
from dftcal.cli.files import check_outputs
from dftcal.cli.output import OutputRecord, format_columns, get_decimal_count, write_records


def models(
    unit: options.Unit = "kJ/mol",
    output_format: options.OutputFormat = None,
    output: options.Output = None,
) -> None:
    """List your calibrations and the bundled ones, with their levels, elements and errors."""
    check_outputs([output], [])
    write_records(dftcal.models(unit).to_records(), output_format, output, _format_table)


def _format_table(records: list[OutputRecord]) -> str:
    unit = records[0]["unit"]
    text = f"Cross-validated mean absolute errors in {unit}, and coverage of the 95% intervals\n"
    text += "In tables, rmg-* take Arkane's ΔfH, and ppe1694-* ΔfH by the atomization route.\n"
    text += "A calibration has no Petersson figure, and is scored on its own hard molecules.\n"
    groups: dict[str, list[list[object]]] = {}
    for record in records:
        title_prefix = (
            f"Yours, saved in {Path(record['file']).parent}, for" if record.get("file") else "For"
        )
        row = [
            record["name"],
            record["level"],
            record["mae"],
            record["petersson_mae"],
            f"{record['coverage']:.0%}",
        ]
        groups.setdefault(
            f"{title_prefix} {record['serves']}; elements {record['elements']}", []
        ).append(row)
    for title, rows in groups.items():
        text += f"\n{title}\n\n"
        text += format_columns(
            ["name", "level", "MAE", "Petersson", "coverage"], rows, get_decimal_count(unit), [1]
        )
    return text
