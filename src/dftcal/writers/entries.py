"""Corrected species as the polynomials and notes that the kinetics codes take."""

from collections.abc import Sequence

from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.thermo.nasa import fit_polynomials
from dftcal.writers.polynomials import PRESSURES, ThermoEntry


def build_thermo_entries(
    species: JointThermochemistry,
    labels: Sequence[str],
    to: str,
    confidence_level: float,
    notes: list[str],
) -> list[ThermoEntry]:
    """Fit each species of an ensemble at 298.15 K, and add a note for each fit out of tolerance."""
    enthalpy_widths = species.compute_half_widths("enthalpy", confidence_level)
    entropy_widths = species.compute_half_widths("entropy", confidence_level)
    entries = []
    for i, (estimate, label) in enumerate(zip(species.estimates, labels, strict=True)):
        fit = fit_polynomials(species.thermo[i], PRESSURES[to], allow_nine_terms=to == "cantera")
        if fit.errors[1] > 0.1 or fit.errors[2] > 0.3e-3 or fit.errors[0] > 0.3e-3:
            capacity, enthalpy, entropy = fit.errors * [1000, 1, 1000]
            notes.append(
                f"{estimate.name}: The polynomials are off by up to {enthalpy:.2f} kJ/mol "
                f"in H, and {entropy:.2f} and {capacity:.2f} J/(mol K) in S and Cp."
            )
        note = (
            f"SMILES={estimate.species.label}, from {estimate.name}; {estimate.source}; "
            f"at 298.15 K, H = {estimate.corrected:.2f} +/- {enthalpy_widths[i]:.2f} kJ/mol "
            "and S(1 bar) = "
            f"{1000 * species.values['entropy'][i]:.2f} +/- {1000 * entropy_widths[i]:.2f} "
            f"J/(mol K) ({confidence_level:.0%})."
        )
        note = " ".join([note, *estimate.list_caveats()])
        entries.append(ThermoEntry(label, estimate.species, fit.functions, note))
    return entries
