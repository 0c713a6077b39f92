"""Remove the systematic error from DFT thermochemistry.

Each name is imported on first use, so that importing the package is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"

if TYPE_CHECKING:
    from dftcal.api.audit import audit as audit
    from dftcal.api.calibrate import calibrate as calibrate
    from dftcal.api.compare import compare as compare
    from dftcal.api.compute import compute as compute
    from dftcal.api.correct import correct as correct
    from dftcal.api.export import export as export
    from dftcal.api.fit import fit as fit
    from dftcal.api.model_io import load_model as load_model
    from dftcal.api.model_io import save_model as save_model
    from dftcal.api.models import models as models
    from dftcal.api.rank_levels import rank_levels as rank_levels
    from dftcal.api.rate import rate as rate
    from dftcal.api.reaction import reaction as reaction
    from dftcal.api.read import read as read
    from dftcal.api.subgraphs import count_subgraphs as count_subgraphs
    from dftcal.api.subgraphs import subgraph_table as subgraph_table
    from dftcal.api.suggest import suggest as suggest
    from dftcal.core.errors import DftcalError as DftcalError
    from dftcal.fragments.smiles import to_species as to_species
    from dftcal.model.correction import Correction as Correction
    from dftcal.model.fitting.regressor import FragmentRegressor as FragmentRegressor
    from dftcal.published.baselines import ElementOffsets as ElementOffsets
    from dftcal.published.baselines import MeliusBonds as MeliusBonds
    from dftcal.published.baselines import PeterssonBonds as PeterssonBonds
    from dftcal.published.lasso.estimator import SubgraphLasso as SubgraphLasso
    from dftcal.published.linear import LinearCorrection as LinearCorrection
    from dftcal.published.network.estimator import NeuralNetwork as NeuralNetwork
    from dftcal.reports import figures as figures
    from dftcal.reports.page import report as report

_MODULE_BY_NAME = {
    "Correction": "model.correction",
    "DftcalError": "core.errors",
    "ElementOffsets": "published.baselines",
    "FragmentRegressor": "model.fitting.regressor",
    "LinearCorrection": "published.linear",
    "MeliusBonds": "published.baselines",
    "NeuralNetwork": "published.network.estimator",
    "PeterssonBonds": "published.baselines",
    "SubgraphLasso": "published.lasso.estimator",
    "audit": "api.audit",
    "calibrate": "api.calibrate",
    "compare": "api.compare",
    "compute": "api.compute",
    "correct": "api.correct",
    "count_subgraphs": "api.subgraphs",
    "export": "api.export",
    "fit": "api.fit",
    "load_model": "api.model_io",
    "models": "api.models",
    "rank_levels": "api.rank_levels",
    "rate": "api.rate",
    "reaction": "api.reaction",
    "read": "api.read",
    "report": "reports.page",
    "save_model": "api.model_io",
    "subgraph_table": "api.subgraphs",
    "suggest": "api.suggest",
    "to_species": "fragments.smiles",
}
__all__ = [*_MODULE_BY_NAME, "figures"]


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("dftcal.reports.figures")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'dftcal' has no attribute '{name}'")
    return getattr(import_module(f"dftcal.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
