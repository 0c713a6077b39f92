"""Files of public git repositories at pinned commits, from local clones or from the network."""

import io
import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class FetchError(Exception):
    """A file cannot be fetched. The message says why, and what to try."""


class Source(NamedTuple):
    """A repository, as ``owner/name``, at one commit."""

    repository: str
    commit: str


class Repositories(ABC):
    """Reads files straight from git's objects, so nothing is checked out or run."""

    def read_file(self, source: Source, path: str) -> bytes:
        """Return one file."""
        return self._read_files(source, path)[path]

    def read_directory(self, source: Source, path: str) -> dict[str, bytes]:
        """Return every file under a directory, by its relative path."""
        files = self._read_files(source, f"{path}/")
        return {name.removeprefix(f"{path}/"): content for name, content in files.items()}

    def _read_files(self, source: Source, path: str) -> dict[str, bytes]:
        listing = self._run_git(source, "ls-tree", "-rz", "--full-tree", source.commit, "--", path)
        entries = [line.split("\t", 1) for line in listing.decode().split("\0") if line]
        objects = {name: header.split()[2] for header, name in entries}
        if not (objects if path.endswith("/") else path in objects):
            raise FetchError(f"{source.repository} has no {path} at {source.commit}.")
        self._prepare_objects(source, list(objects.values()))
        stream = io.BytesIO(
            self._run_git(source, "cat-file", "--batch", lines=list(objects.values()))
        )
        files = {}
        for name in objects:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise FetchError(f"The clone of {source.repository} lacks {name}. Clone it whole.")
            files[name] = stream.read(int(size) + 1)[:-1]
        return files

    @abstractmethod
    def _run_git(self, source: Source, *arguments: str, lines: Sequence[str] = ()) -> bytes:
        """Run git in a repository that has the source's commit."""

    @abstractmethod
    def _prepare_objects(self, source: Source, objects: Sequence[str]) -> None:
        """Make these objects ready to be read."""


class LocalClones(Repositories):
    """Clones in a directory, bare or not, each in ``OWNER/NAME`` or ``OWNER+NAME/repo``."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def _run_git(self, source: Source, *arguments: str, lines: Sequence[str] = ()) -> bytes:
        names = (source.repository, f"{source.repository.replace('/', '+')}/repo")
        candidates = (
            self._directory / name / git_directory
            for name in names
            for git_directory in (".git", "")
        )
        clone = next(
            (candidate for candidate in candidates if (candidate / "HEAD").is_file()), None
        )
        if clone is None:
            raise FetchError(
                f"There is no clone in {self._directory / source.repository}. Make one."
            )
        # A partial clone would otherwise go to the network for what it lacks.
        return _execute_git(source, clone, "-c", "protocol.allow=never", *arguments, lines=lines)

    def _prepare_objects(self, source: Source, objects: Sequence[str]) -> None:
        pass


class RemoteRepositories(Repositories):
    """Downloads one commit's tree into a directory, and then only the requested files."""

    _FETCH = ("fetch", "--quiet", "--no-tags", "--filter=blob:none")

    def __init__(self, directory: Path, url: str = "https://github.com/{}.git") -> None:
        self._directory, self._url = directory, url
        self._errors: dict[Source, FetchError] = {}

    def _run_git(self, source: Source, *arguments: str, lines: Sequence[str] = ()) -> bytes:
        clone = self._directory / source.repository / source.commit
        if source in self._errors:  # do not retry an unreachable URL
            raise self._errors[source]
        if not clone.exists():
            clone.mkdir(parents=True)
            url = self._url.format(source.repository)
            try:
                _execute_git(source, clone, "init", "--bare", "--quiet")
                _execute_git(source, clone, "remote", "add", "origin", url)
                _execute_git(source, clone, *self._FETCH, "--depth=1", "origin", source.commit)
            except FetchError as error:
                self._errors[source] = error
                raise
        return _execute_git(source, clone, *arguments, lines=lines)

    def _prepare_objects(self, source: Source, objects: Sequence[str]) -> None:
        """Fetch all objects at once, since git would make a request for each."""
        no_negotiation = ("-c", "fetch.negotiationAlgorithm=noop")
        self._run_git(source, *no_negotiation, *self._FETCH, "--stdin", "origin", lines=objects)


def _execute_git(source: Source, clone: Path, *arguments: str, lines: Sequence[str] = ()) -> bytes:
    try:
        return subprocess.run(
            ["git", f"--git-dir={clone}", "--literal-pathspecs", *arguments],
            input="".join(f"{line}\n" for line in lines).encode(),
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            check=True,
        ).stdout
    except FileNotFoundError as error:
        raise FetchError("The command git is not found. Install it.") from error
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.decode(errors="replace").split())
        raise FetchError(
            f"git cannot read {source.repository} at {source.commit} ({cause}). Check the "
            "connection, or give --clones with a clone that has this commit."
        ) from error
