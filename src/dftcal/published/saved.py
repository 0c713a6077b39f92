"""The published corrections, from their files."""

from msgspec import json

from dftcal.model.correction import Correction
from dftcal.published.additive import AdditiveCorrection
from dftcal.published.properties import PropertyCorrection
from dftcal.published.schema import AdditiveFile, PropertyFile


def decode_correction(kind: str, content: bytes) -> Correction:
    """Return the correction in a file of any kind but the default."""
    if kind in ("neural", "linear"):
        return PropertyCorrection(json.decode(content, type=PropertyFile))
    return AdditiveCorrection(json.decode(content, type=AdditiveFile))
