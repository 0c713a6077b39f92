"""Saving and loading corrections. A model file is plain JSON, and loading it runs no code."""

import gzip
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from scipy import sparse

from dftcal.core.elements import NUMBERS, SYMBOLS
from dftcal.core.errors import InputError, ModelError
from dftcal.core.files import PathLike, encode_record, read_bytes, read_head, write_atomically
from dftcal.fragments.counts import DESCRIPTORS, Counts
from dftcal.fragments.families import FRAGMENT_SET, TRAITS
from dftcal.model.correction import Correction, FragmentCorrection
from dftcal.model.detailed_descriptors import DETAILED_DESCRIPTORS
from dftcal.model.family import LevelFamily, compute_known_levels
from dftcal.model.fragment_model import DenseModel
from dftcal.model.monte_carlo_model import MonteCarloModel
from dftcal.model.prior import CalibratedModel, CalibrationPrior
from dftcal.model.schema import (
    FORMATION_ENTHALPY,
    SCHEMA,
    SCHEMA_VERSION,
    FragmentsFile,
    KnownLevels,
    ModelHeader,
    ModelMetadata,
    MonteCarloFile,
    MonteCarloParameters,
    TrainingStructures,
    VarianceDefaults,
)

BUNDLED_DIRECTORY = Path(__file__).with_name("bundled")
PACKED_DIRECTORY = BUNDLED_DIRECTORY / "packed"
STRUCTURE_FILE = "structure.msgpack"
FAMILY_FILE = "family.msgpack.gz"
VARIANCE_DEFAULTS_PATH = BUNDLED_DIRECTORY / "priors" / "allowances.json"
# The molecules of RMG's set and of PPE1694. Those that both have are there twice.
ALL_STRUCTURES_FILE = "own.json.gz"
MAX_MODEL_BYTES = 256 * 2**20
_Record = TypeVar("_Record", bound=msgspec.Struct)
_Correction = TypeVar("_Correction", bound=Correction)


def save_model_file(metadata: ModelMetadata, path: PathLike, *, exclusive: bool = False) -> None:
    """Write a correction's file, inlining the records that bundled corrections share.

    With `exclusive`, an existing `path` raises `FileExistsError`.
    """
    if isinstance(metadata, FragmentsFile) and isinstance(metadata.structures, str):
        metadata = msgspec.structs.replace(
            metadata, structures=load_shared_structures(metadata.structures)
        )
    if isinstance(metadata, FragmentsFile) and isinstance(metadata.prior, str):
        metadata = msgspec.structs.replace(metadata, prior=load_bundled_prior(metadata.prior))
    if isinstance(metadata, MonteCarloFile) and isinstance(metadata.error, str):
        metadata = msgspec.structs.replace(
            metadata, error=load_packed(metadata.error, MonteCarloParameters)
        )
    content = encode_record(metadata)
    content = gzip.compress(content, mtime=0) if Path(path).suffix == ".gz" else content
    write_atomically(path, content, exclusive=exclusive)


def is_model_file(path: Path) -> bool:
    """Say whether a path is a regular file that starts like a saved correction."""
    with suppress(InputError, OSError):
        return path.is_file() and bool(re.match(rf'{{\s*"schema":\s*"{SCHEMA}"', read_head(path)))
    return False


@cache
def load_variance_defaults() -> VarianceDefaults:
    """Return the variance defaults for newly fitted corrections."""
    return msgspec.json.decode(VARIANCE_DEFAULTS_PATH.read_bytes(), type=VarianceDefaults)


@cache
def load_packed(name: str, record_type: type[_Record]) -> _Record:
    """Return one of the package's large records, which are in MessagePack."""
    # Model files of format 3 may name a compressed record without its ".gz".
    paths = {path.name.removesuffix(".gz"): path for path in PACKED_DIRECTORY.iterdir()}
    return msgspec.msgpack.decode(read_bytes(paths[name.removesuffix(".gz")]), type=record_type)


