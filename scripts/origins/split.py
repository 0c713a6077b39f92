"""Each row's fold, and the test split, which is dropped before anything is written.

Both come from a hash of the molecule's skeleton, so they are the same in every table.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase

TEST_PERCENT = 15
FOLD_COUNT = 10
TEST_LEVELS = {
    "tpsstpss2023/def2tzvp",
    "camb3lyp2023/def2tzvp",
    "b97d3/def2msvp",
    "dlpnoccsd(t)2023/def2tzvp",
}
_COMMON_ELEMENTS = {"H", "C", "N", "O", "F", "S", "Cl", "Br"}


def drop_test_rows(
    table: pd.DataFrame,
    keys: Iterable[str],
    fold_column_index: int,
    is_exempt: Iterable[bool] | None = None,
) -> pd.DataFrame:
    """Return the rows outside the test split, by the hash of `keys`, with a ``fold`` column."""
    hashes = np.array([int(hashlib.sha256(key.encode()).hexdigest()[:8], 16) for key in keys])
    table = table.copy()
    table.insert(fold_column_index, "fold", hashes // 100 % FOLD_COUNT)
    return table[(hashes % 100 >= TEST_PERCENT) | np.array(list(is_exempt or [False]))]


def drop_test_molecules(table: pd.DataFrame, fold_column_index: int) -> pd.DataFrame:
    """Drop the test split by ``smiles``. The smallest molecules and rare elements are exempt."""
    with rdBase.BlockLogs():  # RDKit objects to the valence in ClF5
        molecules = [
            Chem.MolFromSmiles(s) or Chem.MolFromSmiles(s, sanitize=False) for s in table.smiles
        ]
    is_exempt = [
        molecule.GetNumHeavyAtoms() <= 2
        or any(atom.GetSymbol() not in _COMMON_ELEMENTS for atom in molecule.GetAtoms())
        for molecule in molecules
    ]
    return drop_test_rows(
        table,
        (Chem.MolToInchiKey(molecule)[:14] for molecule in molecules),
        fold_column_index,
        is_exempt,
    )
