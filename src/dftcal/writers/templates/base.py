"""The interface of every program's template."""

from abc import ABC, abstractmethod

from dftcal.core.calculation import Calculation
from dftcal.core.elements import SYMBOLS

SOLVENT_NOTE = "The solvent is left out, since the references are gases."
SINGLE_POINT_NOTE = (
    "The method has no analytic gradient, so the inputs are single points at approximate "
    "geometries. To match your own jobs, optimise the molecules as you do yours, and use those "
    "geometries."
)


class Template(ABC):
    """The settings of one job, without those specific to its molecule or task."""

    #: Whether the program takes neutral molecules only.
    is_periodic = False

    @abstractmethod
    def render_files(self, name: str, molecule: Calculation) -> dict[str, str]:
        """Return the text of each input file by its relative path; `name` is already sanitised."""

    def list_notes(self, elements: set[str]) -> list[str]:
        """Return what a user must do or know before running molecules of these elements."""
        return []


def format_coordinates(molecule: Calculation) -> str:
    """Return one line for each atom, with its symbol and position in Å."""
    rows = zip(molecule.numbers, molecule.positions, strict=True)
    return "".join(f"{SYMBOLS[n]:2} {x:z12.6f} {y:z12.6f} {z:z12.6f}\n" for n, (x, y, z) in rows)
