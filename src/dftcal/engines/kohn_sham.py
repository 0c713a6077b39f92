"""Density functional theory in PySCF, with density fitting."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from dftcal.core.calculation import Floats
from dftcal.core.elements import SYMBOLS
from dftcal.core.errors import EngineError, NoResultError
from dftcal.core.level import Level
from dftcal.core.optional import require_packages
from dftcal.engines.base import Engine, Surface, System
from dftcal.engines.basis_sets import get_element_basis
from dftcal.engines.core_potentials import find_family_potential, load_core_potentials
from dftcal.engines.functionals import find_functional
from dftcal.engines.pair_dispersion import compute_pair_dispersion
from dftcal.readers.conventions import get_cartesian_settings, name_level
from dftcal.thermo.relaxation_energy import build_rigid_motions

_VWN5 = "VWN5"
_PYSCF_BASIS_SETTING = "as in pyscf"
# Other programs give these names to other bases.
_AMBIGUOUS_BASIS = re.compile(r"(?i)a?[dtq]zp?|ano|minao|stuttgart.*")
# Radial and angular points on which a density is converged. Its energy is then taken on the full
# grid, where the error is of second order.
_COARSE_GRID = (24, 110)
_COARSE_META_GGA_GRID = (32, 194)
_BLOCK_SIZE = 56 * 32  # grid points: fits the CPU cache, and is a multiple of PySCF's block


class KohnSham(Engine):
    """A functional, with or without dispersion, in a basis. Open shells are unrestricted."""

    program = "PySCF"

    def __init__(self, level: Level) -> None:
        require_packages(str(level), "pyscf", "pyscf", "tblite")
        if not level.basis:
            raise EngineError(f"{level} needs a basis, as in {level.method}/def2-SVP.")
        settings = {setting.upper() for setting in level.settings} - {_PYSCF_BASIS_SETTING.upper()}
        self.functional = find_functional(level.method, _VWN5 in settings)
        name, dispersion = self.functional[:2]
        allowed = {*get_cartesian_settings(level.basis), *[_VWN5] * (name in ("LDA", "B3LYP"))}
        if unknown := settings - allowed:
            raise EngineError(f"{level}: {', '.join(sorted(unknown))} cannot be set. Leave it out.")
        self.cartesian = bool(settings - {_VWN5})
        if _AMBIGUOUS_BASIS.fullmatch(level.basis):
            settings.add(_PYSCF_BASIS_SETTING)
        method = f"{name}-{dispersion}".strip("-")
        if name == "LDA":
            self.level = Level(method, level.basis, (*settings, _VWN5))
        else:
            self.level = name_level(self.program, method, "", level.basis, settings)
        if self.functional.disp:
            require_packages(str(level), "pyscf", "pyscf.dispersion")
        with self._translate_errors():
            solver = self.build_solver(System((1, 1), 0, 1), np.array([[0, 0, 0], [0, 0, 1.4]]))
            solver.get_dispersion()

    @property
    def key(self) -> str:
        """The cache key of this engine's saved jobs, with any change from PySCF's defaults."""
        basis = self.level.basis
        potential = find_family_potential(basis) and not basis.startswith("def2")
        return super().key + " ecp" * bool(potential) + " no vv10" * (self.functional.nlc is False)

    def create_surface(self, system: System) -> Surface:
        """Return the energy surface of a molecule."""
        return _KohnShamSurface(self, system)

    def create_coarse_surface(self, system: System) -> Surface:
        """Return the surface whose density and gradient are from a coarse grid."""
        return _CoarseGridSurface(self, system)

    def compute_dispersion(self, system: System, positions: Floats) -> float:
        """Return the part of the energy that is added dispersion."""
        return (
            self.build_solver(system, positions).get_dispersion()
            + self.evaluate_pair_dispersion(system, positions)[0]
        )

    def evaluate_pair_dispersion(self, system: System, positions: Floats) -> tuple[float, Floats]:
        """Return the energy and gradient of any dispersion that PySCF's own solver leaves out."""
        if self.functional.pair_damping is None:
            return 0.0, np.zeros_like(positions)
        symbols = [SYMBOLS[number] for number in system.numbers]
        return compute_pair_dispersion(symbols, positions, self.functional.pair_damping)

    def build_solver(
        self, system: System, positions: Floats, grid_offset: int = 0, tight_fit: bool = False
    ) -> Any:
        """Return PySCF's solver, not yet run, with a grid `grid_offset` levels finer."""
        pyscf, xc = _import_pyscf(), self.functional.xc
        bases = {n: get_element_basis(self.level.basis, n) for n in system.numbers}
        molecule = pyscf.gto.M(
            atom=list(zip(system.numbers, positions, strict=True)),
            unit="bohr",
            basis=bases,
            ecp=load_core_potentials(self.level.basis, system.numbers),
            cart=self.cartesian,
            charge=system.charge,
            spin=system.multiplicity - 1,
            verbose=0,
        )
        solver = pyscf.dft.KS(molecule, xc=xc)
        solver.disp, solver.nlc = self.functional.disp, self.functional.nlc
        solver.chkfile, solver.max_cycle = None, 100
        is_grid_sensitive = pyscf.dft.libxc.xc_type(xc) == "MGGA" or "97" in xc
        solver.grids.level = 5 + min(grid_offset, 0) if is_grid_sensitive else 3 + grid_offset
        if max(system.numbers) > 36 and not molecule.has_ecp():  # PySCF then builds its own set
            return solver.density_fit()
        needs_exchange_fit = tight_fit or pyscf.dft.libxc.is_hybrid_xc(xc)
        return solver.density_fit(
            "def2-universal-jkfit" if needs_exchange_fit else "def2-universal-jfit"
        )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (LookupError, RuntimeError, ValueError) as error:
            cause = " ".join(str(error).strip("\"'").split())
            raise EngineError(
                f"PySCF cannot run {self.level} ({cause}). Check the names of the functional and "
                "the basis, and that the basis has these elements."
            ) from error


