"""Any ASE calculator as an engine."""

from typing import Any

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import EngineError
from dftcal.core.level import Level
from dftcal.core.units import BOHR
from dftcal.engines.ase_state import ElectronicState
from dftcal.engines.base import Engine, Surface, System
from dftcal.readers.ase.atoms import get_calculator_parameters, uses_plane_waves
from dftcal.readers.ase.level import build_calculator_level
from dftcal.readers.periodic import EV, MOMENT_TOLERANCE

_VACUUM_ANGSTROM = 6.0  # Å, on each side of the molecule


class AseCalculator(Engine):
    """A calculator, at the level that is given or else that its parameters show."""

    program = "ASE"

    def __init__(self, calculator: Any, level: Level | None = None) -> None:
        if isinstance(calculator, type) or not hasattr(calculator, "get_forces"):
            raise EngineError(f"{calculator!r} is not an ASE calculator that gives forces.")
        self.calculator = calculator
        self._explicit_level = level
        self.name = str(getattr(calculator, "name", type(calculator).__name__)).casefold()
        self.parameters = get_calculator_parameters(calculator)
        if self.name in ("tblite", "xtb"):  # `todict` leaves out a default
            self.parameters.setdefault("method", calculator.parameters.get("method"))
        known_level = level or build_calculator_level(self.name, self.parameters, [])
        # Two learned potentials of one class can differ in nothing that their parameters show.
        self.level = known_level or Level(self.name.replace("/", "_"))
        self.resumable = bool(known_level)

    def get_level(self, system: System) -> Level:
        """Return the level of one molecule's job, with the potentials of its elements."""
        symbols = sorted({SYMBOLS[number] for number in system.numbers})
        return (
            self._explicit_level
            or build_calculator_level(self.name, self.parameters, symbols)
            or self.level
        )

    @property
    def key(self) -> str:
        """The cache key of this engine's saved jobs."""
        return f"{super().key} {self.name} {sorted(self.parameters.items())}"

    def create_surface(self, system: System) -> Surface:
        """Return the energy surface of a molecule, unless the calculator is set for another."""
        return _AseSurface(self, system)


class _AseSurface(Surface):
    tolerance = 2e-4
    noise = 1e-5
    step = 0.01 / BOHR

    def __init__(self, engine: AseCalculator, system: System) -> None:
        self._engine, self._system = engine, system
        self._state = ElectronicState(engine.calculator, system)
        self._atoms: Any = None
        self._shift = np.zeros(3)

    def compute_energy(self, positions: Floats) -> float:
        return self._run_calculator(positions, needs_forces=False)[0]

    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        return self._run_calculator(positions, needs_forces=True)

    def _run_calculator(self, positions: Floats, needs_forces: bool) -> tuple[float, Floats]:
        system = self._system
        control_energies = []
        if self._atoms is None:
            control_energies = [
                self._compute_control_energy(positions, *state) for state in self._state.controls
            ]
            self._atoms = self._build_atoms(
                positions * BOHR, system.charge, system.multiplicity - 1
            )
            self._shift = self._atoms.positions[0] - positions[0] * BOHR
        self._atoms.positions = positions * BOHR + self._shift
        with (
            self._state.apply_parameters()
        ):  # the forces come first, since their run gives the energy too
            gradient = -self._atoms.get_forces() * EV * BOHR if needs_forces else np.empty((0, 3))
            energy = float(self._atoms.get_potential_energy()) * EV
        moment = getattr(self._atoms.calc, "results", {}).get("magmom")
        if moment is not None and (
            abs(np.linalg.norm(moment) + 1 - system.multiplicity) > MOMENT_TOLERANCE
        ):
            raise EngineError(
                f"The calculator found a magnetic moment of {np.linalg.norm(moment):.2f}, not that "
                f"of multiplicity {system.multiplicity}. Set it to keep the spin."
            )
        for control_energy, (charge, _) in zip(
            control_energies, self._state.controls, strict=False
        ):
            ignored = "charge" if charge != system.charge else "spin" * (moment is None)
            if ignored and abs(control_energy - energy) < self.noise:
                raise EngineError(
                    f"The calculator ignores the molecule's {ignored}: it gives the same energy "
                    f"without it. Give one that is set for charge {system.charge} and "
                    f"multiplicity {system.multiplicity}."
                )
        return energy, gradient

    def _compute_control_energy(self, positions: Floats, charge: int, unpaired: int) -> float:
        """Return the energy of a control state; infinite if the calculator rejects that state."""
        atoms = self._build_atoms(positions * BOHR, charge, unpaired)
        try:
            return float(atoms.get_potential_energy()) * EV
        except Exception:
            return np.inf

    def _build_atoms(self, positions: Floats, charge: int, unpaired: int) -> Any:
        from ase import Atoms

        engine = self._engine
        # Binary fractions add up exactly, and some of ASE's writers round the sum down.
        fractions = np.diff(np.linspace(0, 2**16, len(positions) + 1).round()) / 2**16
        atoms = Atoms(
            self._system.numbers,
            positions,
            charges=charge * fractions,
            magmoms=unpaired * fractions * self._state.accepts_moments,
            pbc=uses_plane_waves(engine.name, engine.parameters),
            info={"charge": charge, "spin": unpaired + 1},
        )
        atoms.center(vacuum=_VACUUM_ANGSTROM)
        if hasattr(engine.calculator, "reset"):  # its cache may ignore a change of spin
            engine.calculator.reset()
        atoms.calc = engine.calculator
        return atoms
