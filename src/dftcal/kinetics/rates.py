"""Canonical transition-state theory for one elementary reaction, in kJ/mol, cm³, mol and s.

The saddle point gets one corrected energy from both of its sides, on the scale of the corrected
species. So the rates in the two directions give exactly their equilibrium constant.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.core.calculation import Floats
from dftcal.core.errors import InputError
from dftcal.core.units import BOLTZMANN, GAS_CONSTANT, PLANCK
from dftcal.inference.student import compute_half_width
from dftcal.kinetics.barriers import BarrierModel
from dftcal.kinetics.elementary import ElementaryStep, has_job
from dftcal.kinetics.saddles import Saddle
from dftcal.kinetics.tunnelling import compute_eckart_factor
from dftcal.model.budget import Budget, Component, VarianceComponent, list_components
from dftcal.thermo.excess import ExcessThermo
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.ideal_gas import IdealGas
from dftcal.thermo.protocol import compute_gibbs_energy

# Student-t scales in ln k, which are assumed and not fitted: for recrossing and anharmonicity, for
# each torsion of the saddle point that is no top, and as a fraction of the logarithm of tunnelling.
_THEORY_SCALE = 0.15
_TORSION_SCALE = 0.15
_TUNNELLING_SCALE = 0.12
_CM3_BAR_PER_KJ = 1e4


class Channel(NamedTuple):
    """One saddle point. Its barriers are at 0 K, with the zero-point energies.

    Attributes
    ----------
    raw, barriers
        Forward and reverse. A raw one is NaN if that side lacks a job.
    squared_scale, reaction_energy_weight
        The squared scale of the forward barrier's own error, and the weight of the reaction
        energy's error in it.
    """

    gas: FlexibleGas
    raw: Floats
    barriers: Floats
    squared_scale: float
    reaction_energy_weight: float
    is_fitted: bool

    def compute_log_tunnelling(self, barriers: Floats, temperatures: Floats) -> Floats:
        """Return the logarithm of Eckart's factor."""
        if not barriers.min() > 0:
            return np.full(np.shape(temperatures), np.nan)
        return np.log(
            compute_eckart_factor(
                barriers[0], barriers[1], -self.gas.harmonic.frequencies.min(), temperatures
            )
        )

    def compute_budget(self, temperature: float) -> Budget:
        """Return the squared scales of this channel's own errors in ln k."""
        torsions = (rotor.torsion for rotor in self.gas.motions.rotors if not rotor.is_scanned)
        torsion_count = sum(not torsion or torsion.period == 1 for torsion in torsions)
        (log_tunnelling,) = self.compute_log_tunnelling(self.barriers, np.array([temperature]))
        return {
            Component.BARRIER: self.squared_scale / (GAS_CONSTANT * temperature) ** 2,
            Component.RATE_THEORY: _THEORY_SCALE**2,
            Component.SADDLE_TORSIONS: _TORSION_SCALE**2 * torsion_count,
            Component.TUNNELLING: (_TUNNELLING_SCALE * log_tunnelling) ** 2,
        }


