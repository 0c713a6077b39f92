"""The torsions of a geometry, and the symmetry that it has once they turn.

Cutting the rotatable bonds leaves a tree of rigid groups. The total symmetry number is that of the
central group, times the order of each other group about the bond that holds it. It is the same in
every conformer.
"""

from collections.abc import Sequence
from functools import cached_property
from math import lcm
from typing import NamedTuple

import numpy as np
from rdkit import Chem, rdBase

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS, get_covalent_radius
from dftcal.fragments.skeleton import build_skeleton
from dftcal.thermo.inertia import get_masses
from dftcal.thermo.relaxation_energy import build_rigid_motions
from dftcal.thermo.symmetry import Symmetry, find_symmetry

_MIN_SINGLE_BOND_RATIO = 0.915  # of the sum of covalent radii; a double bond is shorter
_MAX_SINGLE_BOND_RATIO = 1.15
_MAX_LINEAR_COSINE = np.cos(np.radians(160))
_MIN_PYRAMID_VOLUME = 0.4  # the volume of three unit bonds, which is 0.77 at tetrahedral angles
_SYMMETRY_TOLERANCES = (0.3, 0.15, 0.06, 0.005)  # Å: a top bends a little as it turns


class TorsionEnd(NamedTuple):
    """The atom at one end of a torsion's axis.

    Attributes
    ----------
    inner
        Its neighbour along the axis.
    substituents
        Its other neighbours.
    shape
        ``flat`` or ``pyramid``, or with one arm ``bent``.
    order
        The rotational symmetry number of this side.
    label
        Its element, hydrogens and number of neighbours, as in ``CH2(4)``.
    """

    atom: int
    symbol: str
    inner: int
    substituents: tuple[int, ...]
    shape: str
    order: int
    label: str


class Torsion(NamedTuple):
    """A rotation about a single bond, or about a linear chain such as that of 2-butyne.

    Attributes
    ----------
    motion
        The mass-weighted displacement for one radian, with no overall rotation or translation.
    key
        What equivalent torsions have in common.
    """

    ends: tuple[TorsionEnd, TorsionEnd]
    motion: Floats
    key: tuple[int, ...]

    @property
    def period(self) -> int:
        """The periods in a full rotation. A top, such as methyl, has more than one."""
        return lcm(*(end.order for end in self.ends))

    @property
    def moment(self) -> float:
        """The reduced moment of inertia in u Å², exact as in Pitzer, J. Chem. Phys. 14, 239."""
        return float(self.motion @ self.motion)

    @property
    def name(self) -> str:
        """The axis, with atoms counted from one."""
        return "-".join(f"{end.symbol}{end.atom + 1}" for end in self.ends)

    def compute_angle(self, positions: Floats) -> Floats:
        """Return its dihedral angle in one geometry or several, averaged over its substituents."""
        near, far = (positions[..., end.atom, :] for end in self.ends)
        axis = (far - near) / np.linalg.norm(far - near, axis=-1, keepdims=True)
        angles = []
        for first in self.ends[0].substituents:
            for second in self.ends[1].substituents:
                a = np.cross(axis, positions[..., first, :] - near)
                b = np.cross(axis, positions[..., second, :] - far)
                angles.append(np.arctan2((np.cross(a, b) * axis).sum(-1), (a * b).sum(-1)))
        unwrapped = np.unwrap(np.atleast_2d(np.transpose(angles)), axis=0)
        return unwrapped[0, 0] + (unwrapped - unwrapped[0]).mean(axis=1)


