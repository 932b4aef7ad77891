"""Copies files as a process of its own, on the standard library alone, so that several cores can share the work."""

import marshal
import os
import shutil
import stat
import sys
from itertools import takewhile
from pathlib import Path


def copy_all(top: str, copy: str, paths: list[str]) -> list[str]:
    """Returns the paths that were copied. Times are kept, so that build tools find their products up to date."""
    caller = os.getppid()
    for folder in {path.rpartition("/")[0] for path in paths}:
        Path(copy, folder).mkdir(parents=True, exist_ok=True)
    wanted = takewhile(lambda _: os.getppid() == caller, paths)  # After a kill, `resume` starts the copy afresh.
    return [path for path in wanted if _copy(f"{top}/{path}", f"{copy}/{path}")]


def _copy(source: str, target: str) -> bool:
    try:
        status = os.lstat(source)
        if stat.S_ISLNK(status.st_mode):
            shutil.copyfile(source, target, follow_symlinks=False)
        elif stat.S_ISREG(status.st_mode):
            # Half the system calls of `shutil.copy2`, which counts at 100,000 files.
            with open(source, "rb", buffering=0) as old, open(target, "xb") as new:  # noqa: PTH123
                shutil.copyfileobj(old, new)
                os.fchmod(new.fileno(), status.st_mode & 0o777)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        else:
            return False
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return False
    return True


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(marshal.dumps(copy_all(*marshal.loads(sys.stdin.buffer.read()))))
    except OSError as error:
        sys.exit(error.strerror)
