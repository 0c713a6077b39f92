"""The best Lewis structures of a skeleton, and their average.

Each atom may take a few states (π bonds, formal charge, unshared radical electrons), each with a
cost. The structures of least total cost that have the species' charge and spin are its resonance
forms. Dynamic programming over the atoms counts them all without listing them, so C60's 12,500
Kekulé forms take a fraction of a second.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import product
from math import inf, prod
from typing import NamedTuple

from dftcal.core.elements import HALOGENS, get_valence_electron_count
from dftcal.core.errors import StructureError
from dftcal.core.species import Species

MAX_STATE_COUNT = 300_000
# Metal atoms have many neighbours and spin states, so few states can have very many transitions.
MAX_TRANSITION_COUNT = 3_000_000

# Costs are ordered to give the forms that chemists draw: ozone and CO with separated charges,
# but a carbene rather than an ylide, and a diradical rather than a carbocation with a carbanion.
_RADICAL_COST = 10
_CATION_COST = {7: 4, 15: 4, 33: 4, 8: 8, 16: 7, 34: 7} | dict.fromkeys(HALOGENS, 12)
_ANION_COST = {8: 4, 16: 4, 34: 4, 7: 5, 5: 4, 13: 4} | dict.fromkeys(HALOGENS, 4)
_OTHER_CATION_COST = 14
_OTHER_ANION_COST = 7
_MAX_METAL_NEIGHBOURS = 12
_COST_LIMITS = (0, 10, 20, 40, 80, inf)


class Form(NamedTuple):
    """Bond orders, formal charges and radical electrons, in the species' bond and atom order."""

    orders: list[float]
    charges: list[float]
    radicals: list[float]


class LewisStructure(NamedTuple):
    """The average over a species' resonance forms, and one of them."""

    average: Form
    example: Form


class ResonancePenalties(NamedTuple):
    """Further costs: of each atom's radical electrons, and of each bond by its π bonds."""

    radicals: list[float]
    bonds: dict[frozenset[int], tuple[float, float, float]]


class _AtomState(NamedTuple):
    cost: int
    charge: int
    radicals: int


# Atomic number, neighbours (hydrogens included), and the later atoms that may share a π bond.
_Atom = tuple[int, int, tuple[int, ...]]
# The π bonds already assigned to later atoms, the charge so far, and the unpaired electrons.
_SearchState = tuple[tuple[tuple[int, int], ...], int, int]
_Transition = tuple[_SearchState, _AtomState, tuple[int, ...]]
_Layer = dict[_SearchState, tuple[float, int, list[_Transition]]]
# A `ResonancePenalties` for each `_Atom` and its later atoms.
_AtomPenalties = tuple[tuple[float, tuple[tuple[float, ...], ...]], ...]


def find_lewis_structure(
    species: Species, penalties: ResonancePenalties | None = None
) -> LewisStructure:
    """Find the resonance forms of a species.

    Examples
    --------
    >>> ozone = Species((8, 8, 8), (0, 0, 0), ((0, 1), (1, 2)), charge=0, multiplicity=1)
    >>> find_lewis_structure(ozone).average
    Form(orders=[1.5, 1.5], charges=[-0.5, 1.0, -0.5], radicals=[0.0, 0.0, 0.0])
    """
    neighbours = species.neighbours()
    kinds = [
        (number, hydrogens + len(others))
        for number, hydrogens, others in zip(
            species.numbers, species.hydrogens, neighbours, strict=True
        )
    ]
    active = {atom for atom, kind in enumerate(kinds) if not is_saturated(*kind)}
    active |= {
        other for atom in active for other in neighbours[atom] if can_form_pi_bond(*kinds[other])
    }

    # A neutral singlet's π systems are independent, and small ones are already in the cache.
    spin = species.multiplicity - 1
    partitions = [list(_iter_components(active, neighbours))] if species.charge == spin == 0 else []
    partitions.append(
        [[atom for part in _iter_components(range(len(kinds)), neighbours) for atom in part]]
    )
    for parts in partitions:
        problems = [_build_pi_system(part, kinds, neighbours) for part in parts]
        solutions = [
            solve_system(
                atoms,
                species.charge,
                spin,
                _select_penalties(part, atoms, penalties) if penalties else (),
            )
            for part, atoms in zip(parts, problems, strict=True)
        ]
        solved_parts = [solution for solution in solutions if solution]
        # A system with radical electrons might lower its cost by charge transfer to another.
        if len(solved_parts) == len(parts) and (
            len(parts) < 2 or not any(any(solution.average.radicals) for solution in solved_parts)
        ):
            return _assemble_parts(species, parts, problems, solved_parts)
    raise StructureError(
        f"No Lewis structure of {species.formula} with these bonds has charge {species.charge} "
        f"and multiplicity {species.multiplicity}. Check the structure, charge and multiplicity."
    )


