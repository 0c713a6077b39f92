"""Corrected thermochemistry for kinetics codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dftcal.api.model_io import Models, load_species_corrections
from dftcal.chemistry.advice import list_estimate_notes
from dftcal.chemistry.estimates import Estimate
from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.chemistry.species_registry import SpeciesRegistry
from dftcal.core.arguments import check_confidence, wrap_public
from dftcal.core.errors import DftcalError, InputError
from dftcal.core.level import Level
from dftcal.core.results import Results
from dftcal.core.sample import SampleKind, split_by_kind
from dftcal.fragments.adjacency import to_adjacency
from dftcal.fragments.identity import Identity
from dftcal.inputs.results import apply_stated_level, read_results
from dftcal.inputs.walk import to_list
from dftcal.model.schema import parse_quantity
from dftcal.readers.tables.rows import Layout
from dftcal.readers.tables.sheets import Where
from dftcal.surfaces.cantera_phases import format_surface_phases
from dftcal.surfaces.catmap import (
    GasEnergy,
    compute_gas_energies,
    format_catmap_setup,
    format_catmap_table,
    get_element_offsets,
)
from dftcal.surfaces.energies import SurfaceSpecies, build_surface_species
from dftcal.surfaces.gas_scale import GasScale
from dftcal.surfaces.jobs import extract_adsorbates
from dftcal.surfaces.slab_jobs import format_origin
from dftcal.surfaces.table import read_adsorbates
from dftcal.thermo.ideal_gas import NO_FREQUENCIES
from dftcal.writers.entries import build_thermo_entries
from dftcal.writers.names import NamesLike, assign_export_names, parse_user_names
from dftcal.writers.polynomials import (
    format_cantera_yaml,
    format_chemkin_thermo,
    format_rmg_library,
)

FORMATS = ("cantera", "chemkin", "rmg", "catmap")
_SURFACE_FORMATS = ("cantera", "catmap")


@dataclass(frozen=True)
class Export:
    """An exported file.

    Attributes
    ----------
    text
        The file's content.
    names, species
        What each species is called in it, and their values and covariance at 298.15 K and 1 bar.
    energies
        For CatMAP, the same energies as rows, with the corrections and intervals.
    notes
        Which conformer was taken, and what is extrapolated.
    refused
        Why each input that is not in the file was left out.
    suspect
        The species in the file whose jobs conflict with other evidence. The notes say how.
    adsorbates
        The names of the uncorrected species on surfaces.
    offsets
        With reference gases: what to add for each atom, in eV, to turn a total enthalpy of the
        user's own into a formation enthalpy.
    warnings
        Of reference gases whose error passes to the others.
    setup
        For CatMAP, the lines that its setup file needs.
    """

    text: str
    names: list[str]
    species: JointThermochemistry
    energies: Results[GasEnergy]
    notes: list[str]
    refused: list[str]
    suspect: list[str]
    adsorbates: list[str] = field(default_factory=list)
    offsets: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    setup: str = ""


@wrap_public
def export(
    inputs: Any,
    to: str,
    model: Models = None,
    *,
    names: NamesLike | None = None,
    references: Sequence[str] = (),
    surfaces: Any = None,
    prefer_experiment: bool = True,
    calculated: str = "calculated",
    input_unit: str | None = None,
    where: Where | None = None,
    level: str | None = None,
    quantity: str | None = None,
    confidence_level: float = 0.95,
) -> Export:
    """Write the lowest conformer of each species in a kinetics code's format.

    Parameters
    ----------
    inputs, model, calculated, input_unit, where, level, quantity, confidence_level
        As for `dftcal.correct`. Every species needs frequencies; with a correction for electronic
        energies, stored ones or GFN2-xTB's serve.
    to
        ``cantera``, ``chemkin`` or ``rmg`` for NASA polynomials, or ``catmap`` for energies.
    names
        The mechanism's name for each species, which is given by name, formula or SMILES.
    references
        For CatMAP and for surfaces, the gases that keep their DFT energies, one for each element.
    surfaces
        A table of adsorbates, beside any slab jobs among the inputs. It is in eV unless it gives
        another unit itself.
    prefer_experiment
        Whether to take a well-measured formation enthalpy where there is one.
    """
    to = to.casefold()
    if to not in FORMATS:
        raise InputError(f"'{to}' is not a format. Use {', '.join(FORMATS)}.")
    check_confidence(confidence_level)
    kinds = [SampleKind.SLAB] if references else []
    results = read_results(inputs, Layout(calculated, input_unit, where), kinds)
    slabs, gases = split_by_kind(results, SampleKind.SLAB)
    gases = list(apply_stated_level(gases, level, quantity and parse_quantity(quantity)))
    if references and to not in _SURFACE_FORMATS:
        raise InputError("--reference, and surfaces, are for --to catmap or cantera.")
    if not references and (to == "catmap" or surfaces is not None):
        raise InputError(
            "CatMAP's energies, and those of adsorbates, are relative to molecules that stay "
            "fixed. Name them as in: --reference H2,H2O,CH4"
        )
    registry = SpeciesRegistry(gases, load_species_corrections(model), prefer_experiment)
    refused = [f"{format_origin(refusal.sample)}: {refusal.fault}" for refusal in registry.refusals]
    estimates, notes = _select_gases(registry, to, bool(references), refused)
    if not estimates:
        raise InputError(f"There is nothing to export. {''.join(refused[:1])}")
    labels = assign_export_names(estimates, parse_user_names(names, registry), to)
    species = JointThermochemistry(list(estimates.values()))
    suspect = [
        name
        for name, estimate in zip(labels, species.estimates, strict=True)
        if estimate.status == "suspect"
    ]
    result = Export("", labels, species, Results(), notes, refused, suspect)
    adsorbates: list[SurfaceSpecies] = []
    if references:
        # A comma between digits is part of a name, as in 1,3-butadiene.
        texts = [part for text in to_list(references) for part in re.split(r",(?!\d)", text)]
        scale = GasScale(
            species, [_find_reference(registry, estimates, text.strip()) for text in texts]
        )
        computed = extract_adsorbates(slabs, scale, Level.parse(level) if level else None, notes)
        computed += [] if surfaces is None else read_adsorbates(surfaces, where)
        adsorbates, refusals = build_surface_species(computed, scale, to == "catmap", notes)
        refused += map(str, refusals)
        if to == "cantera":
            refused += [
                f"{s.adsorbate.origin}: {NO_FREQUENCIES}" for s in adsorbates if not s.thermo
            ]
            adsorbates = [adsorbate for adsorbate in adsorbates if adsorbate.thermo]
        result = replace(
            result,
            adsorbates=[adsorbate.name for adsorbate in adsorbates],
            offsets=get_element_offsets(scale),
            warnings=scale.list_warnings(),
        )
    if to == "catmap":
        result.energies.extend(compute_gas_energies(species, labels, scale, confidence_level))
        text = format_catmap_table(result.energies, adsorbates)
        return replace(result, text=text, setup=format_catmap_setup(species, labels, scale))
    entries = build_thermo_entries(species, labels, to, confidence_level, notes)
    if to == "cantera":
        return replace(
            result, text=format_cantera_yaml(entries, *format_surface_phases(adsorbates))
        )
    return replace(
        result, text=(format_rmg_library if to == "rmg" else format_chemkin_thermo)(entries)
    )


def _select_gases(
    registry: SpeciesRegistry, to: str, needs_common_scale: bool, refused: list[str]
) -> tuple[dict[Identity, Estimate], list[str]]:
    estimates, notes = {}, []
    for key, levels in registry.species.items():
        levels = {
            correction: registry.get_with_vibrations(key, correction) for correction in levels
        }
        estimate = min(levels.values(), key=lambda estimate: (estimate.gas is None, estimate.scale))
        try:
            if estimate.gas is None:
                raise InputError(estimate.borrowed.note if estimate.borrowed else NO_FREQUENCIES)
            if needs_common_scale and key.charge:
                raise InputError("Gases beside a surface are neutral. Export ions on their own.")
            if to == "rmg":
                to_adjacency(estimate.species)
        except DftcalError as error:
            refused.append(f"{estimate.sample.origin}: {error}")
            continue
        estimates[key] = estimate
        notes += [f"{estimate.name}: {note}" for note in list_estimate_notes(estimate)[:1]]
        notes += estimate.list_caveats(include_name=True)
        if len(levels) > 1:
            notes.append(
                f"{estimate.name}: Of {len(levels)} levels, {estimate.level} is the most precise."
            )
    corrections = {correction for levels in registry.species.values() for correction in levels}
    if needs_common_scale and len(corrections) > 1:
        names = " and ".join(sorted(correction.name for correction in corrections))
        raise InputError(
            f"The levels are mixed, so there is no one energy scale: the gases use {names}. Give "
            "the jobs of one level, select rows with --where, or choose one --model."
        )
    return estimates, notes


def _find_reference(
    registry: SpeciesRegistry, estimates: dict[Identity, Estimate], text: str
) -> int:
    key = registry.find_species(text)
    if key not in estimates:
        raise InputError(f"The reference {text} is an ion or has no frequencies. Name another.")
    return list(estimates).index(key)
