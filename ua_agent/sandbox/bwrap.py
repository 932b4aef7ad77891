"""Bubblewrap: an empty root, into which only the system, toolchains, the copy and scratch are mounted."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ua_agent.errors import SandboxLostError, UsageError
from ua_agent.protocols import Layout
from ua_agent.sandbox import environment
from ua_agent.sandbox.channel import Pipe, ProcessPipe
from ua_agent.sandbox.shell import Mount, ShellSandbox, note

_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")

Plan = dict[Path, tuple[str, Path]]
"""For each place in the sandbox, bubblewrap's option and the host path."""


def problem() -> str | None:
    if sys.platform != "linux":
        return "Bubblewrap needs Linux."
    if not shutil.which("bwrap"):
        return "Bubblewrap is not installed: install the package 'bubblewrap'."
    # Not the whole root: binding that fails whenever a mount below it, such as a container's, goes away meanwhile.
    system = [part for path in environment.system_paths() for part in ("--ro-bind", str(path), str(path))]
    trial = ["bwrap", *_ISOLATION, *system, "--proc", "/proc", "/bin/sh", "-c", ":"]
    result = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        return f"Bubblewrap cannot start ({' '.join(result.stderr.split())}): allow it to make user namespaces."
    return None


class BwrapSandbox(ShellSandbox):
    contained = True

    def __init__(self, layout: Layout, *, network: bool = False, mounts: Sequence[Mount] = ()) -> None:
        super().__init__(str(layout.origin), layout.subfolder)
        self.layout, self.network, self.mounts = layout, network, mounts
        self._overlays = True

    async def start(self) -> list[str]:
        # Overlays need bubblewrap 0.11, Linux 5.11 and a willing file system. Trying is the one check of all three.
        for self._overlays in (True, False):
            try:
                return await super().start()
            except SandboxLostError as error:
                failure = error
            finally:
                for work in self.layout.scratch.glob("overlays/*/work/work"):
                    work.chmod(0o700)  # The kernel makes it with no rights, which would stop the run's removal.
        await self.close()
        raise UsageError(f"Bubblewrap could not start. {failure}")

    def _notes(self) -> list[str]:
        notes = [] if self.network else [note("offline")]
        if self.layout.borrowed and not self._overlays:
            notes.append(note("read_only", folders=self.layout.borrowed))
        return notes

    async def _open(self) -> Pipe:
        network = ["--share-net"] if self.network else []
        command = [shutil.which("bwrap") or "bwrap", *_ISOLATION, *network, *self._file_system(), "--chdir", "/"]
        return await ProcessPipe.open(command, environment.variables(self.layout, self.network))

    def _file_system(self) -> list[str]:
        layout, private = self.layout, environment.private(self.layout)
        writable = {Path("/tmp"): layout.scratch / "tmp", Path.home(): layout.scratch / "home"}
        writable.pop(Path("/"), None)
        for folder in writable.values():
            folder.mkdir(parents=True, exist_ok=True)
        writable[layout.origin] = layout.copy

        plan = {path: ("--ro-bind", path) for path in environment.system_paths()}
        for path in environment.toolchains(layout):
            shown = (folder for folder in plan if folder not in Path.home().parents)
            if not any(map(path.is_relative_to, (*shown, layout.origin, *private))):
                # Cargo, pyenv and others write locks and caches beside themselves.
                plan[path] = ("--overlay" if path.is_relative_to(Path.home()) and path.is_dir() else "--ro-bind", path)
        plan |= {path: ("--ro-bind", path) for path in layout.readable if path.exists()}
        plan |= {target: ("--bind", source) for target, source in writable.items()}
        for path in (layout.origin / name for name in layout.borrowed):
            if path.exists() and not path.is_symlink():
                plan[path] = ("--overlay" if path.is_dir() else "--ro-bind", path)

        masks = dict(_masks(plan, private, layout))

        arguments = ["--proc", "/proc", "--dev", "/dev"]
        for target, (option, source) in sorted((plan | masks).items()):
            if _reachable(target, writable, layout.copy):
                arguments += self._mount(option, source, target)
        for mount in self.mounts:
            arguments += _extra(mount, Path(self.workdir, mount.target))
        return [*arguments, "--remount-ro", "/"]

    def _mount(self, option: str, source: Path, target: Path) -> list[str]:
        if option == "--tmpfs":
            return [option, str(target)]
        if option != "--overlay" or not self._overlays:
            return [option.replace("overlay", "ro-bind"), str(source), str(target)]
        layer = self.layout.scratch / "overlays" / hashlib.sha256(bytes(target)).hexdigest()[:16]
        for name in ("upper", "work"):
            (layer / name).mkdir(parents=True, exist_ok=True)
        return ["--overlay-src", str(source), "--overlay", str(layer / "upper"), str(layer / "work"), str(target)]


def _masks(plan: Plan, private: list[Path], layout: Layout) -> Iterator[tuple[Path, tuple[str, Path]]]:
    """Covers for the private paths that lie in what is shown."""
    for target, (_, source) in plan.items():
        real = source.resolve()
        stands_for = layout.origin if source == layout.copy else real
        for inner in (path.relative_to(stands_for) for path in private if stands_for in path.parents):
            if os.access(real / inner, os.F_OK) and (real / inner).resolve() == real / inner:
                yield target / inner, ("--tmpfs" if (real / inner).is_dir() else "--ro-bind", Path(os.devnull))


def _reachable(target: Path, writable: dict[Path, Path], copy: Path) -> bool:
    """Bubblewrap follows links as it makes a mount point, so one planted before a restart could lead it to the host."""
    for shown, folder in writable.items():
        if shown in target.parents:
            inner = target.relative_to(shown)
            for link in filter(os.path.islink, (folder / part for part in (*reversed(inner.parents), inner))):
                if folder == copy:
                    return False
                with contextlib.suppress(FileNotFoundError):
                    link.unlink()
    return True


def _extra(mount: Mount, target: Path) -> list[str]:
    if mount.source:
        return ["--bind" if mount.writable else "--ro-bind", str(mount.source), str(target)]
    size = ["--size", str(mount.size)] if mount.size else []
    return [*size, "--tmpfs", str(target), *([] if mount.writable else ["--remount-ro", str(target)])]
