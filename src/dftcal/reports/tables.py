"""Results as a header and rows of cells, for the terminal and the HTML report."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dftcal.core.calculation import Floats
from dftcal.model.schema import Score

if TYPE_CHECKING:
    from dftcal.api.compare import Comparison
    from dftcal.published.network.study import NetworkStudy

Table = tuple[list[str], list[list[Any]]]
METHOD_LABELS = {
    "fragments": "fragments (default)",
    "lasso": "subgraph LASSO",
    "neural": "neural network",
    "melius": "Melius bond corrections",
    "petersson": "Petersson bond corrections",
    "elements": "element offsets",
    "linear": "straight line",
    "raw": "no correction",
}
_STATISTIC_LABELS = {"mse": "MSE", "mue": "MUE", "rmse": "RMSE", "rmsd": "RMSD", "q95": "Q95"}
_STATISTIC_LABELS |= {
    "gini": "Gini",
    "msip": "MSIP",
    "mean_gain": "best's gain",
    "mean_loss": "loss",
}


def build_score_table(scores: Sequence[Score], factor: float) -> Table:
    """Return each method's cross-validated errors, times a factor for their unit."""
    header = ["method", "MAE", "RMSE", "largest", "95% coverage", "median half-width"]
    rows = [
        [
            METHOD_LABELS.get(score.method, score.method),
            *(value and value * factor for value in (score.mae, score.rmse, score.max_error)),
            None if score.coverage is None else f"{score.coverage:.1%}",
            score.median_half_width and score.median_half_width * factor,
        ]
        for score in scores
    ]
    return header, rows


def build_network_table(study: "NetworkStudy") -> Table:
    """Return the weights as the neural-network paper's Table 2 has them."""
    neurons = range(1, len(study.network.output_weights) + 1)
    return ["weights", *(f"y{number}" for number in neurons)], study.weights()


def build_comparison_table(result: "Comparison") -> Table:
    """Return each method's probabilities with their intervals, and its statistics with theirs."""
    first_row = result.rows[0]
    is_joint = len(result.data.properties) > 1
    probability_keys = [
        key for key in first_row if f"{key}_lower" in first_row and (is_joint or key != "p_all")
    ]
    scalar_keys = [key for key in first_row if key.startswith(("rho_", "uncertainty_"))]
    scalar_keys += ["inversion", "first_rank"] * bool(result.statistics)
    statistics = _STATISTIC_LABELS if result.statistics else {}
    rows = [
        [
            row["method"],
            *(_format_probability(row, key) for key in probability_keys),
            *(format_with_uncertainty(row[key], row[f"{key}_uncertainty"]) for key in statistics),
            *(None if row[key] is None else f"{row[key]:.2g}" for key in scalar_keys),
        ]
        for row in result.rows
    ]
    return ["method", *probability_keys, *statistics.values(), *scalar_keys], rows


def get_method_order(result: "Comparison") -> tuple[list[str], list[int]]:
    """Return the methods in the order of the rows, and their indices in the data."""
    names = [row["method"] for row in result.rows]
    return names, [result.data.methods.index(name) for name in names]


def build_pair_table(
    result: "Comparison", matrix: Floats, uncertainty: Floats | None = None
) -> Table:
    """Return a matrix over pairs of methods, with the best first."""
    names, order = get_method_order(result)

    def format_cell(a: int, b: int) -> Any:
        if a == b or math.isnan(value := matrix[a, b]):
            return None
        return value if uncertainty is None else format_with_uncertainty(value, uncertainty[a, b])

    rows = [
        [name, *(format_cell(a, b) for b in order)] for name, a in zip(names, order, strict=True)
    ]
    return ["", *names], rows


def format_with_uncertainty(value: float | None, uncertainty: float | None) -> str | None:
    """Format a value with the uncertainty of its last digit in brackets.

    Examples
    --------
    >>> format_with_uncertainty(1.1672, 0.049), format_with_uncertainty(-82.1, 14.0)
    ('1.17(5)', '-82(14)')
    """
    if value is None or not uncertainty or not uncertainty > 1e-12 * abs(value):
        return None if value is None else f"{value:.3g}"
    decimals = max(-math.floor(math.log10(uncertainty)), 0)
    return f"{value:z.{decimals}f}({round(uncertainty * 10**decimals)})"


def _format_probability(row: dict[str, Any], key: str) -> str:
    if row[key] is None:
        return "none"
    return f"{row[key]:.2f} [{row[f'{key}_lower']:.2f}, {row[f'{key}_upper']:.2f}]"
