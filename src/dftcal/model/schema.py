"""The records in a model file. `docs/reference.md` describes the format."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct, field

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError
from dftcal.core.units import HARTREE
from dftcal.fragments import families
from dftcal.fragments.families import Fragment
from dftcal.inference.student import DEGREES_OF_FREEDOM
from dftcal.thermo.ideal_gas import IdealGas

SCHEMA = "dftcal.correction"
SCHEMA_VERSION = 3
FORMATION_ENTHALPY = "formation enthalpy at 298.15 K"
MAX_ROW_COUNT = 6000

Quantity = Literal["formation-enthalpy", "total-enthalpy", "electronic-energy"]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Variance = Annotated[float, Meta(ge=0, le=1e60)]
Logarithm = Annotated[float, Meta(ge=-60, le=60)]
Finite = Annotated[float, Meta(ge=-1e30, le=1e30)]


def parse_quantity(text: str) -> Quantity:
    """Check the name of a quantity."""
    for quantity in get_args(Quantity):
        if quantity == text.casefold():
            return quantity
    raise InputError(f"'{text}' is not a quantity. Use {', '.join(get_args(Quantity))}.")


class EnergyConvention(Struct, frozen=True, kw_only=True):
    """How a job becomes the raw formation enthalpy that a correction was fitted on.

    Attributes
    ----------
    quantity
        What the ``calculated`` column of a table holds.
    job_quantity
        What is taken from an output file; None if the correction serves tables only.
    zpe_scale, frequency_scale
        Factors on the zero-point energy, and on the frequencies in the heat content.
    offsets_hartree
        What is subtracted from a total for each atom, by element.
    evidence
        The source of the convention.
    table_note
        How the values of a table must have been made, for its rows' message.
    atomization
        Whether the offsets are those of the atomization route, from jobs for the free atoms.
    """

    quantity: Quantity = "formation-enthalpy"
    job_quantity: Literal["total-enthalpy", "electronic-energy"] | None = None
    zpe_scale: Positive = 1.0
    frequency_scale: Positive = 1.0
    offsets_hartree: dict[str, Finite] = field(default_factory=dict)
    evidence: str = ""
    table_note: str = ""
    atomization: bool = False

    def compute_total(self, job: Calculation, quantity: Quantity | None) -> float:
        """Return a job's `quantity`, in kJ/mol."""
        if quantity == "electronic-energy" and job.energy is not None:
            return job.energy * HARTREE
        scales = {"zpe_scale": self.zpe_scale, "frequency_scale": self.frequency_scale}
        return float(IdealGas(job).enthalpy(**scales))

    def compute_offset(
        self, composition: Mapping[str, int], quantity: Quantity | None = None
    ) -> float:
        """Return the offset from `quantity`, by default a table's, to a raw ΔfH in kJ/mol."""
        if (quantity or self.quantity) == "formation-enthalpy":
            return 0.0
        return HARTREE * sum(self.offsets_hartree[symbol] * n for symbol, n in composition.items())


class TrainingRange(Struct, frozen=True, kw_only=True):
    """What a correction was fitted on; `elements` gives the number of species with each.

    `like_experiment` says whether its references agree with the packaged measurements.
    """

    source: str
    sha256: str
    species: int
    elements: dict[str, int]
    max_heavy_atoms: Annotated[int, Meta(gt=0, le=10**6)]
    charges: list[int]
    multiplicities: list[int]
    like_experiment: bool = False


class Score(Struct, frozen=True, kw_only=True):
    """The cross-validated error of one method, in the correction's unit.

    `coverage` and `median_half_width` are those of the 95% intervals, if the method gives any.
    `refused` counts the rows whose elements their training folds do not determine.
    """

    method: str
    rows: int
    refused: int
    mae: float | None = None
    rmse: float | None = None
    max_error: float | None = None
    coverage: float | None = None
    median_half_width: float | None = None


class Weights(Struct, frozen=True, kw_only=True):
    """The weight of each fragment."""

    fragments: list[Fragment]
    values: list[Finite]


