"""Relax the molecules that `dftcal suggest` wrote, with GPAW: RPBE in plane waves of 400 eV.

    python scripts/run_gpaw_jobs.py inputs results

It needs only ASE and GPAW. A molecule whose result exists is skipped, so a stopped run resumes.
"""

import sys
from pathlib import Path

import ase.io
from ase.optimize import BFGS
from gpaw import GPAW, PW

inputs, results = map(Path, sys.argv[1:])
results.mkdir(parents=True, exist_ok=True)
for path in sorted(inputs.glob("*.xyz")):
    if (results / path.name).exists():
        continue
    atoms = ase.io.read(path)
    atoms.positions @= atoms.get_moments_of_inertia(vectors=True)[1].T  # for the smallest box
    atoms.center(vacuum=3.25)  # dftcal asks for 6 Å between images
    atoms.pbc = True
    atoms.calc = GPAW(
        mode=PW(400),
        xc="RPBE",
        occupations={
            "name": "fermi-dirac",
            "width": 0.01,
            "fixmagmom": atoms.info["multiplicity"] > 1,
        },
        nbands=-1,
        convergence={"density": 1e-3, "eigenstates": 1e-5},
        symmetry="off",
        txt=None,
    )
    start = atoms.positions.copy()
    for longest_step in (0.2, 0.02):  # noise in the forces can throw long steps off
        atoms.positions = start
        if BFGS(atoms, logfile=None, maxstep=longest_step).run(fmax=0.1, steps=100):
            atoms.info["level"] = "RPBE/PAW 400 eV [GPAW]"
            ase.io.write(results / f".{path.name}", atoms)
            (results / f".{path.name}").replace(results / path.name)
            break
    else:
        print(f"{path} did not relax.", file=sys.stderr)
