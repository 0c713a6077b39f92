"""The terms of the correction to the entropy and heat capacity of a gas with its rotors.

Some terms hold at every level: other conformers, coupling and anharmonicity. Others are for the
frequencies of tight binding alone. A rotor that the user scanned has none of its own.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.level_traits import Rung, classify_level
from dftcal.core.species import Species
from dftcal.core.units import GAS_CONSTANT, STANDARD_TEMPERATURE
from dftcal.fragments.counts import Counts, count_fragments, tabulate_rows
from dftcal.fragments.families import Fragment
from dftcal.thermo.flexible_gas import FlexibleGas
from dftcal.thermo.rotors import Rotor
from dftcal.thermo.torsions import Skeleton

MOTION_FAMILY = "motions"
BAND_FAMILY = "bands"
TIGHT_BINDING_PREFIX = "tight binding: "
#: The descriptors of a species' residual variance. The last three mark only training rows.
THERMAL_DESCRIPTORS = (
    "constant",
    "tight binding",
    "soft modes",
    "soft modes in tight binding",
    "tops",
    "torsions",
    "rings",
    "any motion in tight binding",
    "open shell",
    "a library's value",
    "a library's value at DFT",
    "rotors from another job",
)
_TOP = "top"
_TORSION = "torsion"
_RING = "flexible ring"
_BAND_CENTRES = np.log([50, 120, 250, 500, 900, 1400, 3000])  # 1/cm
_MAX_HYDROGEN_BOND_LENGTH = 2.6  # Å
# The suffixes of the families of fragments by which tight binding's errors are counted.
_SMALL_FAMILY_SUFFIXES = (
    *("0 bonds", "1 bond", "elements, 2 bonds", "valences, 2 bonds", "atom types, 2 bonds"),
    *("shapes, 3 bonds", "shapes, 3 bonds of any order", "shapes, 4 bonds of any order"),
    *("rings by size", "rings by atoms", "rings by unsaturation", "sites"),
)


def is_tight_binding(gas: FlexibleGas) -> bool:
    """Say whether a gas has the frequencies of GFN-xTB."""
    level = gas.harmonic.level
    return classify_level(level and (level.geometry or level)).rung is Rung.TIGHT_BINDING


def count_terms(species: Sequence[Species], gases: Sequence[FlexibleGas]) -> Counts:
    """Return the terms of each gas, with `THERMAL_DESCRIPTORS` as the descriptors."""
    rows, uses_tight_binding = (
        list(map(count_shared_terms, gases)),
        np.array(list(map(is_tight_binding, gases))),
    )
    descriptors = np.array(
        list(map(_compute_descriptors, species, gases, rows, uses_tight_binding))
    )
    for row in (
        row for row, is_selected in zip(rows, uses_tight_binding, strict=True) if is_selected
    ):
        row.update({_add_tight_binding_prefix(term): amount for term, amount in row.items()})
    counts = tabulate_rows([row or {Fragment(MOTION_FAMILY, _TOP): 0} for row in rows])
    if uses_tight_binding.any():
        basic = count_fragments(species)
        columns = [
            i
            for i, fragment in enumerate(basic.fragments)
            if fragment.family.endswith(_SMALL_FAMILY_SUFFIXES)
        ]
        matrix = sparse.hstack(
            [counts.matrix, basic.matrix[:, columns] * uses_tight_binding[:, None]], "csr"
        )
        fragments = counts.fragments + [
            _add_tight_binding_prefix(basic.fragments[i]) for i in columns
        ]
        matrix.eliminate_zeros()
        counts = counts._replace(matrix=matrix, fragments=fragments).drop_empty_columns()
    return counts._replace(elements=np.zeros((len(rows), len(SYMBOLS))), descriptors=descriptors)


def count_shared_terms(gas: FlexibleGas) -> dict[Fragment, float]:
    """Return the terms that hold at every level."""
    skeleton, motions = gas.skeleton, gas.motions
    term_counts: Counter[Fragment] = Counter()
    unscanned_rotors = [rotor for rotor in motions.rotors if rotor.torsion and not rotor.is_scanned]
    for rotor in unscanned_rotors:
        term_counts.update(_count_rotor_terms(rotor, skeleton))
    axes = [r.torsion.ends for r in motions.rotors if r.torsion and r.torsion.period == 1]
    for first, second in combinations(axes, 2):
        for joint in {end.label for end in first if end.atom in (second[0].atom, second[1].atom)}:
            term_counts.update(
                [Fragment(MOTION_FAMILY, "neighbouring torsions"), Fragment("joints", joint)]
            )
    for ring in skeleton.rings:
        saturated = sum(not skeleton.is_flat(atom) for atom in ring)
        if len(ring) > 3 and any(len(skeleton.neighbours[atom]) == 4 for atom in ring):
            size = f"{min(len(ring), 8)}-ring"
            term_counts.update([Fragment(MOTION_FAMILY, _RING), Fragment("flexible rings", size)])
            term_counts[
                Fragment("flexible rings", f"{size} with {min(saturated, 8)} saturated")
            ] += 1
    terms: dict[Fragment, float] = dict(term_counts)
    terms[Fragment(MOTION_FAMILY, "pucker")] = sum(not rotor.torsion for rotor in motions.rotors)
    if any(rotor.torsion and rotor.torsion.period == 1 for rotor in unscanned_rotors):
        terms[Fragment("hydrogen bonds", "within")] = _count_hydrogen_bonds(skeleton)
    terms[Fragment("coupling", "of curvatures")] = max(motions.potential_coupling, -3)
    terms[Fragment("coupling", "of moments")] = motions.kinetic_coupling / 3
    band_positions = np.interp(
        np.log(motions.frequencies), _BAND_CENTRES, range(len(_BAND_CENTRES))
    )
    for band, centre in enumerate(np.exp(_BAND_CENTRES)):
        terms[Fragment(BAND_FAMILY, f"{centre:.0f}")] = np.maximum(
            1 - abs(band_positions - band), 0
        ).sum()
    return terms


def _count_rotor_terms(rotor: Rotor, skeleton: Skeleton) -> dict[Fragment, float]:
    assert rotor.torsion
    motion, ends = _TOP if rotor.torsion.period > 1 else _TORSION, rotor.torsion.ends
    kind, labels = f"{motion}, {rotor.torsion_type.kind}", [end.label for end in ends]
    arms = [
        "".join(sorted(_label_substituent(skeleton, arm) for arm in end.substituents))
        for end in ends
    ]
    # A rotor that is nearly free has the same entropy whatever its barrier.
    stiffness = np.log((rotor.curvature + 10) / (rotor.torsion_type.curvature + 10))
    terms: Counter[Fragment] = Counter(
        [
            Fragment(MOTION_FAMILY, motion),
            Fragment(f"{motion}s by kind", kind),
            Fragment(f"{motion}s by ends", "-".join(sorted(labels))),
            *(Fragment(f"{motion}s by one end", label) for label in labels),
            *(Fragment(f"{motion}s by arms", a + b) for a, b in zip(labels, arms, strict=True)),
            Fragment(f"{motion}s in full", "-".join(sorted(map(str.__add__, labels, arms)))),
        ]
    )
    return {
        **terms,
        Fragment("stiffness", motion): stiffness,
        Fragment("stiffness", kind): stiffness,
    }


def _label_substituent(skeleton: Skeleton, atom: int) -> str:
    heavy = sum(skeleton.numbers[other] > 1 for other in skeleton.neighbours[atom])
    branched = "y" * (heavy > 2) if len(skeleton.neighbours[atom]) == 4 else ""
    return f"{SYMBOLS[skeleton.numbers[atom]]}{len(skeleton.neighbours[atom])}{branched}"


def _count_hydrogen_bonds(skeleton: Skeleton) -> int:
    """Count the O–H and N–H that point at an acceptor over three bonds away."""
    numbers, neighbours = skeleton.numbers, skeleton.neighbours
    acceptors, count = [atom for atom, number in enumerate(numbers) if number in (7, 8, 9)], 0
    for donor in acceptors:
        excluded = {
            donor,
            *neighbours[donor],
            *(
                second_neighbour
                for atom in neighbours[donor]
                for second_neighbour in neighbours[atom]
            ),
        }
        others = skeleton.positions[[atom for atom in acceptors if atom not in excluded]]
        for hydrogen in (atom for atom in neighbours[donor] if numbers[atom] == 1):
            distances = np.linalg.norm(others - skeleton.positions[hydrogen], axis=1)
            count += bool((distances < _MAX_HYDROGEN_BOND_LENGTH).any())
    return count


def _add_tight_binding_prefix(term: Fragment) -> Fragment:
    return term._replace(family=TIGHT_BINDING_PREFIX + term.family)


def _compute_descriptors(
    species: Species, gas: FlexibleGas, terms: dict[Fragment, float], uses_tight_binding: bool
) -> Floats:
    # The heat capacity of the vibrations is how much the entropy changes with their scale.
    softness = np.log(0.3 + gas.vibrations.heat_capacity(STANDARD_TEMPERATURE) / GAS_CONSTANT) - 1.5
    motions = [terms.get(Fragment(MOTION_FAMILY, name), 0) for name in (_TOP, _TORSION, _RING)]
    is_open_shell = species.multiplicity > 1
    return np.r_[
        1,
        uses_tight_binding,
        softness,
        softness * uses_tight_binding,
        np.log1p(motions),
        any(motions) * uses_tight_binding,
        is_open_shell,
        0,
        0,
        0,
    ]
