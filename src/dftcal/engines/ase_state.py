"""Passing a molecule's charge and spin to an ASE calculator, for which ASE has no common API."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any

from dftcal.core.errors import EngineError
from dftcal.engines.base import System

# By the names of their classes. These take both from the atoms' initial charges and moments.
_READS_STATE_FROM_ATOMS = {"TBLite", "XTB", "MOPAC", "Gaussian"}
# These run another program, which takes a charge only from a parameter.
_EXTERNAL_PROGRAMS = {"FileIOCalculator", "GenericFileIOCalculator", "Vasp", "GPAW", "Turbomole"}
_CHARGE = re.compile(r"(.*\.)?((tot_|net_|total |hamiltonian_)?charge)|contrl\.icharg")
_MULTIPLICITY = re.compile(r"(.*\.)?mult(iplicity)?")
_UNPAIRED = re.compile(r"(.*\.)?(nopen|nupdown|tot_magnetization|fixed_spin_moment)")


class ElectronicState:
    """A molecule's charge and spin, as one calculator takes them; refused if it is set for others.

    Attributes
    ----------
    controls
        The states, as charge and unpaired electrons, whose energy must differ from this one's to
        show that the calculator uses it. There are none if that is known.
    accepts_moments
        Whether the atoms may carry initial moments. ASE's Psi4 drops the multiplicity if they do.
    """

    def __init__(self, calculator: Any, system: System) -> None:
        class_names = {base.__name__ for base in type(calculator).__mro__}
        # The `todict` of ORCA and its like is empty; that of the others leaves out the defaults.
        is_generic = "GenericFileIOCalculator" in class_names
        user_parameters = (
            calculator.parameters if is_generic else getattr(calculator, "todict", dict)()
        )
        charge, unpaired = system.charge, system.multiplicity - 1
        stated = set()
        expected = {_CHARGE: charge, _MULTIPLICITY: system.multiplicity, _UNPAIRED: unpaired}
        for key, value in _flatten_parameters(user_parameters):
            pattern = next((pattern for pattern in expected if pattern.fullmatch(key)), None)
            if pattern is None or value is None or (pattern is _UNPAIRED and float(value) < 0):
                continue
            if float(value) != expected[pattern]:
                raise EngineError(
                    f"The calculator has {key}={value}, and the molecule needs "
                    f"{expected[pattern]}. Compute it with a calculator of its own."
                )
            stated.add(pattern)

        self._calculator = calculator
        self._parameters = _build_state_parameters(class_names, system, user_parameters)
        self.accepts_moments = "Psi4" not in class_names
        self.controls: list[tuple[int, int]] = []
        if self._parameters or class_names & _READS_STATE_FROM_ATOMS:
            return
        if charge and _CHARGE not in stated:
            if class_names & _EXTERNAL_PROGRAMS:
                raise EngineError(
                    "The molecule is an ion, and this calculator does not take its charge from "
                    "the atoms. Give one whose charge is set."
                )
            self.controls.append((0, unpaired))
        # An odd electron implies a doublet, except in a program, which may run without spin.
        if unpaired > (not class_names & _EXTERNAL_PROGRAMS) and not stated - {_CHARGE}:
            self.controls.append((charge, 0 if class_names & _EXTERNAL_PROGRAMS else unpaired % 2))

    @contextmanager
    def apply_parameters(self) -> Iterator[None]:
        """Set the calculator's parameters for this molecule, and restore them on exit."""
        if not self._parameters:
            yield
            return
        original = self._calculator.parameters
        self._calculator.parameters = copy(original)
        self._calculator.parameters.update(self._parameters)
        try:
            yield
        finally:
            self._calculator.parameters = original


def _build_state_parameters(
    class_names: set[str], system: System, user_parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the parameters that set the state. NWChem and GAMESS take the spin from the atoms."""
    charge, multiplicity = system.charge, system.multiplicity
    common = {"charge": charge, "multiplicity": multiplicity}
    reference = str(user_parameters.get("reference") or "rhf").casefold()
    if multiplicity > 1 and reference in ("rhf", "rks"):
        reference = "uhf"
    by_class: dict[str, dict[str, Any]] = {
        "ORCA": {"charge": charge, "mult": multiplicity},
        "Psi4": common | {"reference": reference},
        "QChem": common,
        "CP2K": common | {"uks": user_parameters.get("uks") or multiplicity > 1},
        "NWChem": {"charge": charge},
        "GAMESSUS": {"contrl": {**user_parameters.get("contrl", {}), "icharg": charge}},
    }
    return next((by_class[name] for name in class_names if name in by_class), {})


def _flatten_parameters(
    parameters: Mapping[Any, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for key, value in parameters.items():
        name = f"{prefix}{key}".casefold()
        yield from (
            _flatten_parameters(value, f"{name}.")
            if isinstance(value, Mapping)
            else [(name, value)]
        )
