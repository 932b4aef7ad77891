"""No isolation: commands run in the copy, with the user's rights and without their keys."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from ua_agent.protocols import Layout
from ua_agent.sandbox import environment
from ua_agent.sandbox.channel import Pipe, ProcessPipe
from ua_agent.sandbox.shell import ShellSandbox, note


def problem() -> str | None:
    return None if shutil.which("sh") else "There is no `sh` on the PATH: add it, or use Docker."


class HostSandbox(ShellSandbox):
    def __init__(self, layout: Layout) -> None:
        super().__init__(str(layout.copy), layout.subfolder)
        self.layout = layout
        self._variables = environment.variables(layout, network=True) | {"TMPDIR": str(layout.scratch / "tmp")}
        links = sorted(set(self._editable_installs()))
        modules = [layout.origin / name for name in layout.borrowed if Path(name).name == "node_modules"]
        self._prepend("PYTHONPATH", [layout.copy / path.relative_to(layout.origin) for path in links])
        self._prepend("NODE_PATH", modules)
        self._prepend("PATH", [folder / ".bin" for folder in modules])
        for folder in modules:
            packages = (path.resolve() for pattern in ("*", "@*/*") for path in folder.glob(pattern))
            links += filter(self._is_source, packages)
        if links:
            # PYTHONPATH puts the copy first, but a command that sets its own undoes that.
            self.imports_user_tree = note("installed", path=links[0])

    def _notes(self) -> list[str]:
        notes = [note("host", origin=self.layout.origin, folders=self.layout.borrowed)]
        return notes + ([note("keep_path", reason=self.imports_user_tree)] if self.imports_user_tree else [])

    async def _open(self) -> Pipe:
        Path(self._variables["TMPDIR"]).mkdir(parents=True, exist_ok=True)
        return await ProcessPipe.open((), self._variables)

    def _prepend(self, name: str, folders: list[Path]) -> None:
        if folders:
            self._variables[name] = os.pathsep.join(filter(None, (*map(str, folders), self._variables.get(name))))

    def _is_source(self, path: Path) -> bool:
        borrowed = (self.layout.origin / name for name in self.layout.borrowed)
        return path.is_relative_to(self.layout.origin) and not any(map(path.is_relative_to, borrowed))

    def _editable_installs(self) -> Iterator[Path]:
        """Folders of the user's tree from which a Python on the PATH imports."""
        prefixes = {Path(entry).parent for entry in self._variables["PATH"].split(os.pathsep)}
        mention = re.compile(rf"{re.escape(str(self.layout.origin))}(?:/[^'\"\n]*)?(?=['\"\n]|$)")
        for prefix in prefixes | {Path.home() / ".local"}:
            for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
                for file in prefix.glob(f"lib/python*/*-packages/{pattern}"):
                    paths = map(Path, mention.findall(file.read_text(errors="replace")))
                    for path in filter(self._is_source, paths):
                        # An import hook names the package itself, and a path file the folder that holds it.
                        yield path.parent if file.suffix == ".py" and path != self.layout.origin else path
