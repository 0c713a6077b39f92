"""Starting geometries: a seeded search for a molecule's low conformers with a force field."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDistGeom, rdMolTransforms
from rdkit.Chem import rdForceFieldHelpers as fields

from dftcal.core.calculation import Floats
from dftcal.core.elements import get_valence_electron_count
from dftcal.core.errors import NoResultError
from dftcal.core.units import BOHR, HARTREE, KJ_PER_MOL

_MAX_EMBEDDING_COUNT = 60
_STEREO_EMBEDDING_COUNT = 24
_MAX_CONFORMER_COUNT = 6
_MAX_SWEEP_COUNT = 4
_ENERGY_WINDOW = 8.0  # kcal/mol, the unit of the force fields
_ENERGY_TOLERANCE = 0.01  # kcal/mol
_ROTATION_DEGREES = (120, 180, 240)
_ROTOR = Chem.MolFromSmarts("[*]~[!D1&!$(*#*)]-&!@[!D1&!$(*#*)]~[*]")
_PUCKERING = Chem.MolFromSmarts("[X4;R;!r3]")
_POLYHEDRA = {5: Chem.ChiralType.CHI_TRIGONALBIPYRAMIDAL, 6: Chem.ChiralType.CHI_OCTAHEDRAL}
# The two neighbours that are axial, and the number of that order in a SMILES, as in @TB7.
_AXIAL_PERMUTATIONS = {(0, 1): 7, (0, 2): 5, (0, 3): 3, (1, 2): 13, (1, 3): 10, (2, 3): 16}
_PLACEHOLDER_ELEMENT = 30  # zinc, whose bonds are about as long as a heavier halogen's
_Result = TypeVar("_Result")
_DIFFERENCE_STEP = 0.005  # Å
_DEFAULT_CURVATURE = 0.3  # hartree/bohr²


class ForceField:
    """MMFF94 for a molecule with all its hydrogens; else UFF; else none."""

    def __init__(self, molecule: Chem.Mol) -> None:
        self._molecule = Chem.Mol(molecule, quickCopy=True)  # MMFF rewrites aromaticity
        self._molecule.AddConformer(Chem.Conformer(molecule.GetNumAtoms()))
        self._properties = None
        self.name: str | None = None
        with rdBase.BlockLogs():
            is_hypercoordinate = any(atom.GetDegree() in _POLYHEDRA for atom in molecule.GetAtoms())
            if is_hypercoordinate or Chem.SanitizeMol(self._molecule, catchErrors=True):
                return
            self._properties = fields.MMFFGetMoleculeProperties(Chem.Mol(self._molecule))
            if self._properties or fields.UFFHasAllMoleculeParams(self._molecule):
                self.name = "MMFF94" if self._properties else "UFF"

    def minimise_energy(self, positions: Floats) -> tuple[float, Floats]:
        """Return the energy in kcal/mol and the positions in Å of the nearest minimum."""
        field = self._build_field(positions)
        field.Minimize(maxIts=2000)
        return field.CalcEnergy(), self._molecule.GetConformer().GetPositions()

    def compute_hessian(self, positions: Floats) -> Floats:
        """Return approximate second derivatives in atomic units, for positions in Å."""
        if self.name is None:
            return _DEFAULT_CURVATURE * np.eye(positions.size)
        field = self._build_field(positions)

        def compute_gradient(point: Floats) -> Floats:
            field.CalcEnergy(point.tolist())  # refreshes the distances that CalcGrad reads
            return np.array(field.CalcGrad(point.tolist()))

        centre, steps = positions.ravel(), _DIFFERENCE_STEP * np.eye(positions.size)
        rows = np.array(
            [compute_gradient(centre + step) - compute_gradient(centre - step) for step in steps]
        )
        matrix = (
            (rows + rows.T) / (4 * _DIFFERENCE_STEP) * KJ_PER_MOL["kcal/mol"] / HARTREE * BOHR**2
        )
        return np.nan_to_num(matrix)

    def _build_field(self, positions: Floats) -> Any:
        self._molecule.GetConformer().SetPositions(np.ascontiguousarray(positions))
        with rdBase.BlockLogs():
            if self._properties:
                return fields.MMFFGetMoleculeForceField(self._molecule, self._properties)
            return fields.UFFGetMoleculeForceField(self._molecule)


def find_low_conformers(molecule: Chem.Mol, seed: int) -> list[Floats]:
    """Return the positions in Å of a few distinct low conformers, the lowest first.

    ETKDG (Riniker and Landrum, J. Chem. Inf. Model. 55, 2562, 2015) samples the rings and any
    unspecified stereochemistry. Then each bond of the best one is rotated until the energy stops
    falling, which finds the extended form of a long chain that random samples miss.
    """
    field, rotors = ForceField(molecule), _find_rotors(molecule)
    count = (
        4
        + 4 * len(rotors)
        + 2 * len(run_interruptible_search(molecule.GetSubstructMatches, _PUCKERING))
    )
    count += _STEREO_EMBEDDING_COUNT * has_unspecified_stereo(molecule)
    embedded = _embed_conformers(molecule, min(count, _MAX_EMBEDDING_COUNT), seed)
    if field.name is None:
        return embedded[:_MAX_CONFORMER_COUNT]
    minima = [field.minimise_energy(start) for start in embedded]
    minima = [minimum for minimum in minima if has_specified_stereo(molecule, minimum[1])] or minima
    best = min(minima, key=lambda minimum: minimum[0])
    for _ in range(_MAX_SWEEP_COUNT):
        previous_best = best
        for rotor in rotors:
            rotamers = [
                field.minimise_energy(start)
                for start in _generate_rotamers(molecule, best[1], rotor)
            ]
            minima += rotamers
            lowest = min(rotamers, key=lambda minimum: minimum[0])
            best = lowest if lowest[0] < best[0] - _ENERGY_TOLERANCE else best
        if best is previous_best:
            break
    selected: list[tuple[float, Floats]] = []
    for energy, positions in sorted(minima, key=lambda minimum: minimum[0]):
        if energy < best[0] + _ENERGY_WINDOW and (
            not selected or energy > selected[-1][0] + _ENERGY_TOLERANCE
        ):
            selected.append((energy, positions))
    # UFF straightens some bent molecules, such as OClO, into a false minimum.
    return [positions for _, positions in selected[:_MAX_CONFORMER_COUNT]] + embedded[
        : field.name == "UFF"
    ]


def run_interruptible_search(
    search: Callable[..., _Result], *arguments: Any, **options: Any
) -> _Result:
    """Run an RDKit search twice, since it suppresses Ctrl-C and returns a partial result."""
    result = search(*arguments, **options)
    if result != search(*arguments, **options):
        raise KeyboardInterrupt
    return result


def generate_conformer(molecule: Chem.Mol) -> Floats:
    """Return the positions in Å of one conformer, good for its bond lengths."""
    field, positions = ForceField(molecule), _embed_conformers(molecule, 1, 0)[0]
    return field.minimise_energy(positions)[1] if field.name else positions


def has_unspecified_stereo(molecule: Chem.Mol) -> bool:
    """Return whether the molecule leaves a choice between diastereomers."""
    elements = Chem.FindPotentialStereo(Chem.Mol(molecule))
    unspecified = [
        element.type for element in elements if element.specified != Chem.StereoSpecified.Specified
    ]
    centre = Chem.StereoType.Atom_Tetrahedral
    centres = sum(element.type == centre for element in elements)
    return Chem.StereoType.Bond_Double in unspecified or (centre in unspecified and centres > 1)


def has_specified_stereo(molecule: Chem.Mol, positions: Floats) -> bool:
    """Return whether a geometry has all the stereochemistry that the molecule specifies."""
    if not any(mark in Chem.MolToSmiles(molecule) for mark in "@/\\"):
        return True
    perceived = _copy_with_positions(molecule, positions)
    Chem.AssignStereochemistryFrom3D(perceived)
    return run_interruptible_search(perceived.HasSubstructMatch, molecule, useChirality=True)


def _find_rotors(molecule: Chem.Mol) -> list[tuple[int, ...]]:
    """Return a dihedral for each bond whose rotation can give another conformer."""
    ranks = Chem.CanonicalRankAtoms(molecule, breakTies=False)

    def is_top(atom: int, other: int) -> bool:
        neighbours = [a.GetIdx() for a in molecule.GetAtomWithIdx(atom).GetNeighbors()]
        ends = [
            ranks[a]
            for a in neighbours
            if a != other and molecule.GetAtomWithIdx(a).GetDegree() == 1
        ]
        return len(ends) == 3 and len(set(ends)) == 1

    matches = run_interruptible_search(
        molecule.GetSubstructMatches, _ROTOR, uniquify=False, maxMatches=10**6
    )
    dihedrals = {match[1:3]: match for match in matches if match[1] < match[2]}
    return [atoms for (a, b), atoms in dihedrals.items() if not (is_top(a, b) or is_top(b, a))]


def _embed_conformers(molecule: Chem.Mol, count: int, seed: int) -> list[Floats]:
    copy, options = Chem.Mol(molecule), rdDistGeom.ETKDGv3()
    for atom in copy.GetAtoms():
        _assign_polyhedron(atom)
    _replace_hypervalent_atoms(copy)
    # RDKit multiplies the seed by each conformer's number, so zero would make them all alike.
    options.randomSeed = int(np.random.default_rng(seed).integers(1, 2**24))
    options.maxIterations = 50
    for is_strained in (False, True):
        options.useRandomCoords = options.ignoreSmoothingFailures = is_strained
        options.useBasicKnowledge = options.useExpTorsionAnglePrefs = not is_strained
        if is_strained:  # RDKit cannot embed a flattened stereocentre, as in a small propellane
            Chem.RemoveStereochemistry(copy)
            count = _MAX_EMBEDDING_COUNT
        with rdBase.BlockLogs():
            if rdDistGeom.EmbedMultipleConfs(copy, count, options):
                return [conformer.GetPositions() for conformer in copy.GetConformers()]
            if rdDistGeom.EmbedMultipleConfs(copy, count, options):  # the first was interrupted
                raise KeyboardInterrupt
    raise NoResultError(
        "No geometry has this structure. Check its stereochemistry, or give a geometry."
    )


def _assign_polyhedron(atom: Chem.Atom) -> None:
    """Give an atom with five or six neighbours its polyhedron, as also ClF3's T or SF4's seesaw."""
    vertex_count, permutation = atom.GetDegree(), 1
    electrons = (get_valence_electron_count(atom.GetAtomicNum()) or 0) - atom.GetFormalCharge()
    if vertex_count in (3, 4) and vertex_count + (electrons - atom.GetTotalValence()) // 2 == 5:
        # The most electronegative neighbours are axial: the halogens, and the lightest first.
        numbers = [other.GetAtomicNum() for other in atom.GetNeighbors()]
        ranks = [(-(get_valence_electron_count(number) or 0), number) for number in numbers]
        first, second = sorted(sorted(range(vertex_count), key=ranks.__getitem__)[:2])
        vertex_count, permutation = 5, _AXIAL_PERMUTATIONS[first, second]
    if vertex_count in _POLYHEDRA and atom.GetChiralTag() not in _POLYHEDRA.values():
        atom.SetChiralTag(_POLYHEDRA[vertex_count])
        atom.SetUnsignedProp("_chiralPermutation", permutation)


def _replace_hypervalent_atoms(molecule: Chem.Mol) -> None:
    """Replace each atom that RDKit will not embed for its valence, as in ClF3, by one it will."""
    with rdBase.BlockLogs():
        problems = Chem.DetectChemistryProblems(molecule, Chem.SANITIZE_PROPERTIES)
    for problem in problems:
        atom = molecule.GetAtomWithIdx(problem.GetAtomIdx())
        atom.SetAtomicNum(_PLACEHOLDER_ELEMENT)
        atom.SetNoImplicit(True)


def _generate_rotamers(
    molecule: Chem.Mol, positions: Floats, rotor: tuple[int, ...]
) -> list[Floats]:
    copy = _copy_with_positions(molecule, positions)
    conformer = copy.GetConformer()
    angle, geometries = rdMolTransforms.GetDihedralDeg(conformer, *rotor), []
    for rotation in _ROTATION_DEGREES if np.isfinite(angle) else ():
        rdMolTransforms.SetDihedralDeg(conformer, *rotor, angle + rotation)
        geometries.append(conformer.GetPositions())
    return geometries or [positions]


def _copy_with_positions(molecule: Chem.Mol, positions: Floats) -> Chem.Mol:
    copy, conformer = Chem.Mol(molecule), Chem.Conformer(len(positions))
    conformer.SetPositions(np.ascontiguousarray(positions))
    copy.RemoveAllConformers()
    copy.AddConformer(conformer)
    return copy
