"""Whether a check really ran and passed after the last change."""

import re

from ua_agent.events import Log
from ua_agent.graph.impasse.barriers import standing
from ua_agent.graph.impasse.history import Action, actions, on_present_files
from ua_agent.graph.impasse.shell import Part, only_reads, parts

_INTERPRETER = r"(?:python[\d.]*|pypy3?|node|deno run|bun|tsx|ts-node|ruby|perl|php|lua|Rscript|julia|java|(?:ba|z)?sh)"
_RUNNER = re.compile(
    r"(?:\S*/)?(?:python[\d.]*(?: -[WX] \w\S*| -\S+)* -m )?(?:coverage run (?:\S+ )*?-m )?"
    r"(?:py\.?test|unittest|doctest|nose2|nosetests|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|prove|ctest|bats"
    r"|(?:npm|yarn|pnpm|bun)(?: run| (?:--prefix|--filter|-w|-C) [^-]\S*| -\S+)* (?:t|test\S*)"
    r"|node --test|cargo nextest"
    r"|(?:go|cargo|deno|dotnet|mix|swift|dart|flutter|zig|stack|cabal|sbt|bazel|meson|rails|composer|hatch)"
    r"(?: [-+]\S+)* test"
    r"|(?:make|just|rake|mvnw?|gradlew?)(?: \S+)*? (?:tests?(?:[-_:]\S+)?|check|verify|spec))(?: |$)"
)
_SCRIPT = re.compile(
    rf"(?:\S*/)?(?:{_INTERPRETER}(?: -[^ncem]\S*)* (?:-m [\w.]+|[\w./-]+[./]\w+)(?: |$)|(?:go|cargo|dotnet) run\b)"
    rf"|(?!\S*/bin/|\S*/\.bin/)\.{{0,2}}/[\w./-]+(?: |$)"
)
_INLINE = re.compile(rf"(?:\S*/)?{_INTERPRETER}(?: -\S*)* (?:-[cer]|<<) ")
_ASSERTS = re.compile(r"assert|\b(?:raise|throw|die|stopifnot)\b|exit\(")
_NAMED_CHECK = re.compile(r"test|repro|check|verif|spec")
_PLAIN_CHECK = re.compile(
    r"(?:^|[ /])(?!fix|update|patch|edit|apply|gen|rewrite|add|make|write)"
    r"(?:(?:run[_-]?)?(?:test|repro|check|verif)[\w.-]*|[\w-]+[_.](?:test|spec)\.\w+) ?$"
)
"""A file name that cannot well belong to a script that edits, as `fix_tests.py` or `tests/gen.py` may."""
_RESTORES = re.compile(r"git (?:stash|checkout|switch|restore|reset|apply|revert)|(?:patch|mv|cp) |(?:sed|perl) .*-p?i")
_LOGS = re.compile(r"tee(?: -a)? (?:/tmp/\S+|\S+\.(?:log|out|txt))")
_CHECKS_OUT = re.compile(r"git worktree add(?: -[bB] \w\S*| -\S+)* (\S+)|git clone .* (\S+)$|tar .*-C (\S+)")
_CHECKS_NOTHING = re.compile(
    r" (?:--(?:help|version|co|collect-only|fixtures|list|listTests|no-run|dry-run)|-h|-DskipTests)(?: |$)"
    r"| -m (?:pip|venv|py_compile|compileall|ensurepip|build|black|ruff|flake8|mypy|pylint|isort|json\.tool)\b"
    r"|setup\.py (?!test)|/configure\b|^(?:\S+ )?(?:\S*/)?(?:lint|format|fmt|build|compile)(?:\.\w+)?$"
)
_GREEN = re.compile(r"\b[1-9]\d* pass(?:ed|ing)\b|^OK\b|^ok\s|^[#ℹ] pass [1-9]|BUILD SUCCESS|, 0 failures", re.M)  # noqa: RUF001
_RED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^(?:FAIL|FAILED|not ok)\b|^\W fail [1-9]|BUILD FAIL"
    r"|^Traceback \(most recent|^(?:Assertion|Syntax|Indentation|Tab)Error"
    r"|command not found|: not found$|^Segmentation fault|^Killed",
    re.M,
)
_EMPTY = re.compile(
    r"no tests? (?:ran|found|to run|files|specified)|\b(?:Ran|running|collected) 0 |\b0 (?:passing|examples)"
    r"|^\W (?:tests|pass) 0|^[= ]*\d+ (?:skipped|deselected)[^\n]* in \d",
    re.M | re.I,
)
_ALL_SKIPPED = re.compile(r"^Ran (\d+) tests? .*\s+OK \(skipped=\1\)", re.M)
_SOME = re.compile(r"\b[1-9]\d* pass(?:ed|ing)\b|^ok\s(?!.*(?:no tests|# SKIP))", re.M)


