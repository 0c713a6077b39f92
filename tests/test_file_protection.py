"""No command replaces a file that it read, or one that it did not write."""

import gzip
import shutil

import pytest

import dftcal
from dftcal.core.files import read_bytes, record_input, track_files, write_atomically

SCAN = b"""* O   R   C   A *
|  1> ! B3LYP def2-SVP Opt
|  2> %geom Scan D 1 2 3 4 end end
"""


@pytest.fixture
def jobs(root, tmp_path):
    (directory := tmp_path / "jobs").mkdir()
    for name in ("methane", "hydroxyl", "methyl", "water"):
        shutil.copy(root / "examples" / f"{name}.json", directory)
    return directory


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("read", [read_bytes, record_input])
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_refused_through_a_link(tmp_path, read, link):
    (source := tmp_path / "source").write_text("data")
    getattr(alias := tmp_path / "alias", link)(source)
    for read_path, written_path in [(source, alias), (alias, source), (source, source)]:
        with track_files():
            read(read_path)
            with pytest.raises(dftcal.DftcalError, match="one of the inputs"):
                write_atomically(written_path, b"lost")
    assert source.read_text() == alias.read_text() == "data"


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / ("n" * 250)).touch(mode=0o600)
    mode = path.stat().st_mode
    write_atomically(path, b"new")
    assert (path.read_text(), path.stat().st_mode) == ("new", mode)


@pytest.mark.parametrize("options", [("-o", "--report"), ("--report", "-o")])
def test_a_scan_beside_a_job_is_preserved_and_nothing_else_is_written(run, jobs, options):
    (scan := jobs / "scan.out").write_bytes(SCAN)
    before = read_directory(jobs)
    result = run("correct", jobs / "water.json", options[0], jobs / "new", options[1], scan)
    assert (result.status, "scan.out is one of the inputs" in result.err) == (2, True)
    assert read_directory(jobs) == before


def test_a_job_that_a_directory_links_to_is_preserved(run, jobs, tmp_path):
    target = (jobs / "water.json").rename(tmp_path / "elsewhere.json")
    (jobs / "water.json").symlink_to(target)
    content = target.read_bytes()
    assert run("read", jobs, "-o", target).status == 2
    assert target.read_bytes() == content


@pytest.mark.parametrize("name", ["results.csv", "results.json", "results.txt", "results.out"])
def test_results_among_the_jobs_are_replaced_on_the_next_run(run, jobs, name):
    assert [run("correct", jobs, "-o", jobs / name).status for _ in range(2)] == [0, 0]


def test_a_result_remembers_its_inputs(root, tmp_path):
    jobs = shutil.copytree(root / "examples", tmp_path / "jobs")
    rows, calibration, path = dftcal.correct(jobs), dftcal.calibrate(jobs), jobs / "water.json"
    for write, result in [
        (dftcal.report, rows),
        (dftcal.save_model, calibration),
        (dftcal.save_model, calibration.correction),
    ]:
        with pytest.raises(dftcal.DftcalError, match="one of the inputs"):
            write(result, path)
    assert read_directory(jobs) == read_directory(root / "examples")
    saved = dftcal.save_model(calibration, tmp_path / "mine.json")
    assert dftcal.save_model(dftcal.load_model(saved), saved) == saved


@pytest.fixture
def write_rmg(root, run, jobs, tmp_path):
    shutil.copy(root / "data/saddle_points/methane_and_hydroxyl.json", jobs)
    return lambda equation: run("rate", equation, jobs, "--to", "rmg", "-o", tmp_path / "rmg")


def test_an_rmg_library_replaces_an_unedited_one(write_rmg, tmp_path):
    assert write_rmg("CH4 + OH -> CH3 + H2O").status == 0
    assert write_rmg("CH3 + H2O -> CH4 + OH").status == 0
    assert "'methyl + water <=>" in (tmp_path / "rmg/reactions.py").read_text()


@pytest.mark.parametrize("name", ["reactions.py", "thermo.py", "dictionary.txt"])
@pytest.mark.parametrize("is_generated", [False, True])
def test_a_foreign_or_edited_rmg_file_is_preserved(write_rmg, tmp_path, name, is_generated):
    (directory := tmp_path / "rmg").mkdir()
    if is_generated:
        write_rmg("CH4 + OH -> CH3 + H2O")
    with (directory / name).open("a") as stream:
        stream.write("# a week of work\n")
    before, result = read_directory(directory), write_rmg("CH4 + OH -> CH3 + H2O")
    assert (result.status, f"{name} exists" in result.err) == (2, True)
    assert read_directory(directory) == before


def test_suggest_replaces_nothing_and_follows_no_link(run, tmp_path):
    command = "suggest", "--elements", "C,H", "-n", "3", "-o", (directory := tmp_path / "new")
    assert run(*command).status == 0
    edited, linked, _ = sorted(directory.iterdir())
    edited.write_text("mine")
    linked.unlink()
    linked.symlink_to(tmp_path / "missing")
    assert run(*command).status == 0
    assert (edited.read_text(), linked.exists()) == ("mine", False)


def test_an_unreadable_job_record_is_preserved(tmp_path):
    pytest.importorskip("tblite")
    rows = dftcal.compute("O", records=tmp_path)
    (record,) = tmp_path.rglob("*.json")
    record.write_text("mine")
    assert dftcal.compute("O", records=tmp_path) == rows
    assert b"mine" in read_directory(record.parent).values()
    assert [row.status for row in dftcal.read(tmp_path)] == ["ok"]


@pytest.mark.parametrize("name", ["scan.out.gz", "rotors/1.log.gz"])
@pytest.mark.parametrize("content", [gzip.compress(SCAN, mtime=0)[:-12], b"", SCAN])
def test_a_damaged_scan_is_named(run, jobs, name, content):
    (scan := jobs / name).parent.mkdir(exist_ok=True)
    scan.write_bytes(content)
    result = run("correct", jobs / "water.json", "--format", "csv")
    assert result.rows[0]["status"] == "ok"
    assert f"The scan {scan} is not used" in result.rows[0]["message"]
    assert str(scan) in result.err
