"""Corrections to any property, as a function of its calculated value: a line, or a network."""

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.model.correction import Correction
from dftcal.published.line import evaluate_line
from dftcal.published.schema import NetworkParameters, PropertyFile

# The steepness of the sigmoid, which the paper does not give. This makes its slope 1 at the origin.
STEEPNESS = 4.0


def compute_sigmoid(values: Floats) -> Floats:
    """Return ``1 / (1 + exp(−STEEPNESS × values))``."""
    return (1 + np.tanh(STEEPNESS / 2 * values)) / 2


def scale_inputs(features: Floats, lows: Floats, spans: Floats) -> Floats:
    """Scale each feature so that the training rows run from 0 to 1, and append the bias."""
    return np.c_[(features - lows) / spans, np.ones(len(features))]


def evaluate_network(network: NetworkParameters, features: Floats) -> Floats:
    """Return Eq. 1 of Hu et al. The first feature, the calculated value, sets the scale of Z."""
    inputs = scale_inputs(features, np.array(network.lows), np.array(network.spans))
    scaled = compute_sigmoid(inputs @ np.transpose(network.input_weights)) @ network.output_weights
    return network.lows[0] + network.spans[0] * scaled


class PropertyCorrection(Correction):
    """A correction whose inputs are a calculated value and then the metadata's `descriptors`."""

    card: PropertyFile

    def __init__(self, metadata: PropertyFile) -> None:
        super().__init__(metadata)
        network = metadata.network
        input_count = 1 + len(metadata.descriptors)
        sizes = {len(metadata.lows), len(metadata.highs), input_count if network else 1}
        if network:
            sizes |= {len(network.lows), len(network.spans)}
            sizes |= {len(row) - 1 for row in network.input_weights}
        has_valid_neurons = not network or 0 < len(network.output_weights) == len(
            network.input_weights
        )
        if sizes != {input_count} or not has_valid_neurons or bool(network) == bool(metadata.line):
            raise ValueError("its arrays differ in length")

    def predict(self, features: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the corrected values, their scales, and how far each input is out of range.

        That distance is in units of the training range.
        """
        metadata = self.card
        lows, highs = np.array(metadata.lows), np.array(metadata.highs)
        excess = np.maximum(np.maximum(lows - features, features - highs), 0)
        # A descriptor that never varied has no range, and any other value is far outside it.
        relative_excess = excess / np.where(highs > lows, highs - lows, 1e-9)
        if metadata.line:
            values, deviations = evaluate_line(metadata.line, features[:, 0])
            return (
                values,
                metadata.scale * np.hypot(deviations, metadata.line.reference_deviation),
                relative_excess,
            )
        assert metadata.network
        # A sigmoid saturates, so outside its range it loses up to all of a change in the value.
        scales = np.hypot(metadata.scale * (1 + 4 * relative_excess.sum(axis=1)), excess[:, 0] / 2)
        return evaluate_network(metadata.network, features), scales, relative_excess
