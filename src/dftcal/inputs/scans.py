"""Attaching relaxed torsion scans to their frequency jobs."""

from collections.abc import Sequence
from dataclasses import replace

from dftcal.core.calculation import Calculation
from dftcal.core.errors import InputError, Reason
from dftcal.core.sample import Refusal, SampleKind, SampleOrRefusal
from dftcal.thermo.saddle import find_connecting_bonds
from dftcal.thermo.scans import fit_scan, match_atom_order
from dftcal.thermo.torsions import Skeleton

_USED_SCAN_MESSAGE = (
    "The job is a scan. It serves as the hindered rotor of {}, and is no molecule of its own."
)
_INVALID_SCAN_MESSAGE = "The job is a scan that cannot serve as a hindered rotor. {} Run it again."
_LOWER_CONFORMER_MESSAGE = (
    "The scan {} finds a conformer {:.1f} kJ/mol below this one. Optimise that one, and give it "
    "instead."
)


def attach_scans(samples: Sequence[SampleOrRefusal]) -> list[SampleOrRefusal]:
    """Match scans to the jobs of the same molecule. A used scan gets ``lends_rotor``."""
    samples = list(samples)
    jobs = {index: job for index, sample in enumerate(samples) if (job := sample.sample.job)}
    scans = [index for index, job in jobs.items() if job.kind == "scan" and job.numbers]
    owners: dict[object, list[int]] = {}
    for index, job in jobs.items() if scans else ():
        is_valid = not isinstance(samples[index], Refusal) or job.kind == "saddle point"
        if is_valid and job.kind != "scan" and job.frequencies is not None:
            owners.setdefault(job.state, []).append(index)
    for index in scans:
        candidates = owners.get(jobs[index].state, [])
        # A scan belongs to the jobs of its own directory, and only otherwise to any that it fits.
        path = samples[index].sample.path
        siblings = [
            i
            for i in candidates
            if path and (p := samples[i].sample.path) and p.parent in path.parents
        ]
        for owner in siblings or candidates:
            samples[owner], samples[index] = _attach_scan(samples[owner], samples[index])
    return samples


def _build_skeleton(job: Calculation) -> Skeleton:
    return Skeleton(job.numbers, job.positions, find_connecting_bonds(job))


def _attach_scan(
    owner: SampleOrRefusal, scan: SampleOrRefusal
) -> tuple[SampleOrRefusal, SampleOrRefusal]:
    job, scan_job = owner.sample.job, scan.sample.job
    assert job
    assert scan_job
    start = replace(scan_job, positions=scan_job.scan.geometries[0]) if scan_job.scan else scan_job
    skeleton = _build_skeleton(job)
    if (order := match_atom_order(skeleton, _build_skeleton(start))) is None:
        return owner, scan
    try:
        torsion_scan, name, energy_drop = fit_scan(skeleton, scan_job, order)
    except InputError as error:
        job = job.add_note(f"The scan {scan.origin} is not used. {error}")
        scan = scan.sample.replace(lends_rotor=False).refuse(
            Reason.BAD_JOB, _INVALID_SCAN_MESSAGE.format(error)
        )
    else:
        job = replace(job, scanned_torsions=(*job.scanned_torsions, torsion_scan))
        job = job.add_note(f"The torsion {name} is from the scan {scan.origin}.")
        job = (
            job.add_note(_LOWER_CONFORMER_MESSAGE.format(scan.origin, energy_drop))
            if energy_drop
            else job
        )
        message = _USED_SCAN_MESSAGE.format(owner.origin)
        scan = scan.sample.replace(kind=SampleKind.SCAN, kind_message=message, lends_rotor=True)
    sample = owner.sample.replace(job=job)
    return owner.replace(sample=sample) if isinstance(owner, Refusal) else sample, scan
