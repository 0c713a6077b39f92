"""The test of the neural-network paper: five parts to train on, and one to test."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.model.fitting.validation import Learner
from dftcal.published.schema import NetworkParameters


@dataclass(frozen=True)
class NetworkStudy:
    """A network fitted without a sixth of the rows, in the correction's unit.

    Attributes
    ----------
    inputs, network
        The names of the inputs, and the weights of the saved network, fitted on all the rows.
    hidden_errors
        The cross-validated RMS error of each hidden size.
    test, raw_errors, errors
        The mask of the test rows, and each row's error before and after the correction.
    """

    inputs: list[str]
    network: NetworkParameters
    hidden_errors: dict[int, float]
    test: np.ndarray
    raw_errors: Floats
    errors: Floats

    def rms(self) -> dict[str, float]:
        """Return the RMS error of the raw values, and of the corrected ones on each set."""
        parts = {"raw": self.raw_errors, "training": self.errors[~self.test]}
        parts |= {"test": self.errors[self.test], "all": self.errors}
        return {name: float(np.sqrt(np.nanmean(part**2))) for name, part in parts.items()}

    def weights(self) -> list[list[object]]:
        """Return the paper's Table 2: a row for each input and for Wy, a column for each neuron."""
        columns = np.transpose(self.network.input_weights).tolist()
        rows = [[f"Wx{i + 1}j ({name})", *columns[i]] for i, name in enumerate(self.inputs)]
        return [*rows, ["Wyj", *self.network.output_weights]]

    def ranking(self) -> list[tuple[str, float]]:
        """Return each input with its fraction of ``Σⱼ |Wxᵢⱼ Wyⱼ|``, the largest first."""
        sums = np.abs(self.network.output_weights) @ np.abs(self.network.input_weights)
        return sorted(
            zip(self.inputs, (sums / sums.sum()).tolist(), strict=True), key=lambda p: -p[1]
        )


def run_network_study(
    learner: Learner, full_model: Any, y: Floats, groups: np.ndarray
) -> NetworkStudy:
    """Test on a sixth of the randomly numbered groups; `full_model` is fitted on all."""
    test = groups % 6 == 0
    errors = y - learner.fit_clone(y, np.zeros(len(y)), ~test).predict(learner.X)
    inputs = ["calculated", *learner.estimator.descriptors, "bias"]
    return NetworkStudy(inputs, full_model.network_, full_model.hidden_errors_, test, y, errors)