class _KohnShamSurface(Surface):
    tolerance = 1.5e-4
    noise = 2e-6

    def __init__(self, engine: KohnSham, system: System) -> None:
        self._engine, self._system = engine, system
        self._last: Any = None

    def compute_energy(self, positions: Floats) -> float:
        with self._engine._translate_errors():
            return (
                self._compute_scf_energy(positions)
                + self._engine.evaluate_pair_dispersion(self._system, positions)[0]
            )

    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        energy, gradient = self._engine.evaluate_pair_dispersion(self._system, positions)
        with self._engine._translate_errors():
            solver = self._solve_scf(positions)
            # On a coarse grid, the motion of its points matters for grid-sensitive functionals.
            needs_grid_response = bool(solver.grids.atom_grid) and solver.grids.level > 3
            scf_gradient = solver.nuc_grad_method().set(grid_response=needs_grid_response).kernel()
            return energy + self._compute_total_energy(solver), gradient + _remove_rigid_motion(
                scf_gradient, positions
            )

    def compute_hessian(self, positions: Floats) -> Floats:
        with self._engine._translate_errors():
            try:
                blocks = self._solve_scf(positions).Hessian().kernel()
            except NotImplementedError:
                return super().compute_hessian(positions)
        dispersion = _PairDispersionSurface(self._engine, self._system).compute_hessian(positions)
        return dispersion + blocks.transpose(0, 2, 1, 3).reshape(dispersion.shape)

    def _compute_total_energy(self, solver: Any) -> float:
        return float(solver.e_tot)

    def _compute_scf_energy(self, positions: Floats) -> float:
        solver = self._engine.build_solver(self._system, positions)
        solver.with_df.build()  # else the integrals are computed anew in every cycle
        if self._system.multiplicity > 1 or solver.grids.level > 3:
            return float(_run_scf(solver, None, 1e-8).e_tot)
        solver.grids.atom_grid, solver.conv_check = _COARSE_GRID, False
        return _compute_full_grid_energy(_run_scf(solver, None, 1e-6))

    def _solve_scf(self, positions: Floats) -> Any:
        if self._last is None or not np.array_equal(self._last.mol.atom_coords(), positions):
            solver = self._engine.build_solver(self._system, positions, 1, tight_fit=True)
            solver.with_df.build()
            density = self._last and self._last.make_rdm1()
            solver.conv_check = False
            self._last = _run_scf(solver, density, 1e-9)
        return self._last