def verification(log: Log) -> tuple[bool, str]:
    """With the answer comes the check that passed, or the reason that there is none."""
    passed, why = last_check(log)
    barriers = "; ".join(hits[-1].output for hits in standing(log).values())
    return passed, f"{why} In the way: {barriers}" if barriers and not passed else why


def last_check(log: Log) -> tuple[bool, str]:
    """The latest check decides, except that a script does not outweigh a test runner."""
    current, checkouts = on_present_files(log), _other_checkouts(log)
    checks = [
        (action, passed)
        for action in actions(log)
        if action.call.id in current and not any(re.search(pattern, action.command) for pattern in checkouts)
        if (passed := judge(action)) is not None
    ]
    if not checks:
        return False, "No check ran after the last change."
    suites = [check for check in checks if any(_RUNNER.match(part.line) for part in parts(check[0].command))]
    action, passed = (suites if suites and checks[0][1] else checks)[0]
    if not passed:
        return False, f"{action.label} did not show a pass."
    latest = {suite.label: green for suite, green in reversed(suites)}
    red = next((f", but {label} did not" for label, green in latest.items() if not green), "")
    return True, f"{action.label} passed{red}."


def _other_checkouts(log: Log) -> set[str]:
    """Patterns for entering a folder that Main filled from git, where its change is absent."""
    commands = (action.command for action in actions(log) if re.search("git (worktree|clone|archive)", action.command))
    made = filter(None, (_CHECKS_OUT.match(part.line) for command in commands for part in parts(command)))
    return {rf"""(?:cd |pushd |PYTHONPATH=)['"]?{re.escape(found[found.lastindex or 0])}(?![\w.-])""" for found in made}


def judge(action: Action) -> bool | None:
    """Whether the action's check passed, on the files as it left them. None if it holds no check."""
    chain = parts(action.command)
    checks = [index for index, part in enumerate(chain) if _is_check(part.line, action)]
    if not checks:
        return None
    check, rest, output = chain[checks[-1]], chain[checks[-1] + 1 :], action.output
    later = [part.line for part in rest if not only_reads(part.line) and not _LOGS.fullmatch(part.line)]
    if action.changed and later:
        return None
    # As with `git stash; pytest; git stash pop`, what was swapped in for the check may have been swapped out again.
    if any(map(_RESTORES.match, later)) and not all(only_reads(part.line) for part in chain[: checks[-1]]):
        return None
    if action.failed or _ALL_SKIPPED.search(output) or (_EMPTY.search(output) and not _SOME.search(output)):
        return False
    runner = any(_RUNNER.match(chain[index].line) for index in checks)
    if _reports_exit(check, rest, action.command):
        # A runner's exit code is its verdict. A script may print a failure and still exit 0.
        return (runner and len(checks) == 1) or not _RED.search(output)
    if len(rest) == 1 and check.after == ";" and re.fullmatch(r"echo .*\$\?", rest[0].line):
        return bool(re.search(r"(?<!\d)0\s*\Z", output)) and not _RED.search(output)
    if not runner and _fails_aloud(check, rest):
        return not _RED.search(output)
    green = _GREEN.search(output)
    return bool(runner and green and green[0] not in action.command and not _RED.search(output))


def _is_check(line: str, action: Action) -> bool:
    """A script may be the edit itself, or a module that does nothing. Then its name must say that it checks."""
    if _CHECKS_NOTHING.search(line.partition(" << ")[0]):
        return False
    if _RUNNER.match(line):
        return True
    if _INLINE.match(line):
        return bool(_ASSERTS.search(line)) and not (action.changed and re.search(r"write|open\(", line))
    if not (script := _SCRIPT.match(line)):
        return False
    if action.changed:
        return bool(_PLAIN_CHECK.search(script[0]))
    return bool(_NAMED_CHECK.search(script[0]) or action.failed or action.output.strip() or "/tmp/" in script[0])


def _reports_exit(check: Part, rest: list[Part], command: str) -> bool:
    """Whether the command can exit 0 only if the check ran and did."""
    options = {"&&": True, "|": "pipefail" in command, ";": re.search(r"^set -\w*e", command) and check.after != "&&"}
    return check.before != "||" and check.after != "&" and all(options.get(part.before) for part in rest)


def _fails_aloud(check: Part, rest: list[Part]) -> bool:
    """A failed assertion in inline Python prints a traceback, whatever read-only commands follow it."""
    inline = re.match(r"(?:\S*/)?python[\d.]*(?: -\S*)* (?:-c|<<) ", check.line)
    silenced = re.search(r"exit\b|quit\(|2>|&>", check.line)
    follow = check.before != "||" and check.after == ";" and all(only_reads(part.line) for part in rest)
    return bool(inline and follow and not silenced)