class Rate:
    """A reaction whose species have a joint thermochemistry, at 1 bar."""

    def __init__(
        self, step: ElementaryStep, species: JointThermochemistry, model: BarrierModel
    ) -> None:
        self.step, self.species, self.notes = step, species, list(step.notes)
        self._sides = [
            [species.estimates.index(estimate) for estimate in side] for side in step[:2]
        ]
        reactant_counts, product_counts = (
            np.bincount(side, minlength=len(species.estimates)) for side in self._sides
        )
        self.amounts = (product_counts - reactant_counts).astype(float)
        self._ground_energies = [
            sum(map(self._compute_enthalpy_at_0k, side)) for side in self._sides
        ]
        # What the species' harmonic parts lack, the saddle point mostly lacks too.
        self._excess = (reactant_counts + product_counts) @ species.thermal.values / 2
        self.channels: list[Channel] = []
        for saddle, bonds in step.saddles:
            self._add_channel(saddle, FlexibleGas(IdealGas(saddle.job), bonds), model)

    @property
    def lowest(self) -> Channel:
        """The saddle point with the lowest corrected barrier."""
        return min(self.channels, key=lambda channel: channel.barriers[0])

    def compute_log_rate(self, temperatures: Floats) -> Floats:
        """Return ln k at each temperature."""
        return np.logaddexp.reduce(self._compute_channel_log_rates(temperatures))

    def compute_raw_log_rate(self, temperatures: Floats) -> Floats:
        """Return ln k from the raw energies and harmonic frequencies, with tunnelling."""
        if not all(map(has_job, self.step.reactants)):
            return np.full(len(temperatures), np.nan)
        reactant_gibbs = sum(
            compute_gibbs_energy(_build_job_gas(estimate), temperatures)
            for estimate in self.step.reactants
        )
        log_rates = []
        for channel in self.channels:
            forward, reverse = channel.raw
            barriers = np.array(
                [forward, np.nan_to_num(reverse, nan=forward - np.diff(self._ground_energies)[0])]
            )
            activation_gibbs = (
                compute_gibbs_energy(channel.gas.harmonic, temperatures) - reactant_gibbs
            )
            log_rates.append(
                self._compute_log_eyring(activation_gibbs, temperatures)
                + channel.compute_log_tunnelling(barriers, temperatures)
            )
        with np.errstate(invalid="ignore"):
            return np.logaddexp.reduce(log_rates)

    def compute_error_components(self, temperature: float) -> tuple[Budget, float]:
        """Return the budget of the independent error of ln k, and the weight of ln K's.

        The channels' errors are fully correlated, so their scales add.
        """
        log_rates = self._compute_channel_log_rates(np.array([temperature]))[:, 0]
        branching_ratios = np.exp(log_rates - np.logaddexp.reduce(log_rates))
        budgets = [channel.compute_budget(temperature) for channel in self.channels]
        squared_scales = np.array([list(budget.values()) for budget in budgets])
        scales = np.sqrt(squared_scales.sum(axis=1))
        combined = (branching_ratios @ scales) * (branching_ratios / scales) @ squared_scales
        weights = [channel.reaction_energy_weight for channel in self.channels]
        budget = dict(zip(budgets[0], combined.tolist(), strict=True))
        return budget, float(branching_ratios @ weights)

    def compute_log_half_width(self, temperature: float, confidence_level: float) -> float:
        """Return the half-width of the interval of ln k."""
        return math.hypot(*self._compute_log_half_widths(temperature, confidence_level).values())

    def list_variances(self, temperature: float) -> list[VarianceComponent]:
        """Return the components of the interval of ln k, the largest first."""
        half_widths = self._compute_log_half_widths(temperature, 0.95)
        return list_components({key: (width / 1.96) ** 2 for key, width in half_widths.items()})

    def compute_barrier_half_width(self, confidence_level: float) -> float:
        """Return the half-width of the interval of the lowest barrier."""
        reaction = self.species.compute_half_widths(
            "enthalpy", confidence_level, self.amounts[None]
        )[0]
        barrier_width = compute_half_width(self.lowest.squared_scale, 0, confidence_level)
        return float(np.hypot(barrier_width, self.lowest.reaction_energy_weight * reaction))

    def _compute_log_half_widths(
        self, temperature: float, confidence_level: float
    ) -> dict[Component, float]:
        budget, reaction_energy_weight = self.compute_error_components(temperature)
        (gibbs_half_width,) = self.species.at(temperature).compute_half_widths(
            "gibbs", confidence_level, self.amounts[None]
        )
        half_widths = compute_half_width(list(budget.values()), 0, confidence_level).tolist()
        return dict(zip(budget, half_widths, strict=True)) | {
            Component.EQUILIBRIUM: float(
                reaction_energy_weight * gibbs_half_width / (GAS_CONSTANT * temperature)
            )
        }

    def _compute_enthalpy_at_0k(self, index: int) -> float:
        """Return a species' corrected enthalpy at 0 K, on the scale of those at 298.15 K."""
        gas = self.species.gases[index]
        assert gas
        return (
            self.species.estimates[index].corrected
            - gas.enthalpy()
            + _get_ground_energy(gas.harmonic)
        )

    def _add_channel(self, saddle: Saddle, gas: FlexibleGas, model: BarrierModel) -> None:
        if any(_is_conformer(gas, other.gas) for other in self.channels):
            self.notes.append(
                f"{saddle.sample.origin} is a higher conformer of a saddle point whose rotors "
                "count it already."
            )
            return
        computed_sides = [i for i, side in enumerate(self.step[:2]) if all(map(has_job, side))]
        sides: list[Sequence[Estimate]] = [self.step.reactants, self.step.products]
        gases = [list(map(_build_job_gas, sides[i])) for i in computed_sides]
        raw = np.full(2, np.nan)
        reaction_energy = self._ground_energies[1] - self._ground_energies[0]
        raw[computed_sides] = [
            _get_ground_energy(gas.harmonic) - sum(map(_get_ground_energy, side)) for side in gases
        ]
        terms = np.array(
            [model.compute_terms(saddle.job, [estimate.job for estimate in side]) for side in gases]
        )
        assert saddle.job.level
        values, matrix, is_fitted = model.predict(saddle.job.level, terms, saddle.job.charge)
        # Each side gives the forward barrier. They are weighted by their joint errors.
        weights = np.linalg.solve(matrix, np.ones(len(computed_sides)))
        weights = np.clip(weights / weights.sum(), 0, 1)
        forward = weights @ (
            raw[computed_sides] + values + reaction_energy * np.array(computed_sides)
        )
        barriers = np.array([forward, forward - reaction_energy])
        if barriers.min() <= 0:
            side = "products" if barriers.argmin() else "reactants"
            raise InputError(
                f"{saddle.sample.origin}: The barrier is submerged: once corrected, the saddle "
                f"point is {-barriers.min():.1f} kJ/mol below the {side}. The rate then rests on "
                "their capture and on the pressure, which dftcal leaves out."
            )
        squared_scale, reaction_energy_weight = (
            float(weights @ matrix @ weights),
            float(weights @ computed_sides),
        )
        self.channels.append(
            Channel(gas, raw, barriers, squared_scale, reaction_energy_weight, is_fitted)
        )
        self.notes += saddle.job.notes

    def _compute_channel_log_rates(self, temperatures: Floats) -> Floats:
        reactant_gibbs = sum(
            compute_gibbs_energy(self.species.thermo[i], temperatures) for i in self._sides[0]
        )
        log_rates = []
        for channel in self.channels:
            thermal_gibbs = compute_gibbs_energy(
                ExcessThermo(channel.gas, self._excess), temperatures
            ) - _get_ground_energy(channel.gas.harmonic)
            activation_gibbs = (
                thermal_gibbs + self._ground_energies[0] + channel.barriers[0] - reactant_gibbs
            )
            log_rates.append(
                self._compute_log_eyring(activation_gibbs, temperatures)
                + channel.compute_log_tunnelling(channel.barriers, temperatures)
            )
        return np.array(log_rates)

    def _compute_log_eyring(self, gibbs: Floats, temperatures: Floats) -> Floats:
        volume = np.log(GAS_CONSTANT * temperatures * _CM3_BAR_PER_KJ) * (len(self._sides[0]) - 1)
        return (
            np.log(BOLTZMANN * temperatures / PLANCK)
            + volume
            - gibbs / (GAS_CONSTANT * temperatures)
        )


def _build_job_gas(estimate: Estimate) -> IdealGas:
    assert estimate.sample.job
    return IdealGas(estimate.sample.job, racemic=not estimate.sample.enantiomer)


def _get_ground_energy(gas: IdealGas) -> float:
    return gas.energy + gas.zero_point_energy


def _is_conformer(gas: FlexibleGas, other: FlexibleGas) -> bool:
    has_conformer_rotor = any(
        rotor.torsion and rotor.torsion.period == 1 for rotor in other.motions.rotors
    )
    return has_conformer_rotor and gas.skeleton.forms == other.skeleton.forms
