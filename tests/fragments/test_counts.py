from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

from dftcal import count_subgraphs, to_species
from dftcal.core.errors import InputError
from dftcal.fragments.counts import count_fragments
from dftcal.fragments.rings import find_rings
from dftcal.fragments.shapes import list_extensions

CUBANE = "C12C3C4C1C5C2C3C45"
MOLECULES = [
    "CC(C)(C)C(=O)OC#N",
    "C1C2CC12",
    "C12C3C1C23",
    "C1C23CC12C3",
    "FS(F)(F)(F)(F)F",
    "OC1=CC(N)C1Cl",
    "C1CC12OC2=C",
    "N1C2CC1CO2",
    CUBANE,
]


def count_networkx_classes(smiles, size):
    """Count the isomorphism classes of connected bond sets, without any of our code."""
    molecule = Chem.MolFromSmiles(smiles)
    classes = []
    for bonds in Chem.FindAllSubgraphsOfLengthN(molecule, size):
        graph = nx.Graph()
        for bond in map(molecule.GetBondWithIdx, bonds):
            ends = bond.GetBeginAtom(), bond.GetEndAtom()
            graph.add_nodes_from((atom.GetIdx(), {"label": atom.GetSymbol()}) for atom in ends)
            graph.add_edge(*(atom.GetIdx() for atom in ends), label=bond.GetBondTypeAsDouble())
        match = next((entry for entry in classes if is_isomorphic(entry[0], graph)), None)
        if match:
            match[1] += 1
        else:
            classes.append([graph, 1])
    return classes


def is_isomorphic(first, second):
    return nx.is_isomorphic(first, second, node_match=dict.__eq__, edge_match=dict.__eq__)


def parse_fragment_name(name):
    molecule = Chem.MolFromSmiles(name.replace("<", "").replace(">", ""), sanitize=False)
    graph = nx.Graph()
    graph.add_nodes_from((a.GetIdx(), {"label": a.GetSymbol()}) for a in molecule.GetAtoms())
    for bond in molecule.GetBonds():
        ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        graph.add_edge(*ends, label=bond.GetBondTypeAsDouble())
    return graph


@pytest.mark.parametrize("smiles", MOLECULES)
def test_counts_and_names_agree_with_networkx(smiles):
    actual = [
        (parse_fragment_name(name), count) for name, count in count_subgraphs(smiles, 6).items()
    ]
    for size in range(1, 7):
        of_size = [entry for entry in actual if entry[0].number_of_edges() == size]
        expected = count_networkx_classes(smiles, size)
        assert len(of_size) == len(expected)
        for graph, count in expected:
            assert [n for other, n in of_size if is_isomorphic(graph, other)] == [count]


def test_every_connected_graph_has_a_shape():
    atlas = Counter(g.number_of_edges() for g in nx.graph_atlas_g()[2:] if nx.is_connected(g))
    assert [len({g.child for g in list_extensions(n)}) for n in range(1, 7)] == [
        atlas[n] for n in range(1, 7)
    ]


def count_by_name(smiles, multiplicity=None):
    counts = count_fragments([to_species(smiles, multiplicity=multiplicity)])
    named = dict(zip(counts.fragments, counts.matrix.toarray()[0], strict=True))
    return named, counts.descriptors.round(9).tolist(), count_subgraphs(smiles, 5)


@pytest.mark.parametrize(
    "forms",
    [
        ("Cc1ccccc1O", "CC1=CC=CC=C1O", "CC1C=CC=CC=1O"),
        ("C1=CC2=CC=CC=C2C=C1", "C1=CC=C2C=CC=CC2=C1"),
        ("[CH2]C=CC", "C=C[CH]C"),
        ("[CH2]C=O", "C=C[O]"),
        ("[CH2-]C=O", "C=C[O-]"),
        ("[O]c1ccccc1", "O=C1[CH]C=CC=C1", "O=C1C=C[CH]C=C1"),
        ("C[N+](=O)[O-]", "CN(=O)=O"),
        ("CS(C)=O", "C[S+](C)[O-]"),
        ("[C-]#[O+]", "[C]=O"),
        ("N#[N+][O-]", "[N-]=[N+]=O"),
        ("CC(N)=O", "CC([O-])=[NH2+]"),
        ("O=O", "[O][O]"),
        ("CO", "[H]OC([H])([H])[H]"),
        ("[H][H]", "[HH]"),
    ],
)
def test_the_drawn_form_does_not_matter(forms):
    assert all(count_by_name(form) == count_by_name(forms[0]) for form in forms)


@given(
    st.sampled_from([*MOLECULES, "[CH2]c1ccc2[nH]ccc2c1", "[O-]C(=O)c1ccno1"]), st.integers(1, 999)
)
def test_atom_order_does_not_matter(smiles, seed):
    (shuffled,) = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, randomSeed=seed)
    assert count_by_name(shuffled) == count_by_name(smiles)


def test_a_batch_counts_each_molecule_as_if_alone():
    counts = count_fragments([to_species(smiles) for smiles in MOLECULES])
    for row, smiles in enumerate(MOLECULES):
        single, selected = (
            count_fragments([to_species(smiles)]),
            counts.select_rows(np.array([row])),
        )
        assert selected.fragments == single.fragments
        assert (selected.matrix != single.matrix).nnz == 0


@pytest.mark.parametrize(
    ("smiles", "sizes"),
    [
        (CUBANE, [4] * 6),
        ("C1CC2CCC1C2", [5, 5]),
        ("C1C2CC3CC1CC(C2)C3", [6] * 4),
        ("C1CC1CCC1CCCC1", [3, 5]),
        ("CC1CCCCCCCCCC1", [11]),
        ("CCO", []),
    ],
)
def test_rings(smiles, sizes):
    assert sorted(map(len, find_rings(to_species(smiles)))) == sizes


def test_seven_bonds_are_refused():
    with pytest.raises(InputError, match="0 to 6"):
        count_subgraphs("CC", 7)
