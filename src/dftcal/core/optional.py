"""Packages that only some features need."""

from importlib.util import find_spec

from dftcal.core.errors import EngineError


def require_packages(feature: str, extra: str, *modules: str) -> None:
    """Refuse a feature whose optional packages are not installed."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise EngineError(
            f"{feature} needs {' and '.join(missing)}. In dftcal's source directory, run: "
            f'pip install ".[{extra}]"'
        )
