"""The jobs that lead from a molecule to its result at a level of theory."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Literal

from dftcal.core.calculation import Calculation
from dftcal.core.level import Level
from dftcal.core.species import Species
from dftcal.engines import jobs, xtb
from dftcal.engines.ase_calculator import AseCalculator
from dftcal.engines.base import Engine
from dftcal.engines.kohn_sham import KohnSham
from dftcal.fragments.smiles import to_canonical_smiles

MAX_ATOMS = 200
#: A structure whose conformers are searched, or a geometry that is taken as it is.
Start = Species | Calculation
_JOB_KINDS = {
    "search": "minimum",
    "minimum": "minimum",
    "relaxation": "relaxation",
    "energy": "energy",
}


@dataclass(frozen=True)
class Stage:
    """One job for each molecule, whose result has this `level`.

    A ``search`` is only a source of geometries, which a molecule that has one does not need. A
    ``relaxation`` is a ``minimum`` without the Hessian.
    """

    kind: Literal["search", "minimum", "relaxation", "energy"]
    engine: Engine
    level: Level
    hessian_engine: Engine | None = None

    def run(self, start: Start, seed: int) -> Calculation:
        """Run the job."""
        with self.engine.limit_threads():
            if isinstance(start, Species):
                return jobs.search_conformers(self.engine, start, seed)
            if self.kind == "energy":
                return jobs.run_single_point(self.engine, start)
            return jobs.optimise_geometry(
                self.engine, start, self.hessian_engine, self.kind == "minimum"
            )

    def compute_key(self, previous_key: str) -> str:
        """Return this job's cache key, given `previous_key`, that of its start."""
        text = f"{previous_key} {_JOB_KINDS[self.kind]} {self.engine.key}"
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def compute_start_key(start: Start, seed: int) -> str:
    """Return a cache key that is the same for two starts only if they give the same jobs."""
    if isinstance(start, Species):
        return f"{to_canonical_smiles(start)} {start.multiplicity} {seed}"
    return (
        f"{start.numbers} {start.positions.round(6).tolist()} {start.charge} {start.multiplicity}"
    )


def plan_stages(
    level: Level | None, calculator: Any = None, frequencies: bool = True
) -> list[Stage]:
    """Return the stages of a level, and refuse one that cannot be run here.

    An ASE `calculator` replaces the program for the energy. Without `frequencies`, the
    only Hessians are GFN2-xTB's.
    """
    energy_level = level and replace(level, geometry=None)
    engine = (
        _create_engine(energy_level or xtb.GFN2)
        if calculator is None
        else AseCalculator(calculator, energy_level)
    )
    if level and level.geometry:
        stages = plan_stages(level.geometry, frequencies=frequencies)
        if stages[-1].level == engine.level and calculator is None:
            return stages
        return [*stages, Stage("energy", engine, replace(engine.level, geometry=stages[-1].level))]
    if isinstance(engine, KohnSham) or not (frequencies or isinstance(engine, xtb.Xtb)):
        xtb_engine = xtb.Xtb()
        last = Stage("minimum" if frequencies else "relaxation", engine, engine.level, xtb_engine)
        return [Stage("search", xtb_engine, xtb_engine.level), last]
    return [Stage("minimum", engine, engine.level)]


def _create_engine(level: Level) -> Engine:
    if level.method.casefold() in ("xtb", "gfn2", "gfn1"):
        level = replace(level, method="GFN1-xTB" if "1" in level.method else "GFN2-xTB")
    return xtb.Xtb(level) if level.method.upper().startswith("GFN") else KohnSham(level)
