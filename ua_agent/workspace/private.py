"""A copy of the user's folder for the agent to work in.

Its folder holds `copy`, `scratch` and `store`. The store is our own git folder, which the agent cannot write. All
snapshots go through it, so nothing that the agent puts in the copy's `.git` has any effect on the host.
"""

import asyncio
import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from ua_agent.errors import UsageError
from ua_agent.files import state_home
from ua_agent.protocols import Layout, Patch
from ua_agent.workspace import history
from ua_agent.workspace.applying import apply_snapshot
from ua_agent.workspace.copying import Survey, copy_files
from ua_agent.workspace.git import Git, GitError, GitStuckError
from ua_agent.workspace.recording import record
from ua_agent.workspace.rules import DIFF, VERBATIM, caches_once, exactly, excluding, innermost, read_patch, within
from ua_agent.workspace.state import State
from ua_agent.workspace.writes import Writes

PATIENCE = 10.0
"""Seconds before git is suspected of being stuck."""

_STORE_CONFIG = "[core]\nprotectHFS = true\nlooseCompression = 1\n"

T = TypeVar("T")


class PrivateCopy:
    def __init__(self, folder: Path, state: State) -> None:
        self._folder, self._state = folder, state
        self._store = folder / "store"
        self._rules = excluding(state.borrowed)
        self._withheld = set(state.withheld)
        self._lock = threading.Lock()
        self._tree: str | None = None
        self._writes = Writes(folder / "copy")
        self._skipped: set[str] = set()
        self.layout = Layout(
            copy=folder / "copy",
            origin=Path(state.origin),
            scratch=folder / "scratch",
            subfolder=state.subfolder,
            borrowed=tuple(state.borrowed),
            readable=(folder / "store/objects",),
            hidden=tuple(map(Path, state.hidden)),
        )

    @classmethod
    async def create(cls, repo: Path, folder: Path, hidden: Sequence[Path] = ()) -> "PrivateCopy":
        """Replaces what an earlier attempt left in `folder`."""
        if not repo.is_dir():
            raise UsageError(f"{repo} is not a folder.")
        folder = folder.resolve()
        try:
            return cls(folder, await asyncio.to_thread(_create, repo.resolve(), folder, hidden))
        except OSError as error:
            raise UsageError(f"Cannot copy {repo} to {folder}: {error.strerror}.") from None

    @classmethod
    def open(cls, folder: Path) -> "PrivateCopy":
        return cls(folder.resolve(), State.load(folder))

    @property
    def applied(self) -> str | None:
        """The last snapshot that was applied."""
        return State.load(self._folder).applied

    async def snapshot(self, *, hasty: bool = False) -> str:
        return await asyncio.to_thread(self._inspect, partial(self._record, hasty))

    async def patch(self, tree: str) -> Patch:
        diff, left_out = await asyncio.gather(
            asyncio.to_thread(Git(self._store, self._store), *DIFF, self._state.base, tree),
            asyncio.to_thread(self._inspect, self._left_out),
        )
        changed = read_patch(diff, {}).files
        nested = [path for path in changed if within(path, self._state.nested)]
        return read_patch(diff, {**left_out, "Inside a submodule or nested repository, so commit them there": nested})

    async def apply(self, tree: str) -> None:
        """Bring the user's working tree up to a snapshot, or raise `ApplyConflictError` and change nothing."""
        await asyncio.to_thread(apply_snapshot, self._folder, tree)

    def _inspect(self, look: Callable[[Git], T]) -> T:
        """Tries twice, because a background job may change a file while git reads it."""
        with self._lock:
            try:
                return look(Git(self.layout.copy, self._store, PATIENCE))
            except GitError as error:
                if isinstance(error, GitStuckError):
                    # Git waits for ever on a named pipe in the place of a file that it consults, such as `.gitignore`.
                    subprocess.run(["find", self.layout.copy, "-type", "p", "-delete"], capture_output=True)
                return look(Git(self.layout.copy, self._store))

    def _record(self, hasty: bool, git: Git) -> str:
        if not self._writes.any_new() and hasty and self._tree:
            return self._tree
        tree, self._tree, written = self._tree, None, list[str]()
        changed = [
            path for path in git.files("--modified", "--others", *self._rules) if path not in self._state.ignored
        ]
        wanted = [path for path in changed if not (path.endswith("/") or within(path, self._withheld))]
        if wanted or not tree:
            (self._store / "index.lock").unlink(missing_ok=True)
            written = record(git, wanted)
        self._skipped = set(changed).difference(written)
        self._tree = tree if tree and not written else git("write-tree").decode().strip()
        return self._tree

    def _left_out(self, git: Git) -> dict[str, Collection[str]]:
        state = self._state
        old = {path[:end] for path in state.ignored for end, letter in enumerate(f"{path}/") if letter == "/"}
        old.update(state.borrowed, [os.path.relpath(self._store, state.origin)])
        ignored = innermost(git.files("--others", "--ignored", "--directory", *self._rules))
        products = {path for path in ignored if path.rstrip("/") not in old}
        products.update(path for path, time in state.ignored.items() if _changed_at(self.layout.copy / path) != time)
        hidden = {path for path in (*self._skipped, *products) if within(path, self._withheld)}
        return {
            "Left out as build products or ignored files": caches_once(products - hidden),
            "Left out because the path is hidden from the agent": hidden,
            "Left out as unreadable, too large or a new repository": self._skipped - hidden,
            "Ignored files that the agent did not get, being too large or unreadable": state.uncopied,
        }


