"""Whether an entry's own values suggest that it is another species than the assigned one."""

from collections.abc import Collection, Iterator
from functools import cache

from dftcal.core.species import Species
from dftcal.fragments.identity import Identity, compute_identity
from dftcal.mechanisms.comparison import Finding, Reference
from dftcal.thermo.measured import MeasuredSpecies, iter_measured

# In kJ/mol: an enthalpy this near to an alternative's matches it, and a residual this large is
# more often another isomer's than a mistake.
_MATCH_TOLERANCE = 10.0
_MAX_ISOMER_RESIDUAL = 50.0
# In kJ/(mol K): condensing takes more entropy than this from any gas.
_MIN_VAPORISATION_ENTROPY = 0.05
# In kJ/mol: 5RT/2, which NASA's tables count for each electron, and the ion convention does not.
_ELECTRON_ENTHALPY = 6.197
# In kJ/mol: the term energies of the excited states that mechanisms list, rounded.
_EXCITATION_ENERGIES = {
    "C": (122, 259),
    "N": (230, 345),
    "O": (190, 404),
    "S": (111, 265),
    "CH": (72, 277),
    "HN": (151, 254),
    "HO": (388,),
    "CO": (580,),
    "N2": (595,),
    "O2": (94, 157),
    "OS": (70, 125),
    "S2": (53, 95),
}


def find_alternative(
    species: Species,
    is_spelled: bool,
    finding: Finding,
    reference: Reference,
    confirmed: Collection[Identity],
) -> str:
    """Return why an entry may be another isomer, state or phase; an empty text if it is not.

    `confirmed` holds the species that other entries of the mechanism are, and this one is not.
    """
    enthalpy_residual, entropy_residual = (finding.values - reference.values)[:2]
    if finding.scores.max() <= 1:
        return ""
    is_low = enthalpy_residual < -_MATCH_TOLERANCE and entropy_residual < -_MIN_VAPORISATION_ENTROPY
    if is_low and not finding.jumps:
        return "its enthalpy and entropy suit a condensed phase"
    if finding.scores[0] <= 1:
        return ""
    alternatives = _list_alternatives(species, reference.values[0], confirmed)
    distance, label = min(
        ((abs(finding.values[0] - enthalpy), label) for enthalpy, label in alternatives),
        default=(float("inf"), ""),
    )
    if distance < min(abs(enthalpy_residual), max(_MATCH_TOLERANCE, abs(enthalpy_residual) / 3)):
        return f"its enthalpy suits {label}"
    # A radical's name is often reused for the ring or the other isomer that it turns into.
    is_unique = is_spelled and (species.multiplicity == 1 or len(species.numbers) < 3)
    is_unique &= bool(reference.find_errors(finding)[0])
    if abs(enthalpy_residual) > _MAX_ISOMER_RESIDUAL and not is_unique:
        return "so large a difference may mean another isomer or state"
    return ""


def _list_alternatives(
    species: Species, enthalpy: float, confirmed: Collection[Identity]
) -> Iterator[tuple[float, str]]:
    species_key = compute_identity(species)
    for record in _index_isomers().get((species.formula, species.charge), ()):
        key = compute_identity(record.species)
        if key not in (species_key, species_key._replace(stereo="")) and key not in confirmed:
            yield record.measurement.enthalpy, f"{record.name} ({record.species.label})"
    if species.charge:
        yield enthalpy + species.charge * _ELECTRON_ENTHALPY, "the thermal electron convention"
    else:
        for energy in _EXCITATION_ENERGIES.get(species.formula, ()):
            yield enthalpy + energy, "an excited state"


@cache
def _index_isomers() -> dict[tuple[str, int], list[MeasuredSpecies]]:
    isomers: dict[tuple[str, int], list[MeasuredSpecies]] = {}
    for record in iter_measured():
        isomers.setdefault((record.species.formula, record.species.charge), []).append(record)
    return isomers