def save_packed(name: str, record: object) -> None:
    """Write a large record in MessagePack, compressed if `name` ends in ``.gz``."""
    content = msgspec.msgpack.encode(record)
    content = gzip.compress(content, mtime=0) if name.endswith(".gz") else content
    write_atomically(PACKED_DIRECTORY / name, content)


def save_shared_structures(name: str, structures: TrainingStructures) -> str:
    """Write structures for bundled corrections to share, and return the file name."""
    content = gzip.compress(encode_record(structures), mtime=0)
    write_atomically(BUNDLED_DIRECTORY / "structures" / (name := f"{name}.json.gz"), content)
    return name


@cache
def load_bundled_metadata() -> list[ModelMetadata]:
    """Return the metadata of every bundled correction, in order of name."""
    paths = sorted(BUNDLED_DIRECTORY.glob("*.json"), key=lambda path: path.stem)
    return [msgspec.json.decode(path.read_bytes(), type=ModelMetadata) for path in paths]


@cache
def load_bundled_prior(excluded_set: str = "") -> KnownLevels:
    """Return the prior that the bundled family gives, without the levels of one set."""
    return compute_known_levels(load_packed(FAMILY_FILE, LevelFamily), [excluded_set])


def pack_structures(smiles: Sequence[str], counts: Counts) -> TrainingStructures:
    """Turn training counts into their saved form."""
    return TrainingStructures(
        fragment_set=FRAGMENT_SET,
        smiles=list(smiles),
        compositions=[
            {SYMBOLS[number]: int(row[number]) for number in np.flatnonzero(row)}
            for row in counts.elements
        ],
        descriptors=counts.descriptors.tolist(),
        fragments=counts.fragments,
        row_starts=counts.matrix.indptr.tolist(),
        columns=counts.matrix.indices.tolist(),
        counts=counts.matrix.data.tolist(),
    )


def unpack_structures(saved: TrainingStructures) -> Counts:
    """Turn the saved form back into counts."""
    shape = len(saved.smiles), len(saved.fragments)
    matrix = sparse.csr_array((saved.counts, saved.columns, saved.row_starts), shape=shape)
    matrix.check_format(full_check=True)
    elements = np.zeros((shape[0], len(SYMBOLS)))
    for row, composition in zip(elements, saved.compositions, strict=True):
        row[[NUMBERS[symbol] for symbol in composition]] = list(composition.values())
    descriptors = np.reshape(saved.descriptors, (shape[0], len(DESCRIPTORS)))
    return Counts(matrix, saved.fragments, elements, descriptors)


@cache
def load_bundled_correction(name: str) -> FragmentCorrection:
    """Return a bundled correction."""
    return load_model_file(BUNDLED_DIRECTORY / f"{name}.json", decode_fragments)


@cache
def load_shared_structures(name: str) -> TrainingStructures:
    """Return the structures that some bundled corrections share."""
    paths = {path.name: path for path in (BUNDLED_DIRECTORY / "structures").iterdir()}
    return msgspec.json.decode(read_bytes(paths[name]), type=TrainingStructures)


def load_model_file(path: Path, decode: Callable[[str, bytes], _Correction]) -> _Correction:
    """Check a model file, and `decode` it by its kind and content."""
    try:
        content = read_bytes(path, MAX_MODEL_BYTES)
        header = msgspec.json.decode(content, type=ModelHeader)
        if header.schema != SCHEMA:
            raise ModelError(f"{path} is not a dftcal model file. Make one with `dftcal fit`.")
        if header.schema_version > SCHEMA_VERSION:
            raise ModelError(
                f"{path} has format version {header.schema_version}, and this dftcal reads up to "
                f"{SCHEMA_VERSION}. Upgrade dftcal."
            )
        return decode(_decode_metadata(content).kind, content)
    except InputError as error:
        raise ModelError(f"{path}: {error}") from error
    except (msgspec.DecodeError, ValueError, LookupError, OverflowError, RecursionError) as error:
        raise ModelError(f"{path} is not a valid model file ({error}). Fit it again.") from error


