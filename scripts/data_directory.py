"""Where the reference data and real outputs are. The scripts, benchmarks and tests share this."""

import csv
import os
import sys
from pathlib import Path

MANIFEST = Path(__file__).parent / "origins" / "manifest.csv"


def get_data_directory() -> Path:
    """Return the parent directory of ``data/``, ``outputs/`` and ``cases/``. It may not exist yet.

    That is ``DFTCAL_DATA`` if it is set, and otherwise ``reference-data/`` in the checkout.
    """
    default = Path(__file__).parents[1] / "reference-data"
    return Path(os.environ.get("DFTCAL_DATA") or default).expanduser().resolve()


def describe_missing_data(name: str = "") -> str | None:
    """Return an error message if the path `name` is incomplete. By default, check every file."""
    directory = get_data_directory()
    with MANIFEST.open(encoding="utf-8", newline="") as stream:
        files = [row["file"] for row in csv.DictReader(stream)]
    fetchable_files = [file for file in files if Path(file).is_relative_to(name)]
    if missing_files := [file for file in fetchable_files if not (directory / file).exists()]:
        missing = missing_files[0] if directory.is_dir() else "The reference data"
        return (
            f"{missing} is not in {directory}. Get it with `uv run python scripts/fetch_data.py`, "
            "or set DFTCAL_DATA to a directory with it."
        )
    if not (directory / name).exists():
        return (
            f"{name} is not in {directory}, and scripts/fetch_data.py cannot make it. "
            'See "What cannot be rebuilt" in docs/data.md.'
        )
    return None


def require_data_path(name: str) -> Path:
    """Return the path of a data file or directory, such as ``outputs``, or exit if missing."""
    if reason := describe_missing_data(name):
        sys.exit(reason)
    return get_data_directory() / name


def require_tables_directory(*required_names: str) -> Path:
    """Return the directory ``data/``, or exit if it lacks one of `required_names`."""
    for name in required_names:
        require_data_path(f"data/{name}")
    return get_data_directory() / "data"
