"""Get the reference tables and public outputs from their own repositories, and check each.

    uv run python -m scripts.fetch_data

They go to reference-data/, or to the directory that DFTCAL_DATA names. An existing file is only
checked, so an interrupted run resumes. docs/data.md describes the files.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rdkit import rdBase

from scripts.data_directory import get_data_directory
from scripts.origins.manifest import MANIFEST, fetch_entries, read_manifest
from scripts.origins.repositories import LocalClones, RemoteRepositories


def main() -> None:
    """Get each file that is missing, and exit with 1 if any cannot be fetched."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "only", nargs="*", help="files or directories, such as data/rmg; by default all"
    )
    parser.add_argument(
        "--clones", type=Path, help="read local clones in CLONES/OWNER/NAME, not the network"
    )
    arguments = parser.parse_args()
    entries = read_manifest(MANIFEST)
    for name in arguments.only:
        if not any(Path(entry.file).is_relative_to(name) for entry in entries):
            parser.error(f"'{name}' is no file or directory of {MANIFEST}.")
    requested = arguments.only or [""]
    entries = [entry for entry in entries if any(map(Path(entry.file).is_relative_to, requested))]
    # The downloads hold the test split too, so they are deleted.
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory, rdBase.BlockLogs():
        repositories = (
            LocalClones(arguments.clones)
            if arguments.clones
            else RemoteRepositories(Path(temporary_directory))
        )
        errors = fetch_entries(entries, repositories, get_data_directory())
    print(f"{len(entries) - len(errors)} of {len(entries)} files are in {get_data_directory()}.")
    if errors:
        sys.exit("\n".join(f"{file}: {error}" for file, error in errors.items()))


if __name__ == "__main__":
    main()