def can_bind(number: int, degree: int) -> bool:
    """Return whether an atom of element `number` can have `degree` neighbours."""
    return bool(_list_atom_states(number, degree))


@cache
def _list_atom_states(number: int, degree: int) -> dict[int, list[_AtomState]]:
    """Return the allowed states of an atom, by its number of π bonds."""
    states: dict[int, list[_AtomState]] = defaultdict(list)
    electrons = get_valence_electron_count(number)
    for charge, pi in product((0, 1, -1), range(min(2 * degree, 4) + 1)):
        cost = 0
        if charge > 0:
            cost = _CATION_COST.get(number, _OTHER_CATION_COST)
        elif charge < 0:
            is_terminal_triple = (number, degree, pi) == (6, 1, 2)  # CO, isocyanides, acetylides
            cost = 1 if is_terminal_triple else _ANION_COST.get(number, _OTHER_ANION_COST)
        if electrons is None:  # A transition metal follows no octet rule.
            if degree <= _MAX_METAL_NEIGHBOURS:
                states[pi] += [_AtomState(cost + pi + spin, charge, spin) for spin in range(8)]
            continue
        electron_count = electrons - charge
        shell = 2 if number <= 2 else 8
        min_valence = min(electron_count, shell - electron_count)
        valences = range(min_valence, (electron_count if number > 10 else min_valence) + 1, 2)
        valence = next((valence for valence in valences if valence >= degree + pi), None)
        if valence is not None and min_valence >= 0:
            radicals = valence - degree - pi
            # A carbene's two electrons cost as much as one radical; a nitrene's cost more.
            cost += _RADICAL_COST * ((radicals + 1) // 2) + 4 * (
                radicals > 1 and electron_count > 4
            )
            cost += (valence - min_valence) // 2 * (_RADICAL_COST + 1 if number in HALOGENS else 1)
            states[pi].append(_AtomState(cost, charge, radicals))
    return dict(states)


@cache
def is_saturated(number: int, degree: int) -> bool:
    """Return whether an atom with `degree` neighbours needs no π bond, charge or radical."""
    return get_valence_electron_count(number) is not None and _AtomState(
        0, 0, 0
    ) in _list_atom_states(number, degree).get(0, ())


@cache
def can_form_pi_bond(number: int, degree: int) -> bool:
    """Return whether an atom with `degree` neighbours can have a π bond at all."""
    return any(_list_atom_states(number, degree))


def _iter_components(atoms: Iterable[int], neighbours: list[list[int]]) -> Iterator[list[int]]:
    """Yield each connected set of these atoms in breadth-first order."""
    unvisited = set(atoms)
    while unvisited:
        component = [min(unvisited)]
        unvisited.remove(component[0])
        for atom in component:
            reached = [other for other in neighbours[atom] if other in unvisited]
            unvisited.difference_update(reached)
            component += reached
        yield component


def _build_pi_system(
    part: list[int], kinds: list[tuple[int, int]], neighbours: list[list[int]]
) -> tuple[_Atom, ...]:
    """Renumber a set of atoms from zero, so that equal π systems share one cached solution."""
    local_indices = {atom: index for index, atom in enumerate(part)}
    return tuple(
        (
            *kinds[atom],
            tuple(local_indices[o] for o in neighbours[atom] if local_indices.get(o, -1) > index),
        )
        for index, atom in enumerate(part)
    )


def _select_penalties(
    part: list[int], atoms: tuple[_Atom, ...], penalties: ResonancePenalties
) -> _AtomPenalties:
    return tuple(
        (
            penalties.radicals[atom],
            tuple(penalties.bonds[frozenset((atom, part[o]))] for o in later),
        )
        for atom, (_, _, later) in zip(part, atoms, strict=True)
    )


@lru_cache(maxsize=20_000)
def solve_system(
    atoms: tuple[_Atom, ...], charge: int, spin: int, penalties: _AtomPenalties = ()
) -> LewisStructure | None:
    """Solve one π system; bonds are in the order in which `atoms` lists them."""
    if not all(can_bind(number, degree) for number, degree, _ in atoms):
        return None
    goal: _SearchState = ((), charge, spin)
    for cost_limit in _COST_LIMITS:
        layers = _search_states(atoms, spin, cost_limit, penalties)
        if goal in layers[-1]:
            return _average_forms(layers, goal)
    return None


