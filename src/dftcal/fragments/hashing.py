"""Stable hashes of fragments, and of the species that consist of them."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from dftcal.fragments.counts import Counts
from dftcal.fragments.families import Fragment


def hash_fragments(fragments: Sequence[Fragment]) -> np.ndarray:
    """Return the 64-bit key under which each fragment is stored."""
    return np.frombuffer(b"".join(map(_hash_fragment, fragments)), "<u8")


def hash_species(counts: Counts) -> list[int]:
    """Return a key for each species, which is the same for those with the same counts."""
    integers = (counts.matrix * 1000).rint().astype(np.int64)
    return (integers @ hash_fragments(counts.fragments).astype(np.int64)).tolist()


@lru_cache(maxsize=200_000)
def _hash_fragment(fragment: Fragment) -> bytes:
    return blake2b(f"{fragment.family}\n{fragment.name}".encode(), digest_size=8).digest()
