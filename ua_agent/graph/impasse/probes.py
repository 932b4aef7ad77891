"""Harmless commands, in POSIX sh, that fail only if a barrier is really there."""

import asyncio
import re
from shlex import quote

from ua_agent.errors import AgentError
from ua_agent.events import Probed
from ua_agent.graph.impasse.history import shorten
from ua_agent.protocols import Execution, Sandbox

BACKOFF: tuple[float, ...] = (0.25, 0.75, 2.0)
"""Seconds before each retry of a probe or a restart."""
TIMEOUT = 20
LOST = "sandbox_lost"
FILE_FAULTS = {
    "read_only": re.compile("[Rr]ead-only file system"),
    "disk_full": re.compile("[Nn]o space left on device|Disk quota exceeded|Out of diskspace"),
    "write_denied": re.compile("[Pp]ermission denied|[Oo]peration not permitted"),
    "io_error": re.compile("Input/output error|Stale file handle"),
}
BROKEN = re.compile(r"Fatal Python error|bad interpreter|error while loading shared libraries|Exec format error")

_UNREADABLE, _WHOLE_TREE = 71, 72
_FILE = f"""export LC_ALL=C
fits() (p=$(mktemp "$1/.ua-probe.XXXXXX") || exit; trap 'rm -f "$p"' EXIT; head -c 16384 /dev/zero >"$p")
f=${{f#"$PWD"/}}
case $f in /*|../*|.git/*|*node_modules/*|*venv/*) f=. ;; esac
if [ -d "$f" ]; then ls -- "$f"; elif [ -f "$f" ]; then head -c 1 -- "$f"; fi >/dev/null || exit {_UNREADABLE}
if [ -f "$f" ] && [ "$cause" = write_denied ]; then true >>"$f"; exit; fi
fits . || exit {_WHOLE_TREE}
until [ -d "$f" ]; do f=$(dirname -- "$f"); done
fits "$f"
"""
"""What lies outside the repository, or is only lent to it, is fenced off by design: the root is tested instead."""

_ONLINE = '[ -e /proc/net/route ] && [ "$(wc -l </proc/net/route)" -le 1 ] || exit 0\n'
_DECLARED = """case $n in go) m=go.mod ;; cargo) m=Cargo.toml ;; node|npm) m=package.json ;; *) m= ;; esac
[ -f "$m" ] || grep -qsiwF -- "$n" requirements*.txt pyproject.toml setup.py setup.cfg package.json || exit 0
for p in "$n" "$n.py" "src/$n" "src/$n.py" "lib/$n"; do [ -e "$p" ] && exit; done
"""
_PRESENT = """[ -e "node_modules/$n" ] && exit
for p in .venv/bin/python venv/bin/python python python3; do
    "$p" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$n" 2>/dev/null && exit
done
case $n in pytest|pip) ;; *) command -v "$n" >/dev/null && exit ;; esac
echo "$n is not installed"; exit 1
"""


def _unrun(cause: str, target: str, command: str) -> Probed:
    return Probed(cause=cause, target=target, command=command, confirmed=False, output="")


def file(cause: str, path: str) -> Probed:
    return _unrun(cause, path, f"f={quote(path)} cause={cause}\n{_FILE}")


def dependency(name: str, *, refused: bool, offline: bool) -> Probed:
    """A missing name may be a typo, or the very thing to be written, so it takes a refused install or a manifest.

    Turning the network on lifts the barrier, since Main can then install it.
    """
    conditions = (_ONLINE if offline or not refused else "") + ("" if refused else _DECLARED)
    return _unrun("missing_dependency", name, f"n={quote(name)}\n{conditions}{_PRESENT}")


def toolchain(program: str) -> Probed:
    idle = "-c pass" if "python" in program else "version" if program == "go" else "--version"
    return _unrun("broken_toolchain", program, f"{quote(program)} {idle}")


def git() -> Probed:
    return _unrun("git_failing", "git", "git --no-optional-locks status --short >/dev/null")


def alive() -> Probed:
    return _unrun(LOST, "", "true")


async def run(probe: Probed, sandbox: Sandbox, *, patient: bool = False) -> Probed:
    """When patient, try again after each pause until it passes."""
    for attempt, pause in enumerate((0, *BACKOFF) if patient else (0,)):
        await asyncio.sleep(pause)
        ran = await (_restart(sandbox) if probe.cause == LOST else sandbox.run(probe.command, TIMEOUT))
        if not (cause := _cause(probe, ran)):
            was_real = attempt > 0 or probe.confirmed or probe.cause in (LOST, "git_failing")
            return probe.model_copy(update={"confirmed": False, "output": "", "temporary": was_real})
    target = "." if ran.exit_code == _WHOLE_TREE else probe.target
    found = {"confirmed": True, "cause": cause, "target": target, "output": _gist(cause, target, ran.output)}
    return probe.model_copy(update=found)


def _gist(cause: str, target: str, output: str) -> str:
    """The system's own words, without those of the probe's tools."""
    if sign := FILE_FAULTS.get("write_denied" if cause == "unreadable" else cause):
        place = "the working copy" if target == "." else target
        return shorten(f"cannot {'read' if cause == 'unreadable' else 'write'} {place}: {sign.findall(output)[0]}")
    fatal = re.search(r"^Fatal .*", output, re.MULTILINE)
    return shorten(fatal[0] if fatal else output, 400)


async def again(barrier: Probed, sandbox: Sandbox) -> Probed:
    """Test a known barrier, with no call of Main's behind it."""
    return await run(barrier.model_copy(update={"call_id": "", "seen": ""}), sandbox)


async def _restart(sandbox: Sandbox) -> Execution:
    try:
        await sandbox.start()
        return await sandbox.run(alive().command, TIMEOUT)
    except (AgentError, OSError) as error:
        return Execution(1, str(error))


def _cause(probe: Probed, ran: Execution) -> str:
    """The probe's own error decides, whatever Main's call printed. Empty when there is no barrier."""
    if not ran.exit_code or ran.timed_out or (probe.cause == "broken_toolchain" and not BROKEN.search(ran.output)):
        return ""
    if probe.cause not in (*FILE_FAULTS, "unreadable"):
        return probe.cause
    cause = next((cause for cause, sign in FILE_FAULTS.items() if sign.search(ran.output)), "")
    return "unreadable" if cause == "write_denied" and ran.exit_code == _UNREADABLE else cause