class _PairDispersionSurface(_KohnShamSurface):
    def evaluate(self, positions: Floats) -> tuple[float, Floats]:
        return self._engine.evaluate_pair_dispersion(self._system, positions)

    compute_hessian = Surface.compute_hessian


class _CoarseGridSurface(_KohnShamSurface):
    def _compute_total_energy(self, solver: Any) -> float:
        return _compute_full_grid_energy(solver)

    def _compute_scf_energy(self, positions: Floats) -> float:
        return _compute_full_grid_energy(self._solve_scf(positions))

    def _solve_scf(self, positions: Floats) -> Any:
        solver = self._engine.build_solver(self._system, positions, -1, tight_fit=True)
        radial, angular = _COARSE_META_GGA_GRID if solver.grids.level > 3 else _COARSE_GRID
        solver.grids.atom_grid = {
            SYMBOLS[number]: (radial + radial // 2 * (number > 10), angular)
            for number in self._system.numbers
        }
        solver.nlcgrids.atom_grid, solver.conv_check = _COARSE_GRID, False
        solver.with_df.build()
        self._last = _run_scf(solver, self._last and self._last.make_rdm1(), 2e-6)
        return self._last


def _remove_rigid_motion(gradient: Floats, positions: Floats) -> Floats:
    """Return a gradient without the spurious net force and torque of the grid."""
    rigid = build_rigid_motions(positions).reshape(6, -1).T
    return gradient - (rigid @ np.linalg.lstsq(rigid, gradient.ravel(), 0.02)[0]).reshape(-1, 3)


def _compute_full_grid_energy(solver: Any) -> float:
    """Return the energy of a solver's density, on the grid of its level, and not the coarse one."""
    full = _import_pyscf().dft.Grids(solver.mol)
    full.level = max(solver.grids.level, 3)
    full.build(with_non0tab=True, sort_grids=False)
    return float(
        solver.e_tot + _compute_xc_energy(solver, full) - _compute_xc_energy(solver, solver.grids)
    )


def _compute_xc_energy(solver: Any, grid: Any) -> float:
    """Return the semilocal energy of exchange and correlation, without the cost of its matrix."""
    numint, molecule, total = solver._numint, solver.mol, 0.0
    kind = numint._xc_type(solver.xc)
    spins = np.ndim(solver.mo_occ) - 1
    orbitals = np.reshape(solver.mo_coeff, (spins + 1, molecule.nao, -1))
    occupations = np.reshape(solver.mo_occ, (spins + 1, -1))
    blocks = numint.block_loop(molecule, grid, deriv=int(kind != "LDA"), blksize=_BLOCK_SIZE)
    for values, mask, weights, _ in blocks if kind != "HF" else ():
        densities = np.array(
            [
                numint.eval_rho2(molecule, values, *channel, mask, kind, with_lapl=False)
                for channel in zip(orbitals, occupations, strict=True)
            ]
        )
        xc_values = numint.eval_xc_eff(
            solver.xc, densities if spins else densities[0], 0, xctype=kind
        )
        total += np.atleast_2d(densities.sum(axis=0))[0] * weights @ xc_values[0]
    return total


def _run_scf(solver: Any, density: Any, tolerance: float) -> Any:
    solver.conv_tol = tolerance
    solver.kernel(density)
    if not solver.converged:
        solver = solver.newton().run(solver.mo_coeff, solver.mo_occ).undo_soscf()
    if not solver.converged:
        raise NoResultError("The SCF did not converge. Check the charge and multiplicity.")
    return solver


@cache
def _import_pyscf() -> Any:
    """Import PySCF, selecting the kernel of its wheel's old OpenBLAS for a newer processor."""
    extensions = np.show_config("dicts")["SIMD Extensions"].get("found", ())
    needs_core_type = "OPENBLAS_CORETYPE" not in os.environ and bool(
        {"AVX2", "X86_V3"} & set(extensions)
    )
    if needs_core_type:
        os.environ["OPENBLAS_CORETYPE"] = "Haswell"
    try:
        import pyscf.df
        import pyscf.dft
    finally:
        if needs_core_type:
            del os.environ["OPENBLAS_CORETYPE"]
    return pyscf
