"""The workloads that `benchmarks/speed.py` times. Each prints its seconds, without imports."""

import logging
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import dftcal

MINED_MOLECULE_COUNT = 100


def _read_smiles(path: str) -> list[str]:
    return [line.partition(",")[0] for line in Path(path).read_text().splitlines()[1:]]


def _build_loop(function: Callable, inputs: list) -> Callable:
    def run() -> None:
        for argument in inputs:
            function(argument)

    return run


def prepare_parsing(path: str) -> Callable:
    """Parse with RDKit."""
    return _build_loop(Chem.MolFromSmiles, _read_smiles(path))


def prepare_fingerprints(path: str) -> Callable:
    """Parse, and count hashed subgraphs of up to four bonds."""
    generator = rdFingerprintGenerator.GetRDKitFPGenerator(maxPath=4)
    return _build_loop(
        lambda smiles: generator.GetCountFingerprint(Chem.MolFromSmiles(smiles)), _read_smiles(path)
    )


def prepare_mining(path: str) -> Callable:
    """Tell subgraphs apart by isomorphism, as the paper does, among those with equal labels."""
    import networkx as nx

    graphs_by_labels: dict[tuple, list] = {}

    def find_subgraphs(smiles: str) -> None:
        molecule = Chem.MolFromSmiles(smiles)
        Chem.Kekulize(molecule)
        for bonds in (
            b for size in Chem.FindAllSubgraphsOfLengthMToN(molecule, 1, 4) for b in size
        ):
            graph = nx.Graph()
            for bond in map(molecule.GetBondWithIdx, bonds):
                ends = bond.GetBeginAtom(), bond.GetEndAtom()
                graph.add_nodes_from((atom.GetIdx(), {"label": atom.GetSymbol()}) for atom in ends)
                graph.add_edge(*(atom.GetIdx() for atom in ends), label=str(bond.GetBondType()))
            labels = (data for *_, data in (*graph.nodes("label"), *graph.edges(data="label")))
            candidates = graphs_by_labels.setdefault(tuple(sorted(labels)), [])
            if not any(
                nx.is_isomorphic(graph, other, dict.__eq__, dict.__eq__) for other in candidates
            ):
                candidates.append(graph)

    return _build_loop(find_subgraphs, _read_smiles(path)[:MINED_MOLECULE_COUNT])


def prepare_subgraph_counts(path: str) -> Callable:
    """Count exact, named subgraphs."""
    return partial(dftcal.subgraph_table, _read_smiles(path))


def prepare_correction(path: str, model: str) -> Callable:
    """Correct a table, with intervals."""
    return partial(dftcal.correct, path, model)


def prepare_reading(directory: str) -> Callable:
    """Read outputs, find their structures and compute their thermochemistry."""
    return partial(dftcal.read, directory)


def prepare_cclib(directory: str) -> Callable:
    """Parse the same with cclib."""
    from cclib.io import ccread

    return _build_loop(ccread, sorted(map(str, Path(directory).iterdir())))


def print_readable_outputs(directory: str) -> None:
    """Print the outputs in which cclib finds an energy."""
    from cclib.io import ccread

    for path in sorted(Path(directory).glob("*/*.gz")):
        with suppress(Exception):
            print(path if len(ccread(str(path)).scfenergies) else "")


def prepare_fit(table: str, column: str) -> Callable:
    """Fit the default, with its validation."""
    return partial(dftcal.fit, table, column, jobs=1)


def prepare_calibration(table: str) -> Callable:
    """Calibrate, with each row predicted from others."""
    return partial(dftcal.calibrate, table)


def prepare_lasso(table: str) -> Callable:
    """Run scikit-learn's tenfold LassoCV in each of the table's folds, on ready counts."""
    import pandas as pd
    from sklearn.linear_model import LassoCV

    rows = pd.read_csv(table)
    X = dftcal.SubgraphLasso().terms(rows).matrix.toarray()
    y = rows.reference - rows.PBE
    masks = [rows.fold != fold for fold in rows.fold.unique()]
    return _build_loop(lambda mask: LassoCV(cv=10).fit(X[mask], y[mask]), masks)


WORKLOADS: dict[str, Callable] = {
    "parse": prepare_parsing,
    "fingerprints": prepare_fingerprints,
    "mining": prepare_mining,
    "counts": prepare_subgraph_counts,
    "correct": prepare_correction,
    "read": prepare_reading,
    "cclib": prepare_cclib,
    "readable": print_readable_outputs,
    "fit": prepare_fit,
    "calibrate": prepare_calibration,
    "lasso": prepare_lasso,
}

if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    name, *arguments = sys.argv[1:]
    if work := WORKLOADS[name](*arguments):
        scale = len(_read_smiles(arguments[0])) / MINED_MOLECULE_COUNT if name == "mining" else 1
        begun = time.process_time()
        work()
        print((time.process_time() - begun) * scale)
