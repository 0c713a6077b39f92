"""The named components of an interval. `docs/method.md` gives the source of each one's size.

A budget maps components to squared Student-t scales, in (kJ/mol)² or (ln k)². Their sum is the
interval's.
"""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np

from dftcal.core.calculation import Floats

_CALIBRATION_ADVICE = "Calibrate on more molecules like this one."


class Component(Enum):
    """A source of error: its `title`, and the `advice` on what would narrow it."""

    WEIGHTS = "fitted weights", _CALIBRATION_ADVICE
    UNSEEN_FRAGMENTS = "unseen fragments", _CALIBRATION_ADVICE
    UNSEEN_FEATURE = "unseen bond, ring or state", "Calibrate on molecules that have it."
    SIZE = "size beyond the training set", "Calibrate on larger molecules."
    RESIDUAL = "residual of the level", "Use a more accurate level."
    STRUCTURE = "structure estimate", "Use a more accurate level."
    DISAGREEMENT = "disagreement with the structure", "Check the conformer and the spin state."
    UNFITTED_LEVEL = "unfitted level", "Give more molecules at it, or calibrate it."
    STEREOISOMER = "difference between stereoisomers", "Use a more accurate level."
    SPIN_STATE = "unusual spin state", "Use a multireference or composite method."
    CAGE = "small cage", "Use DFT, and no semi-empirical method."
    DIFFUSE_FUNCTIONS = "anion without diffuse functions", "Add diffuse functions."
    TIGHT_FUNCTIONS = "hypervalent atom in a small basis", "Add tight d functions."
    FORCES = "residual forces", "Converge the geometry more tightly."
    HEAT_CONTENT = "heat content", "Scan the torsions."
    REFERENCE_NOISE = "noise of a measurement", ""
    MEASUREMENT = "measured value", ""
    SPECIES = "predicted formation enthalpies", "See correct --explain for each species."
    CONFORMERS = "difference between conformers", "Use a level with dispersion in a large basis."
    ENTROPY = "entropy and heat content", "Scan the torsions."
    BARRIER = "barrier height", "Add single points at a more accurate level."
    RATE_THEORY = "recrossing and anharmonicity", ""
    SADDLE_TORSIONS = "unscanned torsions of the saddle point", "Scan them."
    TUNNELLING = "tunnelling", ""
    EQUILIBRIUM = "equilibrium constant", "Narrow the reactants' and products' intervals."

    def __init__(self, title: str, advice: str) -> None:
        self.title = title
        self.advice = advice

    __hash__ = object.__hash__  # Enum.__hash__ is slow, and every row of a table has a budget


#: Components that are added to a single species, outside its correction's covariance.
INDEPENDENT_COMPONENTS = (
    Component.SPIN_STATE,
    Component.CAGE,
    Component.DIFFUSE_FUNCTIONS,
    Component.TIGHT_FUNCTIONS,
    Component.FORCES,
)
Budget: TypeAlias = Mapping[Component, float]
#: A `Budget` with an array entry for each species.
Budgets: TypeAlias = Mapping[Component, Floats]


class VarianceComponent(NamedTuple):
    """One line of a result's uncertainty budget.

    The `variance` is in the square of the result's unit. A 95% half-width is 1.96 times the square
    root of the sum.
    """

    name: str
    variance: float
    advice: str

    def convert_unit(self, unit_size: float) -> "VarianceComponent":
        """Return the component in a unit of `unit_size` kJ/mol."""
        return self._replace(variance=self.variance / unit_size**2)

    def __str__(self) -> str:
        return f"{self.name} = {self.variance:.6g}"


def list_components(variances: Mapping[Component, float]) -> list[VarianceComponent]:
    """Return the components whose variance is not zero, the largest first."""
    components = (
        VarianceComponent(component.title, variance, component.advice)
        for component, variance in variances.items()
        if variance > 1e-9
    )
    return sorted(components, key=lambda component: -component.variance)


def compute_scales(budgets: Budgets) -> Floats:
    """Return the Student-t scale of each species' error."""
    return np.sqrt(np.sum(list(budgets.values()), axis=0))