def decode_fragments(kind: str, content: bytes) -> FragmentCorrection:
    """Return the correction in a file of the kind ``fragments`` or ``sampled``."""
    if kind == "sampled":
        monte_carlo_file = msgspec.json.decode(content, type=MonteCarloFile)
        if isinstance(monte_carlo_file.error, str):
            return FragmentCorrection(
                monte_carlo_file,
                MonteCarloModel(load_packed(monte_carlo_file.error, MonteCarloParameters)),
            )
        model = MonteCarloModel(monte_carlo_file.error)
        model.check_arrays()
        return FragmentCorrection(monte_carlo_file, model)
    metadata = msgspec.json.decode(content, type=FragmentsFile)
    training, known = _load_training_counts(metadata), _load_known_levels(metadata)
    if known is None:
        return FragmentCorrection(metadata, DenseModel(training, metadata.error))
    energies_only = metadata.recipe.quantity == "electronic-energy"
    cached_prior = isinstance(metadata.prior, str) and _build_shared_prior(
        metadata.prior, energies_only
    )
    prior = cached_prior or CalibrationPrior(known, energies_only)
    return FragmentCorrection(metadata, CalibratedModel(training, metadata.error, prior))


@cache
def _build_shared_prior(excluded_set: str, energies_only: bool) -> CalibrationPrior:
    return CalibrationPrior(load_bundled_prior(excluded_set), energies_only)


def _decode_metadata(content: bytes) -> ModelMetadata:
    metadata = msgspec.json.decode(content, type=ModelMetadata)
    if metadata.kind in ("neural", "linear"):
        return metadata
    if (metadata.property, metadata.unit) != (FORMATION_ENTHALPY, "kJ/mol"):
        raise ValueError("its kind corrects formation enthalpies in kJ/mol")
    uses_totals = metadata.recipe.job_quantity or metadata.recipe.quantity != "formation-enthalpy"
    if uses_totals and metadata.training.elements.keys() - metadata.recipe.offsets_hartree.keys():
        raise ValueError("an element has no offset")
    if pooling := metadata.pooling:
        slopes = pooling.calculation_slopes, pooling.slopes, pooling.floor_slopes
        if set(map(len, slopes)) != {len(DETAILED_DESCRIPTORS)}:
            raise ValueError("the arrays of its pooling differ in length")
    return metadata


def _load_known_levels(metadata: FragmentsFile) -> KnownLevels | None:
    known = (
        load_bundled_prior(metadata.prior) if isinstance(metadata.prior, str) else metadata.prior
    )
    if known is None:
        return None
    sizes = {len(known.fragments), *map(len, (known.mean, known.vibrations, *known.patterns))}
    slopes = [
        len(part) for part in (known.trait_slopes, known.noise_slopes, known.reference_slopes)
    ]
    if len(sizes) > 1 or slopes != [len(TRAITS), len(DESCRIPTORS), len(DESCRIPTORS)]:
        raise ValueError("the arrays of its prior differ in length")
    if known.fragment_set != FRAGMENT_SET or not known.patterns or metadata.plausible_value:
        raise ValueError("its prior is of an unknown kind")
    return known


def _load_training_counts(metadata: FragmentsFile) -> Counts:
    saved = metadata.structures
    if isinstance(saved, str):
        saved = load_shared_structures(saved)
    if saved.fragment_set != FRAGMENT_SET:
        raise ValueError(f"fragment set {saved.fragment_set} is unknown")
    counts = unpack_structures(saved).select_rows(np.array(metadata.rows))
    element_count = np.count_nonzero(counts.elements.any(axis=0))
    for process in filter(None, (metadata.error, metadata.plausible_value)):
        sizes = process.dual_weights, process.noise_variances, process.element_weights
        expected = [
            len(metadata.rows),
            len(metadata.rows),
            element_count,
            len(TRAITS),
            len(DESCRIPTORS),
        ]
        if [*map(len, (*sizes, process.trait_slopes, process.noise_slopes))] != expected:
            raise ValueError("its arrays differ in length")
    return counts
