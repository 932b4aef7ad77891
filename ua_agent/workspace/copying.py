"""Decides which of the user's files a private copy gets, and copies them."""

import errno
import marshal
import os
import stat
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from ua_agent.errors import UsageError
from ua_agent.workspace import copier
from ua_agent.workspace.git import Git
from ua_agent.workspace.rules import CACHES, excluding, innermost, is_secret_file, within

MOST_FILES = 500_000
SMALL_FOLDER_FILES = 500
SMALL_FOLDER_BYTES = 20_000_000
IGNORED_BYTES = 500_000_000
"""For all copied ignored files together. The smallest go first."""
BATCH = 10_000


@dataclass
class Survey:
    """The user's files, by what becomes of them. Paths are relative to `top`."""

    top: Path
    withheld: set[str]
    sources: list[str] = field(default_factory=list)
    ignored: dict[str, int] = field(default_factory=dict)
    """With their sizes."""
    borrowed: list[str] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)
    """Submodules and other repositories inside this one. The copy holds their files as ordinary ones."""

    def add(self, git: Git, prefix: str = "") -> None:
        rules = excluding(path.removeprefix(prefix) for path in self.withheld if path.startswith(prefix))
        entries = git.files("--cached", "--others", *rules)
        if len(self.sources) + len(entries) > MOST_FILES:
            raise UsageError(f"{self.top} is over the limit of {MOST_FILES:,} files that are not ignored.")
        real = cache(lambda folder: (self.top / folder).resolve() == self.top / folder)
        for path in (prefix + entry.rstrip("/") for entry in entries):
            if not real(path.rpartition("/")[0]):
                continue
            if not os.path.isdir(full := f"{self.top}/{path}") or os.path.islink(full):  # noqa: PTH112, PTH114
                if self._allows(path):
                    self.sources.append(path)
            elif Git(Path(full)).ask("rev-parse", "--show-toplevel") == full and not within(path, self.withheld):
                self.nested.append(path)
                self.add(Git(Path(full)), f"{path}/")
        for entry in innermost(git.files("--others", "--ignored", "--directory", *rules)):
            self._add_ignored(prefix + entry.rstrip("/"))

    def _add_ignored(self, path: str) -> None:
        found = dict(islice(self._walk(path), SMALL_FOLDER_FILES + 1))
        if path not in found and (len(found) > SMALL_FOLDER_FILES or sum(found.values()) > SMALL_FOLDER_BYTES):
            self.borrowed.append(path)
        else:
            self.ignored |= found

    def _walk(self, path: str) -> Iterator[tuple[str, int]]:
        if path.rpartition("/")[2] in (*CACHES, ".git") or within(path, self.withheld):
            return
        with suppress(OSError):
            status = (self.top / path).lstat()
            if stat.S_ISDIR(status.st_mode):
                for child in (self.top / path).iterdir():
                    yield from self._walk(f"{path}/{child.name}")
            elif self._allows(path):
                yield path, status.st_size

    def _allows(self, path: str) -> bool:
        if is_secret_file(path):
            self.withheld.add(path)
        return not within(path, self.withheld)

    def borrowed_secrets(self) -> Iterator[Path]:
        for borrowed in self.borrowed:
            for folder, _, names in os.walk(self.top / borrowed):
                yield from (Path(folder, name) for name in names if is_secret_file(name))

    def affordable(self) -> Iterator[str]:
        total = 0
        for path, size in sorted(self.ignored.items(), key=lambda item: item[1]):
            if (total := total + size) <= IGNORED_BYTES:
                yield path


def changed_at(file: Path) -> int:
    try:
        return file.lstat().st_mtime_ns
    except OSError:
        return 0


def copy_files(top: Path, copy: Path, paths: list[str]) -> Iterator[list[str]]:
    """Yields the paths that were copied, a batch at a time, while later batches are under way."""

    def copy_batch(start: int) -> list[str]:
        job = marshal.dumps((str(top), str(copy), paths[start : start + BATCH]))
        command = [sys.executable, "-I", "-S", copier.__file__]
        done = subprocess.run(command, input=job, capture_output=True, start_new_session=True)  # Ctrl-C is ours.
        if done.returncode:
            raise OSError(errno.EIO, done.stderr.decode(errors="replace").strip() or "The copying was cut short")
        return list(marshal.loads(done.stdout))

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as workers:
        yield from workers.map(copy_batch, range(0, len(paths), BATCH))
