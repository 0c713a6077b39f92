"""GFN-xTB through tblite (Bannwarth, Ehlert and Grimme, J. Chem. Theory Comput. 15, 1652, 2019)."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dftcal.core.calculation import Floats
from dftcal.core.errors import EngineError, NoResultError
from dftcal.core.level import Level
from dftcal.core.optional import require_packages
from dftcal.engines.base import Engine, Surface, System

GFN2 = Level("GFN2-xTB")
LEVELS = (GFN2, Level("GFN1-xTB"))
# At tblite's default of 1, the noise in a restarted gradient shows in the lowest frequencies.
_ACCURACY = 0.1


@dataclass
class Xtb(Engine):
    """A tight-binding method."""

    level: Level = GFN2
    program = "tblite"

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise EngineError(f"tblite runs GFN2-xTB and GFN1-xTB as they are, not {self.level}.")
        require_packages(str(self.level), "xtb", "tblite")

    def create_surface(self, system: System) -> Surface:
        """Return the energy surface of a molecule."""
        return _XtbSurface(self.level.method, system)

    def limit_threads(self) -> AbstractContextManager[object]:
        """Limit to one thread: more are slower on a small molecule, and change the last digits."""
        import_module("tblite.interface")  # only a library that is loaded can be limited
        return threadpool_limits(1)


class _XtbSurface(Surface):
    def __init__(self, method: str, system: System) -> None:
        self._method, self._system = method, system
        self._calculator: Any = None
        self._previous: Any = None

    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        from tblite.exceptions import TBLiteRuntimeError, TBLiteValueError
        from tblite.interface import Calculator

        system = self._system
        try:
            if self._calculator is None:
                self._calculator = Calculator(
                    self._method,
                    np.array(system.numbers),
                    positions,
                    system.charge,
                    system.multiplicity - 1,
                    logger=lambda _: None,
                )
                self._calculator.set("verbosity", 0)
                self._calculator.set("accuracy", _ACCURACY)
            self._calculator.update(positions)
            self._previous = self._calculator.singlepoint(self._previous)
        except (TBLiteRuntimeError, TBLiteValueError) as error:
            self._previous = None
            raise NoResultError(
                f"tblite failed ({error}). Check the structure, charge and multiplicity."
            ) from error
        return float(self._previous.get("energy")), self._previous.get("gradient")
