"""The log as Main's actions, newest first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ua_agent.events import Call, Changed, Log, Replied, Result, last, opening

RECENT = 400
"""Events that each step looks back over, so that its cost does not grow with the run."""


@dataclass(frozen=True)
class Action:
    call: Call
    result: Result
    changed: bool = False
    """Whether the workspace was different afterwards, scratch files aside."""

    @property
    def command(self) -> str:
        return str(self.call.arguments.get("command", "")) if self.call.name == "bash" else ""

    @property
    def output(self) -> str:
        """Without the line that gives a command's exit code."""
        return re.sub(r"\A\[exit \d+\]\n?", "", self.result.text)

    @property
    def failed(self) -> bool:
        return self.result.state != "ok" or bool(self.result.exit_code)

    @property
    def label(self) -> str:
        return f"`{shorten(self.command or f'{self.call.name} {self.path}')}`"

    @property
    def path(self) -> str:
        return str(self.call.arguments.get("path", ""))


def actions(log: Log) -> Iterator[Action]:
    """Skipped calls are left out."""
    results: list[tuple[Result, bool]] = []
    changed = False
    for event in reversed(log):
        if type(event) is Changed:
            changed |= not event.tidied
        elif type(event) is Result and event.state != "skipped":
            results.append((event, changed))
            changed = False
        elif type(event) is Replied:
            calls = {call.id: call for call in event.calls}
            yield from (Action(calls[r.call_id], r, after) for r, after in results if r.call_id in calls)
            results = []


def on_present_files(log: Log) -> set[str]:
    """The ids of the calls that left the files as they are now, scratch files aside."""
    tree, latest = "", ""
    left: dict[str, str] = {}
    tidied_into: dict[str, str] = {}
    for event in log:
        if type(event) is Result and event.state != "skipped":
            latest, left[event.call_id] = event.call_id, tree
        elif type(event) is Replied:
            latest = ""  # What changes from here on, as by a background job, is not that call's doing.
        elif type(event) is Changed:
            if event.tidied:
                tidied_into[tree] = event.tree
            tree = left[latest] = event.tree
    present = {tree}
    while more := {old for old, new in tidied_into.items() if new in present} - present:
        present |= more
    return {call_id for call_id, seen in left.items() if seen in present}


def patched(log: Log) -> bool:
    return bool((change := last(log, Changed)) and change.tree != opening(log).tree)


def step_numbers(log: Log) -> dict[str, int]:
    replies = (event for event in log if type(event) is Replied)
    return {call.id: step for step, reply in enumerate(replies, 1) for call in reply.calls}


def shorten(text: str, width: int = 200) -> str:
    """One line. The middle goes, since an error's cause is at its end."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-width // 2 :]}"
