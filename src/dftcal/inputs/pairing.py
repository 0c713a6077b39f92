"""Joining an energy from one file with the frequencies of the same molecule from another.

A job with an energy and no frequencies pairs with a frequency job that has the same atoms, charge,
multiplicity and geometry. Of several, it takes one at the same level, then one in its directory,
then the one that its geometry was copied from. ASE's vibration log has no geometry, so it pairs by
its name.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dftcal.core.calculation import Calculation
from dftcal.core.files import resolve_path
from dftcal.core.sample import Sample, SampleOrRefusal
from dftcal.readers.wavefunction_checks import check_spin
from dftcal.thermo.relaxation_energy import estimate_relaxation_energy
from dftcal.thermo.vibrations import drop_external_modes

GEOMETRY_TOLERANCE = 0.01  # Å, in every distance between two atoms
_COPIED_GEOMETRY_TOLERANCE = 1e-4  # Å: the geometry was taken from that job
_ENERGY_TOLERANCE = 1e-4  # hartree
_GENERIC_LOG_NAME = re.compile(r"(log|vib|vibs|vibrations?|summary|freq|frequencies|ase|[-_])*")


def pair_jobs(samples: Sequence[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Complete the jobs that have only an energy or only frequencies."""
    origins = [sample.origin for sample in samples]
    jobs = {
        index: sample.job
        for index, sample in enumerate(samples)
        if isinstance(sample, Sample) and sample.job and not sample.job.fault
        if len(sample.job.numbers) != 1 and sample.job.kind not in ("scan", "path")
    }
    logs = [index for index, job in jobs.items() if job.all_modes is not None and not job.numbers]
    energies, frequencies = [], dict[object, list[int]]()
    for index, job in jobs.items():
        if job.numbers and job.frequencies is not None:
            frequencies.setdefault(job.state, []).append(index)
        elif (job.numbers or job.slab) and job.energy is not None:
            energies.append(index)

    paired_jobs, frequency_sources = (
        jobs | (log_pairs := _pair_vibration_logs(jobs, origins, logs, energies)),
        set(),
    )
    for index in (index for index in energies if index not in log_pairs):
        job = jobs[index]
        differences = {
            i: compute_geometry_difference(job, jobs[i]) for i in frequencies.get(job.state, ())
        }
        partners = sorted(
            (i for i in differences if differences[i] < GEOMETRY_TOLERANCE),
            key=differences.__getitem__,
        )
        partners = [i for i in partners if jobs[i].level == job.level] or partners
        directory = Path(origins[index]).parent
        partners = [i for i in partners if Path(origins[i]).parent == directory] or partners
        partners = [i for i in partners if differences[i] < _COPIED_GEOMETRY_TOLERANCE] or partners
        if len({jobs[i].level for i in partners}) > 1:
            paired_jobs[index] = job.refuse(
                f"The frequencies of {origins[partners[0]]} and of others at another level fit "
                "this geometry. Give only those to use."
            )
        elif partners:
            partner = partners[0]
            joined = _merge_jobs(job, jobs[partner])
            paired_jobs[index] = joined.add_note(f"The frequencies are from {origins[partner]}.")
            if paired_jobs[partner].energy is None:
                paired_jobs[partner] = joined.add_note(f"The energy is from {origins[index]}.")
            elif jobs[partner].energy is not None and jobs[partner].level != job.level:
                frequency_sources.add(partner)
    return [
        sample.replace(job=paired_jobs[index], lends_frequencies=index in frequency_sources)
        if index in paired_jobs
        else sample
        for index, sample in enumerate(samples)
    ]


def compute_geometry_difference(first: Calculation, second: Calculation) -> float:
    """Compare the sorted distances of each element pair, which ignore atom order and rotation."""
    patterns = []
    for job in (first, second):
        distances = np.linalg.norm(job.positions[:, None] - job.positions, axis=2).ravel()
        pairs = np.add.outer(np.multiply(job.numbers, 1000), job.numbers).ravel()
        patterns.append(distances[np.lexsort([distances, pairs])])
    return float(np.abs(patterns[0] - patterns[1]).max())


