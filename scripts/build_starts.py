"""Add to the packaged geometries from which `dftcal calibrate --run` starts, in PySCF.

    uv run python scripts/build_starts.py

A molecule that the file has is skipped, so an interrupted run resumes. All take about ten minutes.
"""

import json

from dftcal.api.suggest import select_within_budget
from dftcal.engines.jobs import optimise_geometry
from dftcal.engines.kohn_sham import KohnSham
from dftcal.engines.starts import STARTS_FILE, STARTS_LEVEL, find_stored_geometry
from dftcal.engines.xtb import Xtb
from scripts.build_common_gases import find_lowest_conformer

# The elements besides C, H, N and O. A molecule of any other choice starts from GFN2-xTB's minimum.
EXTRA_ELEMENTS = ("F S Cl", "", "S", "F", "Cl")


def main() -> None:
    """Optimise what is missing."""
    STARTS_FILE.touch()
    selections = (
        select_within_budget({*"CHNO", *elements.split()}, None, None)
        for elements in EXTRA_ELEMENTS
    )
    guide_engine = Xtb()
    engine = KohnSham(STARTS_LEVEL)
    optimised_names = set()
    for candidate in (candidate for selection in selections for candidate in selection):
        if candidate.name in optimised_names or find_stored_geometry(candidate.species):
            continue
        job = find_lowest_conformer(candidate.species)
        for _ in range(2):  # each ends on a step that is only predicted
            job = optimise_geometry(engine, job, guide_engine, hessian=False)
        row = {"smiles": candidate.species.smiles, "multiplicity": job.multiplicity}
        row |= {"numbers": job.numbers, "positions_angstrom": job.positions.round(5).tolist()}
        with STARTS_FILE.open("a", encoding="utf-8") as file:
            print(json.dumps(row, separators=(",", ":")), file=file)
        optimised_names.add(candidate.name)
        print(candidate.name)


if __name__ == "__main__":
    main()
