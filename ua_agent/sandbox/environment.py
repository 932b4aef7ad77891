"""The part of the user's environment that commands get: variables and toolchains, both by allow-list."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ua_agent.files import settings_file, state_home
from ua_agent.protocols import Layout
from ua_agent.secrets import is_secret

_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV|EXE)|PYENV_(ROOT|VERSION)"
    r"|NVM_(DIR|BIN)|(CARGO|RUSTUP|JAVA|GEM|VOLTA|PNPM)_HOME|RUSTUP_TOOLCHAIN|GO(ROOT|PATH)|GEM_PATH|RBENV_ROOT"
    r"|DOTNET_ROOT|LD_LIBRARY_PATH|PKG_CONFIG_PATH|CC|CXX|SDKROOT"
)
_NETWORK_VARIABLES = re.compile(
    r"(HTTPS?|ALL|NO)_PROXY|PIP_INDEX_URL|UV_(DEFAULT_INDEX|INDEX_URL)|NPM_CONFIG_REGISTRY|GOPROXY", re.IGNORECASE
)
_SYSTEM = "usr bin sbin lib lib32 lib64 libx32 opt nix/store home/linuxbrew/.linuxbrew sys/devices/system/cpu"
_ETC = """alternatives ld.so.* passwd group hosts resolv.conf nsswitch.conf host.conf gai.conf protocols services
    localtime timezone locale.alias os-release debian_version mime.types magic terminfo fonts ssl/certs ssl/cert.pem
    ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs pki/tls/cert.pem crypto-policies python3* java* perl
    php R texmf maven/m2.conf maven/logging"""
_HOME = """.pyenv .rbenv .nvm .volta .rustup .cargo/bin .cargo/registry .cargo/git .asdf .sdkman/candidates .bun/bin
    .deno/bin go/bin go/pkg/mod .m2/repository .conda/envs miniconda* anaconda* miniforge* mambaforge micromamba
    .local/bin .local/lib .local/pipx/venvs .local/share/pipx/venvs .local/share/uv/python .local/share/uv/tools
    .local/share/mise .local/share/fnm .local/share/pnpm .tool-versions"""
_BESIDE_BIN = "lib lib64 libexec include share conda-meta pyvenv.cfg"
_BESIDE_SHIMS = "bin libexec version versions installs plugins pyenv.d rbenv.d"


def variables(layout: Layout, network: bool) -> dict[str, str]:
    """The project's own virtual environment comes first on the PATH."""
    found = {
        name: value
        for name, value in os.environ.items()
        if _VARIABLES.fullmatch(name) or (network and _NETWORK_VARIABLES.fullmatch(name) and "@" not in value)
        if not is_secret(name)
    }
    found.setdefault("PATH", os.defpath)
    for venv in venvs(layout)[:1]:
        found |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv / 'bin'}{os.pathsep}{found['PATH']}"}
    return found


def venvs(layout: Layout) -> list[Path]:
    """The user's virtual environments in or above the folder where commands start, nearest first."""
    folders = (layout.origin / name for name in (*layout.borrowed, ".venv", "venv"))
    start = layout.origin / layout.subfolder
    found = (path for path in folders if start.is_relative_to(path.parent) and (path / "pyvenv.cfg").is_file())
    return sorted(set(found), key=lambda path: (-len(path.parts), path))


def private(layout: Layout) -> list[Path]:
    """What must stay hidden even where it lies in a folder that is shown."""
    return sorted({path.resolve() for path in (state_home(), settings_file(), *layout.hidden)})


def system_paths() -> list[Path]:
    return [*_matches(Path("/"), _SYSTEM), *_matches(Path("/etc"), _ETC)]


def toolchains(layout: Layout) -> list[Path]:
    """Known toolchains in the home folder, and the installations behind the PATH and the project's interpreter."""
    programs = [Path(entry) for entry in os.environ.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    programs += [venv.resolve() / "bin" for venv in venvs(layout)]
    for python in [folder / "python" for folder in programs]:
        if os.access(python, os.X_OK) and python.is_symlink() and python.resolve().name.startswith(("python", "pypy")):
            programs += [(python.parent / python.readlink()).parent, python.resolve().parent]
    found = set(_matches(Path.home(), _HOME))
    homes = (Path.home().resolve(), (Path.home() / ".local").resolve())
    for folder in {Path(os.path.normpath(folder)) for folder in programs}:
        if os.access(folder, os.X_OK) and folder.resolve().name.endswith(("bin", "shims")):
            found.add(folder)
            # A home folder or a repository holds more than an installation.
            if folder.parent.resolve() not in homes and not (folder.parent / ".git").exists():
                found.update(_matches(folder.parent, _BESIDE_BIN))
            if folder.name == "shims" and folder.parent.resolve() not in homes:
                found.update(_matches(folder.parent, _BESIDE_SHIMS))
    # By whatever way it is reached, a link in the repository must not choose what is shown.
    return sorted(path for path in found if not path.parent.resolve().is_relative_to(layout.origin))


def _matches(folder: Path, patterns: str) -> Iterator[Path]:
    for pattern in patterns.split():
        paths = folder.glob(pattern) if "*" in pattern else [folder / pattern]
        yield from (path for path in paths if os.access(path, os.R_OK))
