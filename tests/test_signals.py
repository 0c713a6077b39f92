"""Runs that are stopped by Ctrl-C, or by the SIGTERM of a batch system."""

import os
import signal
import subprocess
import sys
import time

import pytest

import dftcal

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")
pytest.importorskip("tblite")

# `hook` runs in place of the embedding, so the signal arrives at a known moment.
HOOKED_COMMAND = """
import os, signal, sys, time
from dftcal.cli import main

def send_under_foreign_handler():
    previous = signal.signal(signal.SIGINT, lambda *_: None)  # as RDKit does
    os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)

def send_in_finaliser():
    class Finaliser:
        def __del__(self):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(20)
    Finaliser()

def send_during_write():
    from dftcal.core.files import write_atomically
    def generate_pieces():
        yield b"half"
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(20)
    write_atomically("out.csv", generate_pieces())

def install_hook(*_):
    from rdkit.Chem import rdDistGeom
    rdDistGeom.EmbedMultipleConfs = lambda *_: (globals()[sys.argv[1]](), time.sleep(20))

import dftcal.cli.compute
dftcal.cli.compute.check_outputs = install_hook
main(["compute", "CCO"])
"""


def start_process(arguments, directory):
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=directory,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def list_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("hook", "status"),
    [("send_under_foreign_handler", 130), ("send_in_finaliser", 130), ("send_during_write", 143)],
)
def test_a_signal_is_never_lost(tmp_path, hook, status):
    with start_process(["-c", HOOKED_COMMAND, hook], tmp_path) as process:
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors, list_files(tmp_path)) == (status, "", [])


@pytest.mark.parametrize(
    ("jobs", "send", "number"),
    [
        ("1", "killpg", signal.SIGINT),
        ("2", "killpg", signal.SIGINT),
        ("2", "killpg", signal.SIGTERM),
        ("2", "kill", signal.SIGTERM),
    ],
)
def test_a_signal_leaves_whole_files_and_no_worker(tmp_path, jobs, send, number):
    molecules = ["C" * n + end for n in range(1, 13) for end in "ONF"]
    command = ["-m", "dftcal", "compute", *molecules, "--jobs", jobs, "-o", "out.csv"]
    with start_process(command, tmp_path) as process:
        while len(list(tmp_path.rglob("*.json"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        getattr(os, send)(process.pid, number)
        # Workers hold the pipe open, and one that is left behind would idle for 10 s.
        _, errors = process.communicate(timeout=9)
    assert (process.returncode, "Traceback" in errors) == (128 + number, False)
    assert {path.suffix for path in list_files(tmp_path)} == {".json"}
    assert {row.status for row in dftcal.read(tmp_path)} == {"ok"}
