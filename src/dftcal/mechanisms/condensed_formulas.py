"""Structures from condensed formulas, such as CH3CHO, HOCH2O2 and iC3H7OH.

A formula is split into groups, each a heavy atom with its hydrogens or an abbreviation. Each
acyclic way to connect them in the written order is tried. A structure is returned only if exactly
one has at most one unpaired electron, so rings, carbenes and diradicals give none.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rdkit import Chem

_MAX_GROUP_COUNT = 24
_MAX_TREE_COUNT = 500
_VALENCES = {"C": 4, "N": 3, "O": 2, "S": 2, "F": 1, "CL": 1, "BR": 1, "I": 1}
# Monovalent groups, each with its free valence on the first atom.
_SUBSTITUENTS = {
    "C2H5": "[CH2]C",
    "C2H3": "[CH]=C",
    "C2H": "[C]#C",
    "C6H5": "[c]1ccccc1",
    "NO2": "[N+](=O)[O-]",
}
# After another group, the prefix of one of these could be an element.
_LEADING_SUBSTITUENTS = {
    "NC3H7": "[CH2]CC",
    "IC3H7": "[CH](C)C",
    "NC4H9": "[CH2]CCC",
    "PC4H9": "[CH2]CCC",
    "SC4H9": "[CH](C)CC",
    "IC4H9": "[CH2]C(C)C",
    "TC4H9": "[C](C)(C)C",
    "AC3H5": "[CH2]C=C",
    "SC3H5": "[CH]=CC",
    "TC3H5": "[C](C)=C",
    "O2N": "[N+](=O)[O-]",
}
_TOKEN = re.compile(
    rf"(?P<substituent>^(?:{'|'.join(_LEADING_SUBSTITUENTS)})|{'|'.join(_SUBSTITUENTS)})(?!\d)"
    r"|(?P<leading>^H[23]?)?(?P<symbol>CL|BR|[CNOSFI])(?P<count>[2-4]?)(?P<trailing>H[2-4]?)?"
    r"|\((?P<branch>[A-Z\d]+)\)(?P<repeats>[23]?)"
)


class _Group(NamedTuple):
    """A fragment, and the bonds that its first atom still needs.

    In parentheses, `parent` is the index of the group that it is bonded to.
    """

    symbol: str
    smiles: str
    valence: int
    parent: int | None = None
    is_branch: bool = False


def parse_condensed_formula(formula: str) -> str | None:
    """Return the SMILES of an upper-case condensed formula, or None if it is not unambiguous.

    Examples
    --------
    >>> parse_condensed_formula("CH3COCH3"), parse_condensed_formula("CH3CHOCH3")
    ('CC(C)=O', None)
    """
    groups = _split_groups(formula)
    if not groups or len(groups) > _MAX_GROUP_COUNT:
        return None
    symbols = {group.symbol for group in groups}
    if "S" in symbols and symbols & {"N", "O", "F", "CL"}:  # the sulfur may be hypervalent
        return None
    trees = list(islice(_enumerate_trees(groups, [-1]), _MAX_TREE_COUNT))
    if len(trees) == _MAX_TREE_COUNT:
        return None
    candidates = {tree: smiles for tree in trees if (smiles := _assign_bonds(groups, tree))}
    if len(set(candidates.values())) > 1:
        # A final CHOO or CHOOH is a peroxide. COOH may be that too, but is usually an acid.
        last = len(groups) - 1
        if re.search(r"CHO[O2]H?$", formula):
            candidates = {tree: s for tree, s in candidates.items() if tree[last] == last - 1}
    return next(iter(candidates.values())) if len(set(candidates.values())) == 1 else None


def _count_hydrogens(text: str | None) -> int:
    return int(text[1:] or 1) if text else 0


def _split_groups(formula: str) -> list[_Group] | None:
    if leading := re.fullmatch(r"\((CH3|C2H5|CF3)\)([23])([CN]H?)(?![\dL])(.*)", formula):
        formula = f"{leading[3]}({leading[1]}){leading[2]}{leading[4]}"
    tokens = list(_TOKEN.finditer(formula))
    if "".join(token[0] for token in tokens) != formula:
        return None
    groups: list[_Group] = []
    for token in tokens:
        if name := token["substituent"]:
            groups.append(_Group("R", (_SUBSTITUENTS | _LEADING_SUBSTITUENTS)[name], 1))
        elif token["branch"]:
            anchors = [i for i, g in enumerate(groups) if g.symbol in "CN" and not g.is_branch]
            branch = _split_groups(token["branch"])
            # In CH2(CH3)N, the group in parentheses may be on the atom that follows it.
            if not anchors or not branch or formula.startswith("CH2(C"):
                return None
            for _ in range(int(token["repeats"] or 1)):
                members = [group._replace(is_branch=True) for group in branch]
                groups += [members[0]._replace(parent=anchors[-1]), *members[1:]]
        else:
            symbol = token["symbol"]
            hydrogen_counts = [0] * int(token["count"] or 1)
            if len(hydrogen_counts) > 1 and symbol in "CNS":
                return None
            hydrogen_counts[0] += _count_hydrogens(token["leading"])
            hydrogen_counts[-1] += _count_hydrogens(token["trailing"])
            for count in hydrogen_counts:
                smiles = f"[{symbol.capitalize()}H{count}]"
                groups.append(_Group(symbol, smiles, _VALENCES[symbol] - count))
    return groups


def _enumerate_trees(groups: Sequence[_Group], parents: list[int]) -> Iterator[tuple[int, ...]]:
    """Yield each list of parent indices that starts with `parents`."""
    index = len(parents)
    if index == len(groups):
        yield tuple(parents)
        return
    group = groups[index]
    candidates = [] if group.parent is None else [group.parent]
    ancestor = index - 1 if group.parent is None else -1
    while ancestor >= 0:
        other = groups[ancestor]
        if other.is_branch == group.is_branch:
            candidates.append(ancestor)
            # Without parentheses, a side chain is a methyl or has no carbon.
            if other.parent is not None or (other.symbol in "CN" and other.valence > 1):
                break
        ancestor = parents[ancestor]
    for parent in candidates:
        is_trioxide = parent and all(
            groups[i].symbol == "O" for i in (index, parent, parents[parent])
        )
        if parents.count(parent) + bool(parent) < groups[parent].valence and not is_trioxide:
            yield from _enumerate_trees(groups, [*parents, parent])


def _assign_bonds(groups: Sequence[_Group], parents: Sequence[int]) -> str | None:
    """Return the SMILES of a tree, if multiple bonds leave at most one electron unpaired."""
    neighbours: list[set[int]] = [set() for _ in groups]
    for child, parent in enumerate(parents[1:], start=1):
        neighbours[child].add(parent)
        neighbours[parent].add(child)
    # A bare nitrogen between two atoms may be N+ beside a terminal anion, as in HCNO and CH3NC.
    charge_options: list[dict[int, int]] = [{}]
    for index, group in enumerate(groups):
        if group.smiles == "[NH0]" and len(neighbours[index]) == 2:
            ends = [i for i in neighbours[index] if len(neighbours[i]) == 1]
            charge_options += [{index: 1, i: -1} for i in ends if groups[i].smiles[2:] == "H0]"]
        elif group.smiles == "[NH1]" and [groups[i].smiles for i in neighbours[index]] == ["[CH0]"]:
            charge_options += [{index: 1, i: -1} for i in neighbours[index] if len(groups) == 2]
    for charges in charge_options:
        free = [
            group.valence + charges.get(index, 0) - len(neighbours[index])
            for index, group in enumerate(groups)
        ]
        if min(free) < 0:
            continue
        orders = _pair_electrons(groups, neighbours, free)
        if sum(free) <= 1:
            return _write_smiles(groups, orders, charges)
    return None


def _pair_electrons(
    groups: Sequence[_Group], neighbours: Sequence[set[int]], free: list[int]
) -> dict[tuple[int, int], int]:
    """Return the bond orders, and reduce `free` by what they use.

    On a tree, pairing from the leaves inward pairs the most. Oxygen goes first, then nitrogen.
    """
    remaining = {index: set(others) for index, others in enumerate(neighbours)}
    orders = {}
    while len(remaining) > 1:
        leaves = (index for index, others in remaining.items() if len(others) == 1)
        leaf = max(leaves, key=lambda index: "NO".find(groups[index].symbol))
        (other,) = remaining.pop(leaf)
        remaining[other].remove(leaf)
        pair_count = min(free[leaf], free[other], 2)
        free[leaf] -= pair_count
        free[other] -= pair_count
        orders[leaf, other] = 1 + pair_count
    return orders


def _write_smiles(
    groups: Sequence[_Group], orders: dict[tuple[int, int], int], charges: dict[int, int]
) -> str:
    molecule = Chem.RWMol()
    first_atoms = []
    for index, group in enumerate(groups):
        first_atoms.append(molecule.GetNumAtoms())
        molecule.InsertMol(Chem.MolFromSmiles(group.smiles, sanitize=False))
        if index in charges:
            molecule.GetAtomWithIdx(first_atoms[-1]).SetFormalCharge(charges[index])
    for (first, second), order in orders.items():
        molecule.AddBond(first_atoms[first], first_atoms[second], Chem.BondType.values[order])
    Chem.SanitizeMol(molecule)
    return str(Chem.CanonSmiles(Chem.MolToSmiles(molecule)))