def _merge_jobs(energy: Calculation, frequencies: Calculation) -> Calculation:
    level = energy.level and frequencies.level and replace(energy.level, geometry=frequencies.level)
    if frequencies.level is None and frequencies.energy is None:  # as with a vibration log
        level = energy.level
    job = replace(
        check_spin(frequencies),  # each wavefunction is judged by its own method
        program=energy.program,
        level=level,
        energy=energy.energy,
        spin_squared=energy.spin_squared,
        kind=energy.kind if frequencies.kind == "molecule" else frequencies.kind,
        notes=energy.notes,
    )
    if level == frequencies.level and job.largest_force is None:
        # The energy job's forces are in its own frame and order of atoms.
        job = replace(job, relaxation_energy=estimate_relaxation_energy(energy))
    energy_difference = abs((energy.energy or 0) - (frequencies.energy or energy.energy or 0))
    if level == frequencies.level and energy_difference > _ENERGY_TOLERANCE:
        return job.refuse(
            f"The energy differs by {energy_difference:.5f} hartree from that of a frequency job "
            "at the same level and geometry. Check that both found the same electronic state."
        )
    return job


def _pair_vibration_logs(
    jobs: dict[int, Calculation], origins: list[str], logs: list[int], energies: list[int]
) -> dict[int, Calculation]:
    """Return the vibration logs, and the energies that they complete, by index."""
    paths = {index: resolve_path(origins[index]) for index in energies} if logs else {}
    paired_jobs, logs_by_owner = {}, dict[int, list[int]]()
    for log in logs:
        if len(owners := _find_log_owners(resolve_path(origins[log]), paths)) == 1:
            logs_by_owner.setdefault(owners[0], []).append(log)
        paired_jobs[log] = jobs[log].refuse(
            "The file has frequencies only, and does not pair with exactly one energy. Give it "
            "with its job, alone in one directory or under a name that starts the job's name."
        )
    for index, (log, *others) in logs_by_owner.items():
        if not others:
            job = _attach_modes(jobs[index], np.asarray(jobs[log].all_modes))
            note = f"The frequencies are from {origins[log]}, taken to be at this level."
            paired_jobs[index], paired_jobs[log] = (
                job.add_note(note),
                job.add_note(f"The energy is from {origins[index]}."),
            )
    return paired_jobs


def _find_log_owners(log: Path, paths: dict[int, Path]) -> list[int]:
    stem = log.name.partition(".")[0].casefold()
    if not _GENERIC_LOG_NAME.fullmatch(stem):
        stem = re.sub(r"[-_](vib|freq)\w*$", "", stem)
        name_pattern = re.compile(re.escape(stem) + r"(?![a-z0-9])")
        paths = {
            index: path
            for index, path in paths.items()
            if name_pattern.match(path.name.casefold()) or path.parent.name.casefold() == stem
        }
        if len(paths) == 1:
            return list(paths)
    siblings = [index for index, path in paths.items() if path.parent == log.parent]
    return siblings or [index for index, path in paths.items() if path.parent == log.parent.parent]


def _attach_modes(job: Calculation, modes: np.ndarray) -> Calculation:
    if job.slab:
        return job.replace_slab_modes(modes)
    job = drop_external_modes(job, modes)
    # Only a bond to hydrogen vibrates above 2,700 1/cm, and none with carbon, N or O below 2,000.
    has_stiff_hydrogen_bond = (
        1 in job.numbers and max(job.numbers) <= 9 and not {3, 4, 5} & set(job.numbers)
    )
    if (modes.max() > 2700 and 1 not in job.numbers) or (
        has_stiff_hydrogen_bond and modes.max() < 2000
    ):
        return job.refuse("The vibration log's frequencies are not this molecule's. Check it.")
    return job
