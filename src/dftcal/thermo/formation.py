"""Formation from the elements in their reference states, or by way of the free atoms."""

import json
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import InputError
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.thermo.atoms import FREE_ATOMS
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.nasa import compute_nasa_terms

ELEMENTS_FILE = Path(__file__).with_name("data") / "elements.json"
_COMPOSITE_SCALES = {"CBS-QB3": 0.99, "G4": 0.9854, "G4(MP2)": 0.9854}


def compute_element_thermo(
    composition: Mapping[str, int], temperature: float, pressure: float
) -> tuple[float, float]:
    """Return H(T) − H(298.15 K) and S of a formula's elements, in kJ/mol and kJ/(mol K).

    Each element is in its most stable phase at 1 bar; if that is a gas, it is at `pressure`. An
    ion's electron has neither enthalpy nor entropy.

    Examples
    --------
    >>> round(1000 * compute_element_thermo({"O": 2}, 298.15, 1.0)[1], 2)
    205.15
    """
    heat, entropy = sum(
        count * np.array(_compute_element_state(symbol, temperature, pressure))
        for symbol, count in composition.items()
    ) + np.zeros(2)
    return float(heat), float(entropy)


@lru_cache(maxsize=4096)
def _compute_element_state(symbol: str, temperature: float, pressure: float) -> tuple[float, float]:
    if (phase := find_stable_phase(symbol, temperature)) is None:
        raise InputError(
            f"There are no data for the element {symbol} at {temperature:g} K, so formation values "
            "are not defined. Use `dftcal reaction`, which needs none."
        )
    _, enthalpy, entropy = min(_evaluate_phase(phase, temperature))
    pressure_term = GAS_CONSTANT * np.log(pressure) / phase["atoms"] * phase["gas"]
    return enthalpy * (temperature != STANDARD_TEMPERATURE), entropy - pressure_term


@lru_cache(maxsize=4096)
def find_stable_phase(symbol: str, temperature: float) -> dict[str, Any] | None:
    """Return the table of an element's reference state at 1 bar, if there is one."""
    phases = [
        phase for phase in _load_phases().get(symbol, ()) if _evaluate_phase(phase, temperature)
    ]
    return min(phases, key=lambda phase: min(_evaluate_phase(phase, temperature)), default=None)


def _evaluate_phase(phase: dict[str, Any], temperature: float) -> list[tuple[float, float, float]]:
    """Return G, H and S per atom, from each range that contains `temperature`."""
    ranges = (terms for low, high, terms in phase["ranges"] if low <= temperature <= high)
    values = (compute_nasa_terms(temperature) @ terms / phase["atoms"] for terms in ranges)
    return [
        (enthalpy - temperature * entropy, enthalpy, entropy) for _, enthalpy, entropy in values
    ]


@cache
def _load_phases() -> dict[str, list[dict[str, Any]]]:
    return json.loads(ELEMENTS_FILE.read_bytes())["phases"]


def compute_atomization_offset(atom: Calculation) -> float | None:
    """Return what to subtract from H(298.15 K) for each such atom to get ΔfH, in kJ/mol.

    This is the atomization route of Curtiss et al. (J. Chem. Phys. 106, 1063, 1997) without a
    spin–orbit term. It is None unless the job is a neutral atom in its ground state.
    """
    measured = FREE_ATOMS.get(SYMBOLS[atom.numbers[0]]) if len(atom.numbers) == 1 else None
    if measured is None or atom.charge or atom.multiplicity != measured.multiplicity:
        return None
    gas = IdealGas(atom)
    return float(
        gas.enthalpy() + gas.compute_electronic_energy(STANDARD_TEMPERATURE) - measured.enthalpy
    )


def compute_atomization_enthalpy(job: Calculation, offsets: Mapping[str, float]) -> float:
    """Return ΔfH(298.15 K) in kJ/mol from a job and each element's `compute_atomization_offset`.

    Frequencies are unscaled, unless the factor is part of a composite method.
    """
    scale = _COMPOSITE_SCALES.get(job.level.method if job.level else "", 1.0)
    gas = IdealGas(job)
    total = gas.enthalpy(zpe_scale=scale, frequency_scale=scale)
    total += gas.compute_electronic_energy(STANDARD_TEMPERATURE) * (len(job.numbers) == 1)
    return float(total - sum(offsets[SYMBOLS[number]] for number in job.numbers))
