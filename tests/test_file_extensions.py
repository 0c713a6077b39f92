"""A file's extension states its format."""

import json
from pathlib import Path

import dftcal
from dftcal.model.store import BUNDLED_DIRECTORY, save_model_file

ROOT = Path(__file__).parents[1]
GZIP_MAGIC_NUMBER = b"\x1f\x8b"  # RFC 1952


def test_a_file_is_gzip_exactly_if_its_extension_is_gz():
    directories = ("src", "data", "examples", "scripts", "tests/data")
    paths = [path for name in directories for path in (ROOT / name).rglob("*") if path.is_file()]
    compressed = {path for path in paths if path.read_bytes().startswith(GZIP_MAGIC_NUMBER)}
    assert compressed
    assert compressed == {path for path in paths if path.suffix == ".gz"}


def test_a_model_file_that_names_a_bundled_record_without_gz_opens(tmp_path):
    metadata = json.loads((BUNDLED_DIRECTORY / "gfn2-xtb.json").read_text(encoding="utf-8"))
    (tmp_path / "copy.json").write_text(json.dumps(metadata | {"error": "gfn2-xtb.msgpack"}))
    save_model_file(dftcal.load_model(tmp_path / "copy.json").card, tmp_path / "actual.json")
    save_model_file(dftcal.load_model("gfn2-xtb").card, tmp_path / "expected.json")
    assert (tmp_path / "actual.json").read_bytes() == (tmp_path / "expected.json").read_bytes()
