"""Exact counts of subgraphs under their chemical names."""

from collections.abc import Iterable
from itertools import islice

from dftcal.core.arguments import wrap_public
from dftcal.fragments.counts import Counts, find_subgraphs, stack_counts, tabulate_occurrences
from dftcal.fragments.graph import Graph
from dftcal.fragments.smiles import MoleculeLike, to_species

_BATCH_SIZE = 2000  # molecules, whose subgraphs are all held at once


@wrap_public
def subgraph_table(molecules: Iterable[MoleculeLike], max_bonds: int = 4) -> Counts:
    """Count the subgraphs of many molecules, as `count_subgraphs` does those of one.

    Returns
    -------
    Counts
        A sparse ``matrix`` with a row for each molecule, and the ``names`` of its columns.

    Examples
    --------
    >>> table = subgraph_table(["CCO", "C=O"], max_bonds=1)
    >>> table.names, table.matrix.toarray().astype(int).tolist()
    (['C', 'O', 'C-C', 'C-O', 'C=O'], [[2, 1, 1, 1, 0], [1, 1, 0, 0, 1]])
    """
    species, parts = map(to_species, [molecules] if isinstance(molecules, str) else molecules), []
    while batch := list(islice(species, _BATCH_SIZE)):
        parts.append(
            tabulate_occurrences(list(find_subgraphs(Graph(batch), max_bonds)), len(batch))
        )
    return stack_counts(parts)


@wrap_public
def count_subgraphs(molecule: MoleculeLike, max_bonds: int = 4) -> dict[str, int]:
    """Count a molecule's connected heavy-atom subgraphs exactly, up to isomorphism.

    A subgraph is one atom or a connected set of bonds. Its name reads like a SMILES, with ring
    closures in angle brackets. Bond orders are averaged over the resonance forms: ``:`` is between
    single and double, and ``=:`` between double and triple.

    Parameters
    ----------
    molecule
        A SMILES, an RDKit molecule or a `Species`.
    max_bonds
        The size of the largest subgraphs, from 0 to 6.

    Examples
    --------
    >>> count_subgraphs("CC(=O)[O-]", max_bonds=2)
    {'C': 2, 'O': 2, 'C-C': 1, 'C:O': 2, 'C-C:O': 2, 'O:C:O': 1}
    """
    table = subgraph_table([molecule], max_bonds)
    return dict(zip(table.names, table.matrix.toarray()[0].astype(int).tolist(), strict=True))
