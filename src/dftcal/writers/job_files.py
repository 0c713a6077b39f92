"""Writing the inputs of the suggested jobs."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dftcal.core.calculation import Calculation
from dftcal.core.errors import EngineError
from dftcal.core.files import write_atomically
from dftcal.core.generated import create_directory
from dftcal.core.species import Species
from dftcal.engines import jobs
from dftcal.engines.conformers import find_low_conformers
from dftcal.engines.xtb import Xtb
from dftcal.fragments.smiles import to_explicit_molecule
from dftcal.thermo.measured import MeasuredSpecies
from dftcal.writers.templates.base import Template, format_coordinates

_LOG = logging.getLogger(__name__)


def write_jobs(
    molecules: Sequence[MeasuredSpecies], template: Template | None, output_directory: Path
) -> list[Path]:
    """Write each molecule's input, and return its file or directory. Nothing there is replaced."""
    template = template or _ExtendedXyz()
    paths: list[Path] = []
    names: set[str] = set()
    for molecule in molecules:
        name = re.sub(r"[^a-z0-9]+", "_", molecule.name.casefold()).strip("_")[:40] or "molecule"
        if molecule.name == molecule.species.smiles or name in names:
            name = f"{molecule.species.formula}_{len(names) + 1}"
        names.add(name)
        files = template.render_files(name, build_initial_geometry(molecule.species))
        paths.append(output_directory / Path(next(iter(files))).parts[0])
        if os.path.lexists(paths[-1]):
            _LOG.warning("%s is there already, and is left as it is.", paths[-1])
            continue
        for relative_path, text in files.items():
            create_directory((output_directory / relative_path).parent)
            write_atomically(output_directory / relative_path, text.encode())
    for note in template.list_notes(
        {symbol for molecule in molecules for symbol in molecule.species.composition}
    ):
        _LOG.warning(note)
    return paths


def build_initial_geometry(species: Species) -> Calculation:
    """Return the lowest conformer at GFN2-xTB or, without that, by a force field."""
    with suppress(EngineError):
        engine = Xtb()
        with engine.limit_threads():
            return jobs.search_conformers(engine, species, 0)
    molecule = to_explicit_molecule(species)
    numbers = tuple(atom.GetAtomicNum() for atom in molecule.GetAtoms())
    positions = find_low_conformers(molecule, 0)[0]
    return Calculation("", None, numbers, positions, species.charge, species.multiplicity)


class _ExtendedXyz(Template):
    def render_files(self, name: str, molecule: Calculation) -> dict[str, str]:
        """Return the geometry, with initial moments that sum to the spin."""
        lines = format_coordinates(molecule).splitlines()
        moment = (molecule.multiplicity - 1) / len(lines)
        comment = (
            "Properties=species:S:1:pos:R:3:initial_magmoms:R:1 "
            f'name="{name}" charge={molecule.charge} multiplicity={molecule.multiplicity}'
        )
        rows = "".join(f"{line} {moment:9.6f}\n" for line in lines)
        return {f"{name}.xyz": f"{len(lines)}\n{comment}\n{rows}"}
