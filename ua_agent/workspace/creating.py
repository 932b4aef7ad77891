"""Makes a private copy: its store, its files and its history."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ua_agent.files import state_home
from ua_agent.workspace import history
from ua_agent.workspace.copying import Survey, changed_at, copy_files
from ua_agent.workspace.git import Git
from ua_agent.workspace.rules import VERBATIM, exactly
from ua_agent.workspace.state import State

_STORE_CONFIG = "[core]\nprotectHFS = true\nlooseCompression = 1\n"


def create_copy(repo: Path, folder: Path, hidden: Sequence[Path]) -> State:
    top = _find_top(repo)
    user = Git(top or repo)
    copy, store = folder / "copy", folder / "store"
    (folder / "workspace.json").unlink(missing_ok=True)
    for place in (copy, store, folder / "scratch"):
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
    object_format = user.ask("rev-parse", "--show-object-format") if top else "sha1"
    ours = _start_store(user, copy, store, object_format)

    secret = [path.resolve() for path in hidden]
    unseen = [*secret, folder, state_home(), *([history.git_path(user, "config").resolve().parent] if top else [])]
    inside = {path.relative_to(user.folder).as_posix() for path in unseen if user.folder in path.parents}
    survey = Survey(user.folder, inside - {".git"})
    survey.add(user if top else Git(repo, store))
    shared = bool(top) and not (history.holds_any(user, survey.withheld) or history.held_a_secret(user))

    git = history.start_repository(copy, store, object_format)
    if shared:
        history.keep_objects(user, store / "objects")  # First, so that git need not store again what it has.
        history.share_history(user, git)
    for copied in copy_files(user.folder, copy, survey.sources):
        ours.update(copied, "--add")
    ignored = [path for copied in copy_files(user.folder, copy, list(survey.affordable())) for path in copied]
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
        ignored={path: changed_at(copy / path) for path in ignored},
        uncopied=sorted(survey.ignored.keys() - set(ignored)),
        base=base,
    )
    state.save(folder)
    return state


def _find_top(repo: Path) -> Path | None:
    """A folder that the repository around it ignores is no part of that repository."""
    git = Git(repo)
    top = Path(git.ask("rev-parse", "--show-toplevel"))
    if top not in (repo, *repo.parents) or not (top / ".git").exists():  # `core.worktree` can name any folder.
        return None
    return top if top == repo or not git.ask("check-ignore", str(repo)) else None


def _start_store(user: Git, copy: Path, store: Path, object_format: str) -> Git:
    ours = Git(copy, store)
    ours("init", "-q", "--template=", f"--object-format={object_format}")
    (store / "info").mkdir()
    (store / "info/attributes").write_text(VERBATIM)
    # A sandbox shows the store at its own path, which is inside the copy if the state folder is in the repository.
    mounted = exactly(store.relative_to(user.folder).as_posix()) if user.folder in store.parents else ""
    (store / "info/exclude").write_bytes(history.ignore_rules(user) + os.fsencode(f"{mounted}\n"))
    with (store / "config").open("a") as config:
        config.write(_STORE_CONFIG)
    return ours
