"""scripts/fetch_data.py, against a tiny repository that is made here."""

import csv
import gzip
import hashlib
import subprocess
import zipfile

import pandas as pd
import pytest

from scripts import data_directory
from scripts import fetch_data as script
from scripts.origins import repositories, split

FILES = {
    "jobs/a·b.log": b"first\n",
    "jobs/cut.log": b" one\r\n Normal termination\r\n two\r\n",
    "packed.out.gz": gzip.compress(b"packed\n"),
}
# Each file to get, with its transform, its path in the repository and its expected content.
EXPECTED_FILES = {
    "outputs/plain.log.gz": ("copy", "jobs/a·b.log", b"first\n"),
    "outputs/packed.out.gz": ("copy", "packed.out.gz", b"packed\n"),
    "data/member.csv": ("copy", "all.zip!in/member.csv", b"member\n"),
    "cases/cut.log": ("first-job", "jobs/cut.log", b" one\n Normal termination\n"),
}


@pytest.fixture(autouse=True)
def allow_local_clones(monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")


@pytest.fixture
def commit(tmp_path):
    """Make clones/owner/name, and return a commit that a later one has changed."""
    clone = tmp_path / "clones" / "owner" / "name"
    (clone / "jobs").mkdir(parents=True)

    def run_git(*arguments):
        settings = [
            "user.name=a",
            "user.email=a@b.c",
            "core.autocrlf=false",
            "commit.gpgsign=false",
        ]
        options = [word for setting in settings for word in ("-c", setting)]
        return subprocess.check_output(["git", *options, *arguments], cwd=clone, text=True).strip()

    for name, content in FILES.items():
        (clone / name).write_bytes(content)
    with zipfile.ZipFile(clone / "all.zip", "w") as archive:
        archive.writestr("in/member.csv", "member\n")
    run_git("init", "--quiet")
    run_git("config", "uploadpack.allowFilter", "true")
    run_git("config", "uploadpack.allowAnySHA1InWant", "true")
    run_git("add", ".")
    run_git("commit", "--quiet", "-m", "first")
    pinned = run_git("rev-parse", "HEAD")
    (clone / "jobs/a·b.log").write_bytes(b"later\n")
    run_git("commit", "--quiet", "-am", "later")
    return pinned


@pytest.fixture
def fetch_data(tmp_path, commit, monkeypatch):
    """Run the script on the clones, with `overrides` on the first entry. Return its exit code."""

    def run_script(*requested, **overrides):
        rows = [
            {"file": file, "transform": transform, "repository": "owner/name", "commit": commit}
            | {"path": path, "sha256": hashlib.sha256(content).hexdigest()}
            for file, (transform, path, content) in EXPECTED_FILES.items()
        ]
        rows[0] |= overrides
        pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
        monkeypatch.setattr(script, "MANIFEST", tmp_path / "manifest.csv")
        monkeypatch.setenv("DFTCAL_DATA", str(tmp_path / "got"))
        monkeypatch.setattr("sys.argv", ["fetch", "--clones", str(tmp_path / "clones"), *requested])
        try:
            script.main()
        except SystemExit as system_exit:
            return system_exit.code

    return run_script


def read_contents(directory):
    return {
        path.relative_to(directory).as_posix(): (
            gzip.decompress if path.suffix == ".gz" else bytes
        )(path.read_bytes())
        for path in directory.rglob("*.*")
    }


def test_each_file_comes_from_the_pinned_commit(fetch_data, tmp_path):
    assert fetch_data() is None
    assert read_contents(tmp_path / "got") == {file: row[2] for file, row in EXPECTED_FILES.items()}
    assert fetch_data(repository="now/gone") is None  # what is there is only checked


def test_a_directory_can_be_named(fetch_data, tmp_path):
    assert fetch_data("data") is None
    assert list(read_contents(tmp_path / "got")) == ["data/member.csv"]
    assert fetch_data("dat") == 2


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"sha256": "0" * 64}, "Its hash is"),
        ({"path": "jobs"}, "has no jobs at"),
        ({"commit": "1" * 40}, "a clone that has this commit"),
        ({"repository": "no/such"}, "There is no clone"),
    ],
)
def test_an_error_is_reported_and_the_other_files_are_written(
    fetch_data, tmp_path, overrides, expected_message
):
    first, *others = EXPECTED_FILES
    message = fetch_data(**overrides)
    assert message.startswith(first)
    assert expected_message in message
    assert read_contents(tmp_path / "got").keys() == set(others)


def test_a_changed_file_is_named_and_not_replaced(fetch_data, tmp_path):
    fetch_data()
    (tmp_path / "got/data/member.csv").write_text("mine")
    assert "data/member.csv: It is there with other content" in fetch_data()
    assert (tmp_path / "got/data/member.csv").read_text() == "mine"


def test_a_download_gives_what_a_clone_does(tmp_path, commit):
    module = repositories
    downloads = module.RemoteRepositories(
        tmp_path / "scratch", f"{(tmp_path / 'clones').as_uri()}/{{}}"
    )
    source = module.Source("owner/name", commit)
    assert downloads.read_file(source, "jobs/a·b.log") == b"first\n"
    assert downloads.read_directory(source, "jobs") == {
        "a·b.log": b"first\n",
        "cut.log": FILES["jobs/cut.log"],
    }
    with pytest.raises(module.FetchError, match="Check the connection"):
        downloads.read_file(module.Source("no/such", commit), "jobs/cut.log")


def test_the_default_directory_is_in_the_checkout(root, monkeypatch):
    monkeypatch.delenv("DFTCAL_DATA", raising=False)
    assert data_directory.get_data_directory() == root.resolve() / "reference-data"


def test_the_test_split_is_dropped_by_skeleton():
    def drop_test_split(smiles):
        table = pd.DataFrame({"smiles": smiles})
        return split.drop_test_molecules(table, 1)

    ethers = [("C" * left, "C" * right) for left in range(1, 29) for right in range(1, left + 1)]
    forwards = drop_test_split([f"{left}O{right}" for left, right in ethers])
    assert len(forwards) / len(ethers) == pytest.approx(0.85, abs=0.05)
    assert forwards.fold.equals(drop_test_split([f"{right}O{left}" for left, right in ethers]).fold)
    assert len(drop_test_split([f"{left}P{right}" for left, right in ethers])) == len(ethers)


def test_the_manifest_has_the_hashes_of_the_tables_in_use(root, shared):
    with (root / "scripts/origins/manifest.csv").open(encoding="utf-8") as file:
        tables = [row for row in csv.DictReader(file) if row["file"].startswith("data/")]
    assert len(tables) == 16
    for row in tables:
        content = (shared / row["file"]).read_bytes()
        content = gzip.decompress(content) if row["file"].endswith(".gz") else content
        assert hashlib.sha256(content).hexdigest() == row["sha256"], row["file"]