def _search_states(
    atoms: Sequence[_Atom], spin: int, cost_limit: float, penalties: _AtomPenalties
) -> list[_Layer]:
    """For each atom, map each search state to its minimum cost, path count and transitions."""
    max_pi = [max(_list_atom_states(number, degree)) for number, degree, _ in atoms]
    layers: list[_Layer] = [{((), 0, 0): (0, 1, [])}]
    state_count = transition_count = 0
    for index, (number, degree, later) in enumerate(atoms):
        states = _list_atom_states(number, degree)
        ranges = [range(min(2, max_pi[index], max_pi[other]) + 1) for other in later]
        option_count = max(map(len, states.values()))
        transition_count += len(layers[-1]) * prod(map(len, ranges)) * option_count
        if state_count > MAX_STATE_COUNT or transition_count > MAX_TRANSITION_COUNT:
            raise StructureError(
                "The conjugated system or metal cluster has too many resonance forms to count. "
                "Correct a smaller model compound or, if it is a slab, set its cell and pbc."
            )
        pi_assignments = list(product(*ranges))
        radical_cost, bond_costs = penalties[index] if penalties else (0, ())
        assignment_costs = [
            sum(bond[pi] for bond, pi in zip(bond_costs, s, strict=False)) for s in pi_assignments
        ]
        layer: _Layer = {}
        for previous, (previous_cost, path_count, _) in layers[-1].items():
            pending_pi = dict(previous[0])
            incoming_pi = pending_pi.pop(index, 0)
            for assignment, assignment_cost in zip(pi_assignments, assignment_costs, strict=True):
                options = [
                    (total, state)
                    for state in states.get(incoming_pi + sum(assignment), ())
                    if (
                        total := previous_cost
                        + assignment_cost
                        + state.cost
                        + radical_cost * state.radicals
                    )
                    <= cost_limit
                ]
                if not options:
                    continue
                added = {
                    o: pending_pi.get(o, 0) + pi
                    for o, pi in zip(later, assignment, strict=True)
                    if pi
                }
                if any(pi > max_pi[other] for other, pi in added.items()):
                    continue
                next_pending_pi = tuple(sorted((pending_pi | added).items()))
                for total, state in options:
                    unpaired = min(spin, previous[2] + state.radicals)
                    successor = (next_pending_pi, previous[1] + state.charge, unpaired)
                    transition = (previous, state, assignment)
                    best = layer.get(successor)
                    if best is None or total < best[0]:
                        layer[successor] = (total, path_count, [transition])
                    elif total == best[0]:
                        layer[successor] = (total, best[1] + path_count, [*best[2], transition])
        state_count += len(layer)
        layers.append(layer)
    return layers


def _average_forms(layers: list[_Layer], goal: _SearchState) -> LewisStructure:
    """Backtrack from `goal`, weighting each transition by the forms that pass through it."""
    form_count = layers[-1][goal][1]
    average, example = Form([], [], []), Form([], [], [])
    suffix_counts = {goal: 1}
    example_state = goal
    for layer, previous_layer in zip(layers[:0:-1], layers[-2::-1], strict=True):
        example_state, state, assignment = layer[example_state][2][0]
        _insert_first_atom(example, [state.charge, state.radicals, *assignment])
        sums = [0] * (2 + len(assignment))
        previous_suffix_counts: dict[_SearchState, int] = defaultdict(int)
        for current, path_count in suffix_counts.items():
            for previous, state, assignment in layer[current][2]:
                previous_suffix_counts[previous] += path_count
                for index, value in enumerate((state.charge, state.radicals, *assignment)):
                    sums[index] += value * path_count * previous_layer[previous][1]
        _insert_first_atom(average, [total / form_count for total in sums])
        suffix_counts = previous_suffix_counts
    return LewisStructure(average, example)


def _insert_first_atom(form: Form, values: Sequence[float]) -> None:
    form.charges.insert(0, values[0])
    form.radicals.insert(0, values[1])
    form.orders[:0] = [1 + pi for pi in values[2:]]


def _assemble_parts(
    species: Species,
    parts: list[list[int]],
    problems: list[tuple[_Atom, ...]],
    solved_parts: list[LewisStructure],
) -> LewisStructure:
    """Merge `solved_parts`, in the species' atom and bond order."""
    size = len(species.numbers)
    structure = LewisStructure(
        *(Form([1.0] * len(species.bonds), [0.0] * size, [0.0] * size) for _ in "ae")
    )
    bond_indices = (
        {frozenset(bond): index for index, bond in enumerate(species.bonds)} if parts else {}
    )
    for part, problem, solution in zip(parts, problems, solved_parts, strict=True):
        bonds = [
            bond_indices[frozenset((atom, part[other]))]
            for atom, (_, _, later) in zip(part, problem, strict=True)
            for other in later
        ]
        for form, solved in zip(structure, solution, strict=True):
            for values, indices, part_values in zip(form, (bonds, part, part), solved, strict=True):
                for index, value in zip(indices, part_values, strict=True):
                    values[index] = value
    return structure