class Skeleton:
    """A geometry in Å, with its bonds."""

    def __init__(
        self, numbers: Sequence[int], positions: Floats, bonds: Sequence[tuple[int, int]]
    ) -> None:
        self.numbers, self.positions, self.bonds = numbers, positions, bonds
        self.neighbours: list[list[int]] = [[] for _ in numbers]
        for a, b in bonds:
            self.neighbours[a].append(b)
            self.neighbours[b].append(a)
        self.molecule = build_skeleton(numbers, bonds)
        self.rings = [tuple(ring) for ring in Chem.GetSymmSSSR(self.molecule)]
        self._axes = self._find_axes()

    @cached_property
    def torsions(self) -> list[Torsion]:
        """Each rotation about a single bond that is in no ring, and is not terminal."""
        root_masses = np.repeat(np.sqrt(get_masses(self.numbers)), 3)
        rigid, torsions = build_rigid_motions(self.positions).reshape(6, -1) * root_masses, []
        for chain in self._axes:
            ends = self._build_end(*chain[:2]), self._build_end(*chain[:-3:-1])
            near, far = self.positions[[chain[0], chain[-1]]]
            displacement = np.cross(
                (far - near) / np.linalg.norm(far - near), self.positions - near
            )
            displacement[self._find_component(chain[0], {frozenset(chain[:2])})] = 0
            key = tuple(sorted(self.ranks[end.atom] for end in ends))
            torsions.append(
                Torsion(ends, project_out(displacement.ravel() * root_masses, rigid), key)
            )
        return torsions

    @cached_property
    def ranks(self) -> list[int]:
        """A number for each atom, which equivalent atoms share."""
        return list(Chem.CanonicalRankAtoms(self._build_stereo_molecule(1), breakTies=False))

    @cached_property
    def forms(self) -> set[str]:
        """The SMILES of it and of its mirror image, which no torsion changes."""
        return {Chem.MolToSmiles(self._build_stereo_molecule(handedness)) for handedness in (1, -1)}

    @cached_property
    def pseudorotating(self) -> list[tuple[int, ...]]:
        """The isolated five-membered rings that are saturated enough to pseudorotate."""
        isolated = (
            r for r in self.rings if sum(bool({*r} & {*other}) for other in self.rings) == 1
        )
        return [
            r
            for r in isolated
            if len(r) == 5 and sum(map(self.is_flat, r)) < 2 and self._has_single_bonds(r)
        ]

    def has_bonds_of(self, other: "Skeleton") -> bool:
        """Return whether another geometry's atoms, in their order, have the same bonds."""
        return set(map(frozenset, self.bonds)) == set(map(frozenset, other.bonds))

    def compute_symmetry(self, racemic: bool = True) -> Symmetry:
        """Return the total symmetry number, and the mirror forms that no torsion leads to."""
        ends = {(end.atom, end.inner): end for torsion in self.torsions for end in torsion.ends}
        opposite_ends = {
            a: b for torsion in self.torsions for a, b in (torsion.ends, torsion.ends[::-1])
        }
        groups = {frozenset(self._find_rigid_group(atom)) for atom, _ in ends} or {
            frozenset(self._find_rigid_group(0))
        }
        number, remaining = 1, set(groups)
        while len(remaining) > 1:  # prune the leaf groups, until one or none is left
            inside = set().union(*remaining)
            attachments = {
                group: [
                    e for e in ends.values() if e.atom in group and opposite_ends[e].atom in inside
                ]
                for group in remaining
            }
            outer = {
                group: group_ends[0]
                for group, group_ends in attachments.items()
                if len(group_ends) == 1
            }
            number *= int(np.prod([end.order for end in outer.values()], dtype=object))
            if not (remaining := remaining - outer.keys()):
                number *= 3 - len({self.ranks[end.atom] for end in outer.values()})
        if remaining:
            number *= self._compute_group_symmetry(min(remaining.pop())).number
        if "@" in min(self.forms):
            return Symmetry(number, len(self.forms) if racemic else 1)
        complex_groups = (group for group in groups if not self._is_simple_group(group))
        return Symmetry(
            number,
            max((self._compute_group_symmetry(min(p))[1] for p in complex_groups), default=1),
        )

    def _find_axes(self) -> list[list[int]]:
        """Return the atoms along each axis, from one end to the other."""
        axes = {}
        for a, b in self.bonds:
            if (
                self._compute_distance_ratio(a, b) < _MIN_SINGLE_BOND_RATIO
                or self.molecule.GetBondBetweenAtoms(a, b).IsInRing()
            ):
                continue
            chain = [a, b]
            for _ in range(2):
                while self._is_linear(chain[-1]):
                    chain.append(sum(self.neighbours[chain[-1]]) - chain[-2])
                chain.reverse()
            if min(len(self.neighbours[chain[0]]), len(self.neighbours[chain[-1]])) > 1:
                axes[frozenset(chain)] = chain
        return list(axes.values())

    def _compute_distance_ratio(self, a: int, b: int) -> float:
        radii = get_covalent_radius(self.numbers[a]) + get_covalent_radius(self.numbers[b])
        return float(np.linalg.norm(self.positions[a] - self.positions[b])) / radii

    def _compute_bond_directions(self, atom: int) -> Floats:
        vectors = self.positions[self.neighbours[atom]] - self.positions[atom]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _is_linear(self, atom: int) -> bool:
        if len(self.neighbours[atom]) != 2:
            return False
        # A hydrogen in transfer between two atoms has no fixed angle.
        return self.numbers[atom] == 1 or bool(
            np.dot(*self._compute_bond_directions(atom)) < _MAX_LINEAR_COSINE
        )

    def is_flat(self, atom: int) -> bool:
        """Return whether an atom has three neighbours, nearly in its plane."""
        return (
            len(self.neighbours[atom]) == 3
            and abs(np.linalg.det(self._compute_bond_directions(atom))) < _MIN_PYRAMID_VOLUME
        )

    def _has_single_bonds(self, ring: tuple[int, ...]) -> bool:
        pairs = zip(ring, (*ring[1:], ring[0]), strict=True)
        return all(
            _MIN_SINGLE_BOND_RATIO + 0.02
            < self._compute_distance_ratio(a, b)
            < _MAX_SINGLE_BOND_RATIO
            for a, b in pairs
        )

    def _find_component(self, atom: int, cut_bonds: set[frozenset[int]]) -> list[int]:
        component = [atom]
        for current in component:
            component += [
                n
                for n in self.neighbours[current]
                if n not in component and {current, n} not in cut_bonds
            ]
        return component

    def _find_rigid_group(self, atom: int) -> list[int]:
        return self._find_component(
            atom, {frozenset(p) for c in self._axes for p in (c[:2], c[-2:])}
        )

    def _is_simple_group(self, group: frozenset[int]) -> bool:
        """Return whether a group is one atom with terminal atoms, and no invertible pyramid."""
        centres = [atom for atom in group if len(self.neighbours[atom]) > 1]
        return len(centres) == 1 and len(self.neighbours[centres[0]]) != 3

    def _build_end(self, atom: int, inner: int) -> TorsionEnd:
        substituents = tuple(other for other in self.neighbours[atom] if other != inner)
        order = len(substituents) if len({self.ranks[a] for a in substituents}) == 1 else 1
        if order > 1 and not self._is_simple_group(frozenset(self._find_rigid_group(atom))):
            order = self._compute_group_symmetry(atom, inner).number
        shape = "bent" if len(substituents) == 1 else "flat" if self.is_flat(atom) else "pyramid"
        hydrogens = sum(self.numbers[a] == 1 for a in substituents)
        symbol = SYMBOLS[self.numbers[atom]]
        label = f"{symbol}H{hydrogens}({len(substituents) + 1})"
        return TorsionEnd(atom, symbol, inner, substituents, shape, order, label)

    def _compute_group_symmetry(self, atom: int, axis_atom: int | None = None) -> Symmetry:
        """Return the symmetry of an atom's rigid group with the atoms attached to it."""
        group = self._find_rigid_group(atom)
        attached_atoms = {n: a for a in group for n in self.neighbours[a] if n not in group}
        atoms, positions = [*group, *attached_atoms], self.positions.copy()
        for ring in self.pseudorotating:
            if ring[0] in group and all(len(self.neighbours[a]) == 1 for a in {*group} - {*ring}):
                self._flatten(ring, positions)
        labels = [-1 if member == axis_atom else self.ranks[member] for member in atoms]
        return find_symmetry(
            [self.numbers[a] for a in atoms], positions[atoms], labels, _SYMMETRY_TOLERANCES
        )

    def _flatten(self, ring: tuple[int, ...], positions: Floats) -> None:
        """Put a ring and its neighbours at their mean positions during pseudorotation."""
        for index, atom in enumerate(ring):
            outward = np.array([np.cos(0.4 * np.pi * index), np.sin(0.4 * np.pi * index), 0])
            before, after = (
                self.positions[[ring[index - 1], ring[index - 4]]] - self.positions[atom]
            )
            others = [other for other in self.neighbours[atom] if other not in ring]
            others.sort(key=lambda other: self.positions[other] @ np.cross(after, before))
            positions[atom] = 1.3 * outward
            for other, height in zip(others, (-1, 1) if len(others) > 1 else (0,), strict=False):
                positions[other] = 2 * outward + [0, 0, height]

    def _build_stereo_molecule(self, handedness: int) -> Chem.Mol:
        molecule, conformer = Chem.RWMol(self.molecule), Chem.Conformer(len(self.numbers))
        conformer.SetPositions(handedness * np.asarray(self.positions, dtype=float))
        molecule.AddConformer(conformer)
        for a, b in self.bonds:
            bond = molecule.GetBondBetweenAtoms(a, b)
            is_planar = self.is_flat(a) and self.is_flat(b)
            if (
                is_planar
                and self._compute_distance_ratio(a, b) < _MIN_SINGLE_BOND_RATIO - 0.02
                and not bond.IsInRing()
            ):
                bond.SetBondType(Chem.BondType.DOUBLE)
        molecule.UpdatePropertyCache(strict=False)
        with rdBase.BlockLogs():
            Chem.AssignStereochemistryFrom3D(molecule)
        return molecule


def project_out(vectors: Floats, rows: Floats) -> Floats:
    """Return the part of a vector, or of each column, that is orthogonal to `rows`."""
    return vectors - rows.T @ np.linalg.lstsq(rows.T, vectors, rcond=1e-8)[0]
