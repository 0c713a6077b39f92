"""Loading and saving a correction of any kind."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol, runtime_checkable

from dftcal.core.arguments import wrap_public
from dftcal.core.errors import ModelError
from dftcal.core.files import PathLike, remove_input
from dftcal.model import store
from dftcal.model.correction import Correction, SpeciesCorrection
from dftcal.model.user_models import load_user_models, save_user_model


@runtime_checkable
class HasCorrection(Protocol):
    """The result of `dftcal.fit` or `dftcal.calibrate`."""

    @property
    def correction(self) -> Correction:
        """What was fitted."""


ModelLike = Correction | HasCorrection | PathLike
Models = ModelLike | Sequence[ModelLike] | None


@wrap_public
def load_model(model: ModelLike) -> Correction:
    """Return a bundled or user correction by its name, or the one saved in a file.

    Examples
    --------
    >>> load_model("rmg-g4")
    <Correction rmg-g4: G4>
    """
    if isinstance(model, Correction | HasCorrection):
        return model if isinstance(model, Correction) else model.correction
    names, key = (
        [metadata.name for metadata in store.load_bundled_metadata()],
        str(model).casefold(),
    )
    if isinstance(model, str) and key in names:
        return store.load_bundled_correction(key)
    if os.path.lexists(model):
        return store.load_model_file(Path(model), _decode_model)
    if user_model := next(
        (correction for correction in load_user_models() if correction.name == key), None
    ):
        return user_model
    close_matches = [name for name in names if name.endswith(f"-{key}")] or get_close_matches(
        key, names
    )
    raise ModelError(
        f"'{model}' is neither a model file nor a bundled correction. "
        + (f"Did you mean {' or '.join(close_matches)}? " if close_matches else "")
        + "`dftcal models` lists them."
    )


@wrap_public
def save_model(correction: Correction | HasCorrection, path: PathLike | None = None) -> Path:
    """Write a correction as one self-contained JSON file, and return its path.

    It is gzipped if the name ends in ``.gz``. Without a `path`, it is saved in the user's data
    directory, and from then on serves its level wherever no model is named, unless a bundled
    correction has narrower intervals.
    """
    if path is None:
        return save_user_model(load_species_corrections(correction)[0].card)
    metadata = load_model(correction).card
    if store.is_model_file(Path(path)):  # a correction may be loaded and saved in place
        remove_input(path)
    store.save_model_file(metadata, path)
    return Path(path)


def load_models(model: Models) -> list[Correction]:
    """Load zero or more corrections."""
    if isinstance(model, str) or not isinstance(model, Sequence):
        model = [model] if model else []
    unwrapped_models = (
        model_like.correction if isinstance(model_like, HasCorrection) else model_like
        for model_like in model
    )
    return [load_model(model_like) for model_like in dict.fromkeys(unwrapped_models)]


def load_species_corrections(model: Models) -> list[SpeciesCorrection]:
    """Load corrections that follow from structures, and so refuse a line or a network."""
    corrections = []
    for correction in load_models(model):
        if not isinstance(correction, SpeciesCorrection):
            raise ModelError(
                f"The correction {correction.name} is a function of the calculated value, not a "
                "sum of fragments. It serves only `dftcal correct`, on tables, as the only model."
            )
        corrections.append(correction)
    return corrections


def _decode_model(kind: str, content: bytes) -> Correction:
    if kind in ("fragments", "sampled"):
        return store.decode_fragments(kind, content)
    from dftcal.published.saved import decode_correction

    return decode_correction(kind, content)
