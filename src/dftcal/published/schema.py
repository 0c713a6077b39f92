"""The records in the files of the published corrections."""

from typing import Annotated

from msgspec import Meta, Struct

from dftcal.fragments.families import Fragment
from dftcal.model.schema import Finite, ModelMetadata, Positive, PowerLawScale, Variance


class AdditiveFile(ModelMetadata, frozen=True, kw_only=True):
    """A saved correction that is a sum of `weights` on named terms.

    Each bond, ring or state that is not in `seen` adds `unseen_scale` to the `spread`. `span` holds
    orthonormal compositions that span those of the training species.
    """

    weights: dict[str, Finite]
    max_bonds: Annotated[int, Meta(ge=0, le=6)]
    spread: PowerLawScale
    unseen_scale: Variance
    seen: list[Fragment]
    span: Annotated[list[dict[str, Finite]], Meta(min_length=1)]


class LineParameters(Struct, frozen=True, kw_only=True):
    """``intercept + slope × calculated``. Its value at `centre` and its slope are independent."""

    intercept: Finite
    slope: Finite
    centre: Finite
    centre_variance: Variance
    slope_variance: Variance
    model_variance: Variance
    reference_deviation: Variance


class NetworkParameters(Struct, frozen=True, kw_only=True):
    """Each input is ``(value − low) / span``. Each neuron's last input weight is the bias's."""

    lows: list[Finite]
    spans: list[Positive]
    input_weights: list[list[Finite]]
    output_weights: list[Finite]


class PropertyFile(ModelMetadata, frozen=True, kw_only=True):
    """A saved correction that is a `line` or a `network`, with Student-t errors of this `scale`.

    Its inputs are the calculated value and the `descriptors`, which were fitted from `lows` to
    `highs`. Those that are `derived` come from the structure. A line's scale is relative to its own
    uncertainty.
    """

    descriptors: list[str]
    derived: list[str]
    lows: list[Finite]
    highs: list[Finite]
    scale: Positive
    line: LineParameters | None
    network: NetworkParameters | None