class GaussianProcessParameters(Struct, frozen=True, kw_only=True):
    """The fitted parameters of one Gaussian process (see `dftcal.model.fragment_model`).

    It has `all_weights` if it was fitted on more rows than it keeps; they replace the dual weights.
    """

    element_weights: list[Finite]
    family_log_variances: dict[str, Logarithm]
    other_log_variance: Logarithm
    trait_slopes: list[Logarithm]
    noise_slopes: list[Logarithm]
    noise_variances: list[Positive]
    dual_weights: list[Finite]
    all_weights: Weights | None = None


class MonteCarloParameters(Struct, frozen=True, kw_only=True):
    """A process fitted on thousands of species (see `dftcal.model.monte_carlo_model`).

    Its arrays are little-endian, with a row for each fragment and element, in order of their keys.

    Attributes
    ----------
    keys, weights
        Unsigned 64-bit hashes, and 32-bit floats.
    draws
        Draws from the posterior of the weights, less their mean, as 16-bit floats.
    family_log_variances, other_log_variance, trait_slopes, noise_slopes
        As in a `GaussianProcessParameters`, but the residuals depend on `DETAILED_DESCRIPTORS`.
    """

    fragment_set: int
    max_heavy_atoms: Annotated[int, Meta(gt=0)]
    family_log_variances: dict[str, Logarithm]
    other_log_variance: Logarithm
    trait_slopes: list[Logarithm]
    noise_slopes: list[Logarithm]
    keys: bytes
    weights: bytes
    draws: bytes


class PoolingParameters(Struct, frozen=True, kw_only=True):
    """How a corrected calculation is pooled with the structure estimate.

    Slopes are on `DETAILED_DESCRIPTORS`, and give the logarithm of a squared scale or factor.

    Attributes
    ----------
    calculation_slopes, tails
        The factor on the calculation's error, and the degrees of freedom of that error.
    correlation
        Between that error and the structure estimate's.
    doubt
        The scale, in kJ/mol, above which the structure estimate's variance is inflated.
    slopes, floor_slopes
        The factor on the pooled error, and what a measurement adds to it.
    """

    calculation_slopes: list[Logarithm]
    tails: Annotated[float, Meta(ge=2.5, le=30)]
    correlation: Annotated[float, Meta(ge=-0.9, le=0.9)]
    doubt: Positive
    slopes: list[Logarithm]
    floor_slopes: list[Logarithm]


class IntervalParameters(Struct, frozen=True, kw_only=True):
    """Errors follow Student's t, with `scale` times the process's standard deviation as scale.

    Each unseen bond, ring or spin state adds `unseen_variance`, in (kJ/mol)².
    """

    scale: Positive
    degrees_of_freedom: Annotated[float, Meta(ge=DEGREES_OF_FREEDOM, le=DEGREES_OF_FREEDOM)]
    unseen_variance: Positive


class VarianceDefaults(Struct, frozen=True, kw_only=True):
    """The scales, in kJ/mol, of the errors that a correction's training set cannot determine.

    `scripts/derive_allowances.py` gives those of a new correction, whose file then keeps them. The
    defaults are for the files that have none, and never change.

    Attributes
    ----------
    unseen
        The families whose unseen fragments make a result extrapolated, and what each such adds.
    new_multiplicity, high_spin, high_spin_diatomic, open_singlet
        For a spin that no fitted molecule has, and for states that may be excited.
    rough_spin, rough_carbene, rough_cage
        For those states, for singlet carbenes and for small cages, with a semi-empirical method.
    anions, anions_left
        For a small anion without diffuse functions, by the basis's zeta from double up; and the
        share of that which is left if such anions were fitted.
    largest_familiar
        The size, in times that of the largest fitted molecule, past which a result is extrapolated.
    """

    unseen: dict[str, Variance] = field(
        default_factory=lambda: {
            families.BONDS: 0.0,
            families.HYDROGEN_BONDS: 0.0,
            families.RINGS: 0.0,
            families.CHARGE: 17.0,
            families.CHARGE_SITES: 10.0,
            families.SPIN: 4.0,
            families.RADICAL_SITES: 3.0,
        }
    )
    new_multiplicity: Variance = 6.0
    high_spin: Variance = 14.0
    high_spin_diatomic: Variance = 45.0
    open_singlet: Variance = 32.0
    rough_spin: Variance = 55.0
    rough_carbene: Variance = 18.0
    rough_cage: Variance = 76.0
    anions: tuple[Variance, Variance, Variance] = (80.0, 45.0, 20.0)
    anions_left: Variance = 0.38
    largest_familiar: Positive = 2.0


