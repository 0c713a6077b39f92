"""Cantera's surface phases, for harmonic adsorbates."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from dftcal.core.elements import NUMBERS
from dftcal.core.units import AVOGADRO
from dftcal.surfaces.energies import SurfaceSpecies
from dftcal.thermo.nasa import MAX_TEMPERATURE, MIN_TEMPERATURE, Piecewise, fit_polynomials
from dftcal.writers.polynomials import format_cantera_species, quote_yaml

_DEFAULT_SITE_AREA = 6.7  # Å², as on Pt(111)
_ZERO_THERMO = Piecewise((MIN_TEMPERATURE, 1000.0, MAX_TEMPERATURE), np.zeros((2, 7)))
UNCORRECTED = "uncorrected DFT, on the scale of the reference gases"


def format_surface_phases(surface_species: Sequence[SurfaceSpecies]) -> tuple[str, str]:
    """Return the YAML items of a phase for each site, and of their species.

    A saddle point is among the species but in no phase, since nothing covers the surface with it.
    """
    groups: dict[tuple[str, str], list[SurfaceSpecies]] = defaultdict(list)
    for species in surface_species:
        groups[species.adsorbate.surface, species.site].append(species)
    phase_items = species_items = ""
    for number, ((surface, site), members) in enumerate(groups.items(), start=1):
        symbols = [symbol for symbol in re.findall("[A-Z][a-z]?", surface) if symbol in NUMBERS]
        site_element = max(symbols, key=NUMBERS.__getitem__, default="Pt")
        suffix = f"(S{number if len(groups) > 1 else ''})"
        names, elements = [f"X{suffix}"], Counter([site_element])
        species_items += format_cantera_species(
            names[0], {site_element: 1}, _ZERO_THERMO, f"An empty site of {surface}."
        )
        for species in members:
            assert species.thermo
            is_saddle = species.adsorbate.is_saddle
            kind = f"{'saddle point' if is_saddle else 'adsorbate'} {species.description}".strip()
            species_items += format_cantera_species(
                species.name + suffix,
                dict(species.adsorbate.composition + Counter([site_element])),
                fit_polynomials(species.thermo, allow_nine_terms=True).functions,
                f"Harmonic {kind}; {UNCORRECTED}.",
            )
            names += [] if is_saddle else [species.name + suffix]
            elements += species.adsorbate.composition
        density = 1 / (AVOGADRO * (members[0].adsorbate.site_area or _DEFAULT_SITE_AREA) * 1e-16)
        phase_items += (
            f"- name: {quote_yaml(f'{surface}_{site}' if len(groups) > 1 else 'surface')}\n"
            "  thermo: ideal-surface\n  adjacent-phases: [gas]\n"
            f"  elements: {quote_yaml(list(elements))}\n"
            f"  species: {quote_yaml(names)}\n  kinetics: surface\n  reactions: none\n"
            f"  site-density: {density:.4e} mol/cm^2\n"
            f"  state: {{T: 300.0, coverages: {quote_yaml({names[0]: 1.0})}}}\n"
        )
    return phase_items, species_items