def _changed_at(file: Path) -> int:
    try:
        return file.lstat().st_mtime_ns
    except OSError:
        return 0


def _find_top(repo: Path) -> Path | None:
    """A folder that the repository around it ignores is no part of that repository."""
    git = Git(repo)
    top = Path(git.ask("rev-parse", "--show-toplevel"))
    if top not in (repo, *repo.parents) or not (top / ".git").exists():  # `core.worktree` can name any folder.
        return None
    return top if top == repo or not git.ask("check-ignore", str(repo)) else None


def _create(repo: Path, folder: Path, hidden: Sequence[Path]) -> State:
    top = _find_top(repo)
    user = Git(top or repo)
    copy, store = folder / "copy", folder / "store"
    (folder / "workspace.json").unlink(missing_ok=True)
    for place in (copy, store, folder / "scratch"):
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)

    ours = Git(copy, store)
    object_format = user.ask("rev-parse", "--show-object-format") if top else "sha1"
    ours("init", "-q", "--template=", f"--object-format={object_format}")
    (store / "info").mkdir()
    (store / "info/attributes").write_text(VERBATIM)
    # A sandbox shows the store at its own path, which is inside the copy if the state folder is in the repository.
    mounted = exactly(store.relative_to(user.folder).as_posix()) if user.folder in store.parents else ""
    (store / "info/exclude").write_bytes(history.ignore_rules(user) + os.fsencode(f"{mounted}\n"))
    with (store / "config").open("a") as config:
        config.write(_STORE_CONFIG)

    secret = [path.resolve() for path in hidden]
    unseen = [*secret, folder, state_home(), *([history.git_path(user, "config").resolve().parent] if top else [])]
    inside = {path.relative_to(user.folder).as_posix() for path in unseen if user.folder in path.parents}
    survey = Survey(user.folder, inside - {".git"})
    survey.add(user if top else Git(repo, store))
    shared = bool(top) and not (history.holds_any(user, survey.withheld) or history.held_a_secret(user))

    git = history.start_repository(copy, store, object_format)
    with ThreadPoolExecutor(1) as background:
        jobs = [background.submit(history.keep_objects, user, store / "objects")] if shared else []
        jobs += [background.submit(history.share_history, user, git)] if shared else []
        # Git hashes one batch while the next is copied.
        for start in range(0, len(survey.sources), 10_000):
            copied = copy_files(user.folder, copy, survey.sources[start : start + 10_000])
            jobs.append(background.submit(ours.update, copied, "--add"))
        ignored = copy_files(user.folder, copy, list(survey.affordable()))
    for job in jobs:
        job.result()
    base = ours("write-tree").decode().strip()
    if not shared:
        history.fresh_history(git, base)

    subfolder = "" if repo == user.folder else repo.relative_to(user.folder).as_posix()
    gitlinks = (entry.partition("\t")[2] for entry in git.files("--stage") if entry.startswith("160000"))
    for path in (subfolder, *gitlinks):
        (copy / path).mkdir(parents=True, exist_ok=True)
    state = State(
        origin=str(user.folder),
        subfolder=subfolder,
        hidden=[str(path) for path in (*secret, *survey.borrowed_secrets())],
        withheld=sorted(survey.withheld),
        borrowed=survey.borrowed,
        nested=survey.nested,
        ignored={path: _changed_at(copy / path) for path in ignored},
        uncopied=sorted(survey.ignored.keys() - set(ignored)),
        base=base,
    )
    state.save(folder)
    return state