class TrainingStructures(Struct, frozen=True, kw_only=True):
    """The training species and their fragment counts, in compressed sparse rows."""

    fragment_set: int
    smiles: list[str]
    compositions: list[dict[str, int]]
    descriptors: list[list[Finite]]
    fragments: list[Fragment]
    row_starts: list[int]
    columns: list[int]
    counts: list[Finite]


class KnownLevels(Struct, frozen=True, kw_only=True):
    """What many levels of theory have in common: the prior of a calibration, in kJ/mol.

    Attributes
    ----------
    fragments, mean
        Every fragment that the known molecules have, and its weight at the average level.
    patterns
        The principal components of the levels, as weights, each of one standard deviation.
    vibrations
        The weights of the zero-point energy and heat content.
    family_log_variances, other_log_variance, trait_slopes, noise_slopes
        As in a `GaussianProcessParameters`, for the error of a typical level against G4.
    reference_slopes
        The `noise_slopes` of experiment against G4.
    """

    fragment_set: int
    levels: list[str]
    max_heavy_atoms: Annotated[int, Meta(gt=0)]
    fragments: list[Fragment]
    mean: list[Finite]
    patterns: list[list[Finite]]
    vibrations: list[Finite]
    family_log_variances: dict[str, Logarithm]
    other_log_variance: Logarithm
    trait_slopes: list[Logarithm]
    noise_slopes: list[Logarithm]
    reference_slopes: list[Logarithm]


class ModelHeader(Struct, frozen=True, kw_only=True):
    """The keys that distinguish a model file from other JSON."""

    schema: str = ""
    schema_version: int = 0


class ModelMetadata(ModelHeader, frozen=True, kw_only=True):
    """A correction's property, level, energy convention, training range and validation scores."""

    package_version: str
    name: str
    kind: Literal[
        "fragments", "sampled", "lasso", "petersson", "melius", "elements", "neural", "linear"
    ]
    property: str
    unit: str
    level: str
    recipe: EnergyConvention
    training: TrainingRange
    validation: list[Score]
    allowances: VarianceDefaults = field(default_factory=VarianceDefaults)
    pooling: PoolingParameters | None = None


class FragmentsFile(ModelMetadata, frozen=True, kw_only=True):
    """A complete correction of the kind ``fragments``, fitted on the `rows` of `structures`.

    A calibration has a `prior`. In a bundled model, that names the set whose levels it excludes
    from the family, and `structures` names a file. Only formats 1 and 2 have `plausible_value`.
    """

    intervals: IntervalParameters
    error: GaussianProcessParameters
    plausible_value: GaussianProcessParameters | None = None
    rows: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(min_length=1, max_length=MAX_ROW_COUNT)]
    structures: TrainingStructures | str
    prior: KnownLevels | str | None = None


class MonteCarloFile(ModelMetadata, frozen=True, kw_only=True):
    """A complete correction of the kind ``sampled``. Its `error` is a file name only if bundled.

    `whole_errors` are those of the training species that no fragments describe, such as CO, by
    their `dftcal.fragments.hashing.hash_species` in decimal.
    """

    intervals: IntervalParameters
    anions: Annotated[int, Meta(ge=0)]
    error: MonteCarloParameters | str
    whole_errors: dict[str, Finite]


class PowerLawScale(Struct, frozen=True, kw_only=True):
    """Errors follow Student's t, with a scale that is a power of the number of heavy atoms."""

    scale: Positive
    power: Annotated[float, Meta(ge=0, le=2)]

    def compute_scales(self, sizes: Any) -> Any:
        """Return the scale at each size."""
        return self.scale * sizes**self.power
