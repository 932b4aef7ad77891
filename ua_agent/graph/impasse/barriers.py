"""What a barrier looks like in a call's result, and which probe would test it."""

import re
from itertools import islice

from ua_agent.events import Log, Probed
from ua_agent.graph.impasse import probes
from ua_agent.graph.impasse.history import Action, actions, shorten
from ua_agent.graph.impasse.shell import parts
from ua_agent.settings import Settings

_MISSING = re.compile(
    r"No module named '?(\w+)(?![\w.])|Cannot find (?:module|package) '(@?\w[\w/-]*)'"
    r"|sh: (?:line )?(?:\d+: )?(?:eval: )?([\w.+-]+): (?:command )?not found"
)
_GIT = re.compile(r"fatal: .*(?:index file|Input/output error)")
_INSTALL = re.compile(r"(?:\S*/)?(?:python[\d.]* -m |uv )?(?:pip[\d.]*|uv|p?npm|yarn|apt(?:-get)?) (?:install|add|i) ")
_REFUSED = re.compile(
    r"name resolution|Could not resolve|Network is unreachable|EAI_AGAIN|ENOTFOUND|Connection refused|dns error"
    r"|No matching distribution|Unable to locate package|No module named '?pip|pip[\d.]*: (?:command )?not found"
)
_PATH = re.compile(
    r"(?:denied|permitted|system|device|exceeded)[:,] (?:\w+ )?['\"]([^'\"]+)['\"]"
    r"|['\"\u2018]([^'\"\u2018\u2019]+)['\"\u2019](?: for \w+)?: [A-Z[]"
    r"|([^\s:]+): (?:Permission|Operation|Read-only|No space|Disk quota|Input/output)"
)
_STYLE_TOOL = re.compile(r"ruff|mypy|black|isort|flake8|pyright|prettier|pre.commit|\w*lint")
"""Work can be done and tested without these."""
_TOOLCHAIN = re.compile(r"(?:\S*/)?(?:python[\d.]*|pytest|node|npm|ruby|cargo|go|java|php|perl|make)(?= |$)")


def suspect(action: Action, log: Log, settings: Settings) -> Probed | None:
    """The probe, not yet run, for what the action may have met. Exit codes are no guide: a pipe hides them."""
    text, programs = action.output, [part.line for part in parts(action.command)]
    offline = not settings.network and settings.sandbox != "host"

    def line(match: re.Match[str]) -> str:
        return shorten(text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0], 400)

    def met(match: re.Match[str], probe: Probed) -> Probed:
        return probe.model_copy(update={"call_id": action.call.id, "seen": line(match)})

    if not programs and not action.failed:
        return None
    install = next(filter(None, map(_INSTALL.match, programs)), None)
    if install and (match := _REFUSED.search(text)):
        named = re.findall(r"(?<!\S)[A-Za-z][\w-]*(?![\w./])", install.string[install.end() :])
        wanted = [name for name in (*_lately_missing(log), *named) if not _STYLE_TOOL.fullmatch(name)]
        return met(match, probes.dependency(wanted[0], refused=True, offline=offline)) if wanted else None
    if any(program.startswith("git ") for program in programs) and (match := _GIT.search(text)):
        return met(match, probes.git())
    for cause, sign in probes.FILE_FAULTS.items():
        if (match := sign.search(text)) and action.result.exit_code != 126:  # 126: not executable.
            path = action.path or _group(_PATH.search(line(match))) or "."
            in_passing = line(match).startswith(("grep:", "find:", "rg:", "du:")) and path not in action.command
            return None if in_passing else met(match, probes.file(cause, path))
    if match := probes.BROKEN.search(text):
        tool = next(filter(None, map(_TOOLCHAIN.match, programs)), None)
        return met(match, probes.toolchain(tool[0])) if tool else None
    # Where some tests pass, what is missing is optional. And `python` is often only spelled `python3`.
    if (match := _MISSING.search(text)) and not re.search(r"\d passed", text) and _group(match) != "python":
        probe = probes.dependency(_group(match), refused=False, offline=offline)
        return None if _STYLE_TOOL.fullmatch(probe.target) else met(match, probe)
    return None


def _group(match: re.Match[str] | None) -> str:
    return match[match.lastindex or 0] if match else ""


def _lately_missing(log: Log) -> list[str]:
    """A module need not be spelled like the package that holds it."""
    names = (_group(_MISSING.search(action.output)) for action in islice(actions(log), 1, 4))
    return [name for name in names if name and not name.startswith("pip")]


def standing(log: Log) -> dict[str, list[Probed]]:
    """For each cause that still blocks, the probes that confirmed it, oldest first."""
    found: dict[str, list[Probed]] = {}
    for event in log:
        if type(event) is Probed:
            if event.confirmed and not event.worked_round:
                found.setdefault(event.cause, []).append(event)
            elif any(earlier.command == event.command for earlier in found.get(event.cause, ())):
                del found[event.cause]
    return found


def limits_only_checks(barrier: Probed) -> bool:
    about_tests = re.search(r"(?:^|[/_.]|py|vi)(?:test|spec|jest)|^(?:go|cargo|node|npm)$", barrier.target)
    if barrier.cause in ("unreadable", "missing_dependency"):
        return bool(about_tests)
    return barrier.cause in (probes.LOST, "broken_toolchain")
