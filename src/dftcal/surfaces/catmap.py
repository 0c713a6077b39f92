"""Gas-phase energies on a user's own DFT energy scale, for microkinetic models of catalysis.

CatMAP adds the zero-point energy and heat content itself. So a corrected electronic energy is the
one to which adding them, from the exported frequencies, gives our formation enthalpy, up to a
constant for each element. The reference molecules, which keep their DFT energies, fix those.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dftcal.chemistry.joint_thermochemistry import JointThermochemistry
from dftcal.core.units import ELECTRONVOLT
from dftcal.inference.student import compute_half_width
from dftcal.surfaces.cantera_phases import UNCORRECTED
from dftcal.surfaces.energies import SurfaceSpecies
from dftcal.surfaces.gas_scale import GasScale
from dftcal.thermo.inertia import count_rotations

_HEADER = [
    "surface_name",
    "site_name",
    "species_name",
    "formation_energy",
    "frequencies",
    "reference",
]
_SHAPES = {0: "monatomic", 2: "linear", 3: "nonlinear"}


@dataclass(slots=True, kw_only=True)
class GasEnergy:
    """One gas, in eV.

    Attributes
    ----------
    dft_energy, correction, corrected_energy
        Electronic energies on the scale of the user's own jobs.
    formation_energy
        The corrected energy relative to the reference molecules, as CatMAP takes it.
    uncertainty
        The half-width of the interval of both.
    frequencies
        Unscaled, in 1/cm.
    """

    name: str
    smiles: str
    dft_energy: float
    correction: float
    corrected_energy: float
    formation_energy: float
    uncertainty: float
    unit: str = "eV"
    frequencies: list[float]
    source: str


def compute_gas_energies(
    species: JointThermochemistry, names: Sequence[str], scale: GasScale, confidence_level: float
) -> list[GasEnergy]:
    """Return the corrected energy of each species."""
    estimates, gases, formation, computed = (
        species.estimates,
        scale.gases,
        scale.formation,
        scale.energies,
    )
    corrections = formation @ scale.errors
    columns = computed, corrections, computed + corrections, formation @ computed + corrections
    borrowed = np.square(
        [estimate.borrowed.scale if estimate.borrowed else 0.0 for estimate in estimates]
    )
    widths = np.hypot(
        species.compute_half_widths("enthalpy", confidence_level, formation),
        compute_half_width(formation**2 @ borrowed, 0.0, confidence_level),
    )
    table = (np.array([*columns, widths]).T / ELECTRONVOLT).tolist()
    return [
        GasEnergy(
            name=name,
            smiles=estimate.species.smiles,
            dft_energy=dft,
            correction=correction,
            corrected_energy=corrected,
            formation_energy=relative,
            uncertainty=width,
            frequencies=gas.frequencies.round(1).tolist(),
            source=estimate.source + f"; {gas.level} frequencies" * bool(estimate.borrowed),
        )
        for name, estimate, gas, (dft, correction, corrected, relative, width) in zip(
            names, estimates, gases, table, strict=True
        )
    ]


def get_element_offsets(scale: GasScale) -> dict[str, float]:
    """Return what to add for each atom, in eV, to make a total enthalpy a formation enthalpy.

    With fewer references than elements, nothing settles them.
    """
    if len(scale.references) < len(scale.elements):
        return {}
    return dict(zip(scale.elements, (scale.to_formation / ELECTRONVOLT).tolist(), strict=True))


def format_catmap_setup(
    species: JointThermochemistry, names: Sequence[str], scale: GasScale
) -> str:
    """Return the Python that a setup file needs: each gas's symmetry, spin and geometry."""
    parameters, geometries = {}, ""
    for estimate, gas, name in zip(species.estimates, scale.gases, names, strict=True):
        job, key = gas.job, f"{name}_g"
        shape = _SHAPES[count_rotations(job.numbers, job.positions)]
        parameters[key] = [gas.symmetry.number, shape, (estimate.species.multiplicity - 1) / 2]
        atoms = f"Atoms({list(job.numbers)}, {(job.positions.round(4) + 0.0).tolist()})"
        geometries += f"    {key!r}: {atoms},\n"
    rows = "".join(f"    {key!r}: {value},\n" for key, value in parameters.items())
    offsets = {symbol: round(value, 5) for symbol, value in get_element_offsets(scale).items()}
    return (
        "# For CatMAP's setup file, from dftcal.\nfrom ase import Atoms\n\n"
        f"ideal_gas_params = {{\n{rows}}}\natoms_dict = {{\n{geometries}}}\n"
        "# In eV for each atom. Added to your total enthalpies, they give formation enthalpies.\n"
        f"element_offsets = {offsets}\n"
    )


def format_catmap_table(
    gases: Sequence[GasEnergy], adsorbates: Sequence[SurfaceSpecies] = ()
) -> str:
    """Return the tab-separated table that CatMAP's ``TableParser`` reads."""
    rows = [_HEADER]
    for gas in gases:
        energy = f"{gas.formation_energy:z.5f}"
        rows.append(
            ["None", "gas", gas.name, energy, str(gas.frequencies), f"dftcal: {gas.source}"]
        )
    for species in adsorbates:
        adsorbate, energy = species.adsorbate, f"{species.formation_energy / ELECTRONVOLT:z.5f}"
        modes = [] if adsorbate.frequencies is None else adsorbate.frequencies.round(1).tolist()
        reference = "; ".join(filter(None, (UNCORRECTED, species.description)))
        rows.append([adsorbate.surface, species.site, species.name, energy, str(modes), reference])
    return "".join("\t".join(" ".join(cell.split()) for cell in row) + "\n" for row in rows)
