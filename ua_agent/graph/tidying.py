"""Tells the removal of scratch files from a real change."""

import re
from pathlib import PurePosixPath

_FILE = re.compile(rb"^diff --git ", re.MULTILINE)
# Other files, such as `__init__.py` or a migration, can matter without being named.
_TRIAL = re.compile(r"_?(?:repro\w*|scratch|debug|te?mp|try|check|verify|test)[_.-]")
_BYPRODUCT = re.compile(r"\.(?:log|out|bak|orig)$")


def only_tidies(before: bytes, after: bytes) -> bool:
    """Whether one patch is the other less some new files, none of which the rest of the work names."""
    had, has = set(_FILE.split(before)), set(_FILE.split(after))
    return has < had and all(_is_scratch(section, after) for section in had - has)


def _is_scratch(section: bytes, rest: bytes) -> bool:
    header, _, body = section.partition(b"\n")
    path = PurePosixPath(header.decode(errors="replace"))
    named = (path.name if _BYPRODUCT.search(path.name) else path.stem).encode() in rest
    throwaway = _BYPRODUCT.search(path.name) or _TRIAL.match(path.name)
    return bool(body.startswith(b"new file") and throwaway and not named)
