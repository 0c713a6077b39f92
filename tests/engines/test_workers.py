import json
import os
import signal
import threading
import time
from functools import partial

import pytest

import dftcal
from dftcal.engines.workers import iter_outcomes, open_executor

pytest.importorskip("tblite")
MOLECULES = [start + end for start in ("CC", "CCC", "CC(C)") for end in ("O", "N", "C=O", "C#N")]


@pytest.fixture(scope="module")
def serial():
    return dftcal.compute(MOLECULES, records=None).to_records()


def has_same_records(rows, serial):
    return [pytest.approx(record, abs=1e-6) for record in rows.to_records()] == serial


def test_processes_give_the_same_rows(serial):
    assert has_same_records(dftcal.compute(MOLECULES, records=None, jobs=2), serial)


def test_a_job_that_crashes_its_process_affects_no_other():
    tasks = [partial(abs, -1), partial(os._exit, 1), *(partial(abs, -n) for n in range(2, 6))]
    with open_executor(jobs=2) as executor:
        results = dict(iter_outcomes(executor, tasks))
    assert "died twice" in str(results.pop(1))
    assert results == {0: 1, 2: 2, 3: 3, 4: 4, 5: 5}


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_dask_run_survives_a_killed_worker(serial, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        address, pid = client.run(os.getpid).popitem()
        active_tasks = []

        def terminate_busy_worker():
            deadline = time.monotonic() + 60
            while not active_tasks and time.monotonic() < deadline:
                if any(tmp_path.rglob("*.json")):
                    active_tasks.extend(client.processing()[address])
                time.sleep(0.01)
            os.kill(pid, signal.SIGKILL)

        killer = threading.Thread(target=terminate_busy_worker)
        killer.start()
        rows = dftcal.compute(MOLECULES, records=tmp_path, scheduler=cluster.scheduler_address)
        killer.join()
    assert active_tasks
    assert has_same_records(rows, serial)
    names = [json.loads(path.read_text())["name"] for path in tmp_path.rglob("*.json")]
    assert sorted(names) == sorted(MOLECULES)


def test_an_invalid_scheduler_address_is_explained():
    pytest.importorskip("distributed")
    with pytest.raises(dftcal.DftcalError, match="No Dask scheduler answers"):
        dftcal.compute("C", records=None, scheduler="nonsense://")
